"""Small files that must be whole after a crash."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from inspan import InspanError

VERSION = 1


def file_name(name: str) -> str:
    """Any text as a short name that is safe in a path."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path`, on disk, when the block ends."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(path.name + ".new")
    with draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def save(path: Path, **fields: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps({"version": VERSION, **fields}, separators=(",", ":")).encode())


def load(path: Path) -> dict[str, Any] | None:
    """The fields that `save` was given, or None if there is no such file."""
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValueError:
        record = None
    if not isinstance(record, dict) or record.pop("version", None) != VERSION:
        raise InspanError(f"{path} is damaged, or from a newer inspan; it was left as it is")
    return record
