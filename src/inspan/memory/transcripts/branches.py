"""The lines of a transcript that the user went back on. Each CLI only appends, so they are still in its files."""

from __future__ import annotations

import glob
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from inspan.memory.transcripts.finding import Transcript, codex_files
from inspan.memory.transcripts.records import Record, lines, records
from inspan.memory.transcripts.turns import said

_END = sys.maxsize


class _Node(NamedTuple):
    line: int
    id: str
    parent: str | None
    record: Record


def abandoned(transcript: Transcript) -> list[range]:
    path = transcript.path
    if transcript.harness == "pi":
        return _off_the_way(lambda: _nodes(path, "id", "parentId"))
    if transcript.harness == "codex":
        return [*_rolled_back(path), range(_first_reverted(transcript), _END)]
    return _rewound(path)


def _rewound(path: Path) -> list[range]:
    """Claude Code 2.1 also branches for parallel tool calls, so only a branch with a prompt in it was rewound."""

    def nodes() -> Iterator[_Node]:
        previous = None
        for node in _nodes(path, "uuid", "parentUuid"):
            # A compaction has no parent, yet what it sums up stands.
            yield node._replace(parent=previous) if node.record.get("subtype") == "compact_boundary" else node
            previous = node.id

    if not (branches := _off_the_way(nodes)):
        return []
    prompts = [node.line for node in nodes() if node.record.get("type") == "user" and _is_prompt(node.record)]
    starts = ((next((line for line in prompts if line in branch), None), branch.stop) for branch in branches)
    return [range(start, stop) for start, stop in starts if start]


def _off_the_way(nodes: Callable[[], Iterator[_Node]]) -> list[range]:
    """The lines of a tree that are not on the way to its last node."""
    jumps: dict[int, str | None] = {}
    previous = None
    for node in nodes():
        if node.parent != previous:
            jumps[node.line] = node.parent
        previous = node.id
    parents = set(jumps.values())
    line_of: dict[str | None, int] = {None: 0}
    line_of |= {node.id: node.line for node in nodes() if node.id in parents} if jumps else {}
    gaps: list[range] = []
    for number, parent in reversed(jumps.items()):
        # A parent that was lost with a damaged line says nothing about what was abandoned.
        if parent in line_of and line_of[parent] < number and (not gaps or number < gaps[-1].start):
            gaps.append(range(line_of[parent] + 1, number))
    return gaps


def _rolled_back(path: Path) -> Iterator[range]:
    """Older versions of Codex record how many of the last prompts are gone."""
    prompts: list[int] = []
    for number, record in _records(path):
        match record:
            case {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": int(count)}}:
                if count > 0 and prompts:
                    yield range(prompts[-count:][0], number)
                    del prompts[-count:]
            case _ if _is_prompt(record):
                prompts.append(number)


def _first_reverted(transcript: Transcript) -> int:
    """Codex 0.177 goes on in a file `THREAD_PART`, whose header says how much of which earlier file stands."""
    name = f"rollout-*{glob.escape(transcript.thread)}_*.jsonl"
    files = {file.stem.rpartition("_")[2]: file for file in (*codex_files(name), *transcript.path.parent.glob(name))}
    ours, size = transcript.id.rpartition("_")[2], _END
    part = max(files, default=ours)  # The ids are UUIDs of version 7, which sort by time.
    while part != ours:
        match next(_records(files.pop(part)), None) if part in files else None:
            case (_, {"payload": {"history_base": {"thread_id": str(part), "end_byte_offset": int(size)}}}):
                continue
            case (_, {"type": "session_meta"}):
                return 1
            case _:
                return 1 if part < ours else _END
    return next((line.number for line in lines(transcript.path) if line.end > size), _END)


def _nodes(path: Path, id: str, parent: str) -> Iterator[_Node]:
    for number, record in _records(path):
        named = isinstance(record.get(id), str) and isinstance(record.get(parent, 0), str | None)
        if named and not record.get("isSidechain"):
            yield _Node(number, record[id], record[parent], record)


def _records(path: Path) -> Iterator[tuple[int, Record]]:
    return ((line.number, record) for line in lines(path) for record in records(line.data or b""))


def _is_prompt(record: Record) -> bool:
    return any(turn.role == "user" for turn in said(record))
