"""Small files that must be whole after a crash."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from inspan import InspanError
from inspan._disk import replacing

VERSION = 1


def file_name(name: str) -> str:
    """Any text as a short name that is safe in a path."""
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:16]


def save(path: Path, **fields: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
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
    if not (isinstance(record, dict) and isinstance(record.get("version"), int)):
        raise InspanError(f"{path} is damaged, and was left as it is; restore it, or start a new run")
    if record.pop("version") > VERSION:
        raise InspanError(f"{path} was written by a newer inspan; upgrade to use it")
    return record
