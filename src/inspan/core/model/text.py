"""Bounded text from unbounded sources."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

_GAP = "\n[...]\n"


def clip(text: str, limit: int) -> str:
    """At most `limit` characters: the start, where the subject is, and the end, where the conclusion is."""
    if len(text) <= limit:
        return text
    from inspan._secrets import end_of, start_of  # Its patterns are slow to compile, and most commands cut nothing.

    half = (limit - len(_GAP)) // 2
    return start_of(text, half) + _GAP + end_of(text, half)


def excerpt(path: Path, limit: int) -> str:
    """`clip` for a file of any size. What is not a regular file is empty: a worker can put a link in its place."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        data = file.read(limit)
        file.seek(max(len(data), path.stat().st_size - limit))
        data += file.read(limit)
    return clip(data.decode(errors="replace"), limit)


def storable(text: str) -> str:
    """`text` without lone surrogates, which JSON and file names can carry and UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def as_footnotes(lines: Iterable[str]) -> str:
    """inspan's own words, to go below a program's."""
    return "".join(f"\ninspan: {line}" for line in lines)
