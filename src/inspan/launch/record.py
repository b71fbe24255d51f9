"""The files by which a keeper and a controller agree on one launch, whichever of them dies.

lock       held by the keeper for the whole launch; holds its pid
exit.tmp   made under the lock before the worker starts, so it marks the launch as started
exit.json  exit.tmp, filled in and renamed once every process has ended
"""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from inspan._disk import sync, sync_tree
from inspan.launch.system import boot_id

VERSION = 1
LOCK = "lock"
_PENDING = "exit.tmp"
_EXIT = "exit.json"
_RESERVED_BYTES = 4096


def has_started(folder: Path) -> bool:
    return (folder / _PENDING).exists() or (folder / _EXIT).exists()


def mark_started(folder: Path) -> None:
    """Also claims the record's space, so that a launch that fills the disk can still say so."""
    try:
        (folder / _PENDING).write_bytes(b" " * _RESERVED_BYTES)
    except OSError:
        (folder / _PENDING).unlink(missing_ok=True)
        raise


def write_exit(folder: Path, ending: dict[str, Any], *, durable: bool) -> None:
    """A record that is not `durable` is trusted only until the machine restarts: it may reach the disk first."""
    durable = durable or boot_id() is None
    if durable:
        for name in ("stdout", "stderr", "out"):
            sync_tree(folder / name)
    record = {"version": VERSION, "boot": None if durable else boot_id(), "exit": ending}
    with (folder / _PENDING).open("r+b") as file:
        file.write(json.dumps(record).encode())
        file.truncate()
    (folder / _PENDING).rename(folder / _EXIT)
    if durable:
        sync(folder / _EXIT)
        sync(folder)


def write_unstarted(folder: Path) -> None:
    """Not by way of exit.tmp, which a crash would leave behind as the mark of a launch that began."""
    draft = folder / "unstarted.tmp"
    draft.write_text(json.dumps({"version": VERSION, "boot": None, "exit": {"end": "unstarted", "time": time.time()}}))
    draft.rename(folder / _EXIT)


def read_exit(folder: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / _EXIT).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    if record["version"] > VERSION:
        raise OSError(f"{folder / _EXIT} is from a newer inspan; upgrade to read it")
    ending: dict[str, Any] = record["exit"]
    return ending if record["boot"] in (None, boot_id()) else None
