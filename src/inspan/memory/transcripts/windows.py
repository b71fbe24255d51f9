"""A transcript as text that a reader can take in at once, with its secrets masked and long tool output cut."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from inspan._secrets import masked
from inspan.memory.transcripts.branches import abandoned
from inspan.memory.transcripts.finding import Transcript
from inspan.memory.transcripts.records import MAX_LINE_BYTES, Line, lines, records
from inspan.memory.transcripts.turns import Said, said

MAX_WINDOW_CHARS = 99_000
"""With the lines that frame it, a window stays under 100,000."""

_TOOL_CHARS = 2000
_MASK_MARGIN = 4000
_ANCHOR_BYTES = 2**16
_LABEL = re.compile(r"^\[line (\d+), [a-z ]+\]$", re.MULTILINE)


class Cursor(NamedTuple):
    line: int = 1
    offset: int = 0


@dataclass(frozen=True)
class Window:
    """Lines `line_start` to `line_end` of a transcript. Each turn in `text` stands under its line and role."""

    session: str
    line_start: int
    line_end: int
    text: str
    more: bool
    """Whether the transcript goes on after it."""

    def locate(self, quote: str) -> tuple[int, int] | None:
        """The lines that hold `quote`, whatever its spacing."""
        pieces = _LABEL.split(self.text)
        numbers, turns = pieces[1::2], [_plain(turn) for turn in pieces[2::2]]
        wanted = _plain(_LABEL.sub("", quote))
        if not wanted or (start := " ".join(turns).find(wanted)) < 0:
            return None
        ends = list(accumulate(len(turn) + 1 for turn in turns))
        return int(numbers[bisect_right(ends, start)]), int(numbers[bisect_right(ends, start + len(wanted) - 1)])


class Reader:
    def __init__(self, transcript: Transcript, max_chars: int = MAX_WINDOW_CHARS) -> None:
        self._transcript = transcript
        self._max_chars = min(max_chars, MAX_WINDOW_CHARS)

    @cached_property
    def _abandoned(self) -> list[range]:
        return abandoned(self._transcript)

    def seek(self, number: int, start: Cursor) -> Cursor:
        """The place of line `number`, at or after `start`; or the end of the transcript."""
        for line in lines(self._transcript.path, start.offset, start.line):
            if line.number >= number:
                break
            start = Cursor(line.number + 1, line.end)
        return start

    def window(self, start: Cursor, last: int | None = None, enough: int = MAX_WINDOW_CHARS) -> tuple[Window, Cursor]:
        """As many whole lines as fit, up to line `last`; and where the next window starts.

        Only a single line makes a window longer than `enough`: a preference for small windows should cut no message.
        """
        parts, size, end, more = [], 0, start, False
        for line in lines(self._transcript.path, start.offset, start.line):
            text = _cut("".join(self._render(line)), self._max_chars)
            full = bool(size and text) and size + len(text) > min(enough, self._max_chars)
            if more := full or (last is not None and line.number > last):
                break
            parts += [text] if text else []
            size, end = size + len(text), Cursor(line.number + 1, line.end)
        return Window(self._transcript.id, start.line, end.line - 1, "".join(parts), more), end

    def _render(self, line: Line) -> Iterator[str]:
        if any(line.number in branch for branch in self._abandoned):
            return
        if line.data is None:
            turns = [Said("tool output", f"[a line of over {MAX_LINE_BYTES // 2**20} MiB is left out]")]
        else:
            turns = [turn for record in records(line.data) for turn in said(record)]
        for role, text in turns:
            yield labelled(line.number, role, text, _TOOL_CHARS if role.startswith("tool") else self._max_chars)


def labelled(number: int, role: str, text: str, limit: int) -> str:
    """One turn of a window."""
    # Masking comes before the last cut, which could otherwise leave half a secret that no pattern knows.
    safe = masked(_cut(text.strip(), limit + 2 * _MASK_MARGIN).encode(errors="replace").decode())
    # The indent keeps text that looks like a label from passing as another turn.
    body = _LABEL.sub(r" \g<0>", _cut(safe, limit))
    return f"[line {number}, {role}]\n{body}\n\n"


def anchor(path: Path, offset: int) -> str:
    """A digest of the bytes before `offset`. It holds while a transcript only grows, and not if it is replaced."""
    with path.open("rb") as file:
        file.seek(start := max(0, offset - _ANCHOR_BYTES))
        return sha256(file.read(offset - start)).hexdigest()[:16]


def _plain(text: str) -> str:
    # Gemini CLI is sent each `@` with a backslash, which a reader then copies.
    return " ".join(text.replace("\\@", "@").split())


def _cut(text: str, limit: int) -> str:
    gap = " [... cut ...] "
    half = (limit - len(gap)) // 2
    return text if len(text) <= limit else text[:half] + gap + text[-half:]
