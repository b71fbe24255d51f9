"""Making and colouring unified diffs."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator

MAX_LINES = 3000
"""Of each side of a comparison, which takes quadratic time at worst."""

_HUNK = re.compile(r"^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@", re.MULTILINE)


def between(before: str, after: str) -> str:
    """The hunks, with no file header."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    lines = list(difflib.unified_diff(old[:MAX_LINES], new[:MAX_LINES], lineterm=""))[2:]
    if max(len(old), len(new)) > MAX_LINES:
        lines.append(f"[Only the first {MAX_LINES:,} lines are compared.]")
    return "\n".join(lines)


def is_diff(text: str) -> bool:
    return _HUNK.search(text) is not None


def classified(diff: str) -> Iterator[tuple[str, str]]:
    """Each line with its kind. Hunks are counted out, since a removed `-- comment` looks like a file's header."""
    old = new = 0
    for line in diff.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            old, new = (int((length or "1")[:9]) for length in hunk.groups())
            yield "hunk", line
        elif old > 0 or new > 0:
            old -= not line.startswith(("+", "\\"))
            new -= not line.startswith(("-", "\\"))
            yield {"+": "added", "-": "removed"}.get(line[:1], "same"), line
        else:
            yield "file" if line.startswith("diff ") else "about", line
