"""How much of each transcript has been read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from inspan.memory import iwe
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.state import Span
from inspan.memory.layout import Layout
from inspan.memory.transcripts import Cursor, Reader, Transcript, named, saved
from inspan.memory.transcripts.records import count_lines
from inspan.memory.transcripts.windows import anchor

Lines = tuple[int, int]


@dataclass(frozen=True)
class SavedSession:
    id: str
    harness: str
    path: str
    title: str
    modified: float
    live: bool
    lines: int
    read_lines: int
    passed_lines: int
    """Passed over by `adopt`, and not read since."""
    unread_lines: int
    """Neither: what `distill --backlog` would read."""


@dataclass(frozen=True)
class Coverage:
    transcript: Transcript
    read: list[Lines]
    passed: list[Lines]

    @cached_property
    def lines(self) -> int:
        return count_lines(self.transcript.path)

    def gaps(self, *, with_passed: bool) -> list[Lines]:
        """The ranges that have not been read."""
        gaps, first = [], 1
        for start, end in [*sorted(self.read if with_passed else self.read + self.passed), (self.lines + 1, 0)]:
            if first < min(start, self.lines + 1):
                gaps.append((first, min(start - 1, self.lines)))
            first = max(first, end + 1)
        return gaps

    def summary(self) -> SavedSession:
        each = self.transcript
        not_read, unread = (sum(b - a + 1 for a, b in self.gaps(with_passed=flag)) for flag in (True, False))
        modified = each.path.stat().st_mtime
        counts = (self.lines, self.lines - not_read, not_read - unread, unread)
        return SavedSession(each.id, each.harness, str(each.path), each.title, modified, each.live, *counts)


def coverage(layout: Layout, project: Path, names: Iterable[str], *, live: bool = False) -> list[Coverage]:
    """Of the sessions or files named; with no names, of the project's sessions."""
    chosen = named(names, project) or [each for each in saved(project) if live or not each.live]
    with opened(layout) as state:
        recorded = [[span for id in {each.id, each.thread} for span in state.spans(id)] for each in chosen]
    found = []
    for each, spans in zip(chosen, recorded, strict=True):
        valid = [span for span in spans if anchor(each.path, span.offset) == span.anchor]
        read, passed = ([(s.first, s.last) for s in valid if s.how == how] for how in ("read", "passed"))
        if by_iwe := iwe.read_lines(layout, each.id):
            read.append((1, by_iwe))
        found.append(Coverage(each, read, passed))
    return found


def adopt(layout: Layout, covered: list[Coverage]) -> list[str]:
    """Mark what is unread as passed over. Returns the sessions that had any such lines."""
    spans = []
    for each in covered:
        reader, cursor = Reader(each.transcript), Cursor()
        for first, last in each.gaps(with_passed=False):
            cursor = reader.seek(last + 1, cursor)
            span = Span(first, last, "passed", cursor.offset, anchor(each.transcript.path, cursor.offset))
            spans.append((each.transcript.id, span))
    with opened(layout, create=True) as state:
        for session, span in spans:
            state.cover(session, span)
    return list(dict.fromkeys(session for session, _ in spans))
