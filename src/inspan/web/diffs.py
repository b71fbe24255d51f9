"""Making and colouring unified diffs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from markupsafe import Markup

MAX_LINES = 3000
"""Of each side of a comparison, which takes quadratic time at worst."""

_HUNK = re.compile(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)
_LINE = re.compile("^.*", re.MULTILINE)
_ABOUT = (
    r"(?:diff -|index |Index: |={67}|(?:new|deleted) file |(?:old|new) mode |(?:dis)?similarity |rename |copy |Binary )"
)
_OPENING = re.compile(rf"diff --git |(?:{_ABOUT}.*\n){{0,8}}(?:--- .*\n\+\+\+ .*\n)?@@ -\d")
_BETWEEN_HUNKS = re.compile(rf"{_ABOUT}|[-+\\ ]")


def between(before: str, after: str) -> str:
    """The hunks, with no file header."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    lines = list(difflib.unified_diff(old[:MAX_LINES], new[:MAX_LINES], lineterm=""))[2:]
    if max(len(old), len(new)) > MAX_LINES:
        lines.append(f"[Only the first {MAX_LINES:,} lines are compared.]")
    return "\n".join(lines)


def is_diff(text: str) -> bool:
    return _HUNK.search(text) is not None


def as_html(diff: str) -> Markup:
    lines = classified(diff.removesuffix("\n").split("\n"))
    spans = Markup().join(Markup('<span class="{}">{}\n</span>').format(*it) for it in lines)
    return Markup('<pre class="diff" tabindex="0">{}</pre>').format(spans)


def lines_at(text: str, offset: int) -> int:
    """How many lines the diff has that begins there, amid other text. 0 if none does."""
    if not _OPENING.match(text, offset):
        return 0
    lines = classified(it[0] for it in _LINE.finditer(text, offset))
    return sum(1 for _ in takewhile(lambda it: it[0] != "about" or _BETWEEN_HUNKS.match(it[1]), lines))


def classified(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line with its kind. Hunks are counted out, since a removed `-- comment` looks like a file's header."""
    old = new = 0
    for line in lines:
        if hunk := _HUNK.match(line):
            old, new = (int((length or "1")[:9]) for length in hunk.groups())
            yield "hunk", line
        elif (old > 0 or new > 0) and line[:1] in "+-\\ ":
            old -= not line.startswith(("+", "\\"))
            new -= not line.startswith(("-", "\\"))
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line
        else:
            old = new = 0
            yield "file" if line.startswith("diff ") else "about", line
