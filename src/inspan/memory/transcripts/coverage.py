"""How much of each transcript has been read."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from inspan.memory.inbox.review import opened
from inspan.memory.inbox.state import Span
from inspan.memory.layout import Layout
from inspan.memory.notes import frontmatter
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
    modified: str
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
        modified = time.strftime("%Y-%m-%d %H:%M", time.localtime(each.path.stat().st_mtime))
        counts = (self.lines, self.lines - not_read, not_read - unread, unread)
        return SavedSession(each.id, each.harness, str(each.path), each.title, modified, each.live, *counts)


def coverage(layout: Layout, project: Path, names: Iterable[str], *, live: bool = False) -> list[Coverage]:
    """Of the sessions or files named; with no names, of the project's sessions."""
    chosen = named(names, project) or [each for each in saved(project) if live or not each.live]
    with opened(layout) as state:
        recorded = [state.spans(each.id) for each in chosen]
    found = []
    for each, spans in zip(chosen, recorded, strict=True):
        valid = [span for span in spans if anchor(each.path, span.offset) == span.anchor]
        read, passed = ([(s.first, s.last) for s in valid if s.how == how] for how in ("read", "passed"))
        by_iwe = _iwe_record(layout.base / f".iwe/claude/sessions/{Path(each.id).name}.yaml").get("distilled_lines")
        found.append(Coverage(each, [*read, (1, by_iwe)] if isinstance(by_iwe, int) else read, passed))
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


def rejections(layout: Layout, limit: int) -> list[str]:
    """What the user turned down, here or in IWE, newest first."""
    with opened(layout) as state:
        found = state.rejections(limit)
    for file in sorted(layout.base.glob(".iwe/claude/sessions/*.yaml"), key=lambda file: -file.lstat().st_mtime):
        if len(found) >= limit:
            break
        record = _iwe_record(file)
        titles, proposals = (
            each if isinstance(each := record.get(name), list) else [] for name in ("rejected", "proposals")
        )
        titles += [
            each.get("title") for each in proposals if isinstance(each, dict) and each.get("status") == "rejected"
        ]
        found += frontmatter.as_list(titles)
    return list(dict.fromkeys(found))[:limit]


def _iwe_record(file: Path) -> dict[str, Any]:
    try:
        record = frontmatter.load_yaml(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
