"""JSON Lines as crashes and concurrent writers leave them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

MAX_LINE_BYTES = 16 * 2**20

Record = dict[str, Any]

_BLOCK = 2**20
_DECODER = json.JSONDecoder(strict=False)
_RECORD_START = re.compile(r'\{"(?:parentUuid|type|timestamp)":')
_MAX_SALVAGES = 50


class Line(NamedTuple):
    number: int
    end: int
    """The offset of the next line."""
    data: bytes | None
    """None if it is over `MAX_LINE_BYTES`."""


def lines(path: Path, offset: int = 0, number: int = 1) -> Iterator[Line]:
    """From line `number`, which starts at `offset`. A last line that is still being written is left for later."""
    with path.open("rb") as file:
        file.seek(offset)
        while data := file.readline(MAX_LINE_BYTES):
            if data.endswith(b"\n") or (len(data) < MAX_LINE_BYTES and _is_whole(data)):
                yield Line(number, file.tell(), data)
            elif _skip_rest(file):
                yield Line(number, file.tell(), None)
            number += 1


def count_lines(path: Path) -> int:
    """How many `lines` would yield."""
    count = last = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK):
            if newlines := block.count(b"\n"):
                count, last = count + newlines, file.tell() - len(block) + block.rindex(b"\n") + 1
    return count + sum(1 for _ in lines(path, last))


def records(data: bytes) -> Iterator[Record]:
    """Each whole record on a line, which may also hold NUL runs and the start of a record that was cut off."""
    text = data.decode(errors="replace")
    position = text.find("{")
    for _ in range(_MAX_SALVAGES):
        if position < 0:
            return
        try:
            record, end = _DECODER.raw_decode(text, position)
        except (ValueError, RecursionError):
            start = _RECORD_START.search(text, position + 1)
            position = start.start() if start else -1
        else:
            yield record
            position = text.find("{", end)


def _is_whole(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data.strip(b"\0").decode(errors="replace")), dict)
    except (ValueError, RecursionError):
        return False


def _skip_rest(file: BinaryIO) -> bool:
    """Move past the next newline, if there is one."""
    while data := file.readline(_BLOCK):
        if data.endswith(b"\n"):
            return True
    return False
