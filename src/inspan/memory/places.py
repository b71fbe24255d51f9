"""inspan's own folders for memory, and the names that they go by."""

from __future__ import annotations

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from inspan.runs import home


def inboxes() -> Path:
    """Not in a project, where a worker could write them and a new clone would lose them."""
    return home() / "memory"


def path_id(path: Path) -> str:
    return sha256(bytes(path)).hexdigest()[:16]


def folder_id(folder: Path) -> str:
    """A name that a rename keeps, and no copy or snapshot has. Empty if the folder is not there.

    Inodes are reused, so where a file system keeps no time of birth, the path takes its place.
    """
    try:
        if sys.platform == "darwin":  # It numbers its disks anew at each start.
            return f"0-{folder.stat().st_ino}-{int(folder.stat().st_birthtime * 10**6)}"
        return f"{os.statvfs(folder).f_fsid:x}-{folder.stat().st_ino}-{_birth(folder) or path_id(folder)}"
    except OSError:
        return ""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder`, private to this user, and wait for its lock. The lock ends with the process."""
    for level in (*reversed(folder.parents), folder):
        if not level.exists():
            level.mkdir(mode=0o700, exist_ok=True)
    with (folder / "lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _birth(folder: Path) -> int:
    import ctypes
    import struct

    wanted, found = 0x800, ctypes.create_string_buffer(256)  # STATX_BTIME, and a `struct statx`.
    if statx := getattr(ctypes.CDLL(None), "statx", None):
        statx(-100, bytes(folder), 0, wanted, found)
    given, seconds, nanoseconds = struct.unpack_from("I76xqI", found)
    return int(seconds * 10**9 + nanoseconds) if given & wanted else 0
