"""The branches of a Pi session that the user went back on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from inspan.memory.transcripts.records import lines

_FIELD = rb'"%b": ?(?:"([^"]*)"|null)'
_ID, _PARENT = re.compile(_FIELD % b"id"), re.compile(_FIELD % b"parentId")


def abandoned(path: Path) -> list[range]:
    """The lines that are not on the way to the last entry. Memory grows with the number of branches alone."""
    jumps: dict[int, bytes | None] = {}
    previous = None
    for number, entry, parent in _entries(path):
        if parent != previous:
            jumps[number] = parent
        previous = entry
    parents = set(jumps.values())
    line_of = {entry: number for number, entry, _ in _entries(path) if entry in parents} if jumps else {}
    line_of[None] = 1
    gaps: list[range] = []
    for number, parent in reversed(jumps.items()):
        # A parent that was lost with a damaged line says nothing about what was abandoned.
        if parent in line_of and (not gaps or number < gaps[-1].start):
            gaps.append(range(line_of[parent] + 1, number))
    return gaps


def _entries(path: Path) -> Iterator[tuple[int, bytes | None, bytes | None]]:
    for line in lines(path):
        if line.data and (parent := _PARENT.search(line.data)) and (entry := _ID.search(line.data)):
            yield line.number, entry[1], parent[1]
