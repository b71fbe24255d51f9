"""Reading a SQLite file without writing a byte. An ordinary reader makes a log and an index beside it, and so fails on
a disk that is full or read-only. See https://sqlite.org/wal.html, "Read-Only Databases".
"""

from __future__ import annotations

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

_WRITE_FAILURES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


class _Files(NamedTuple):
    written: int | None
    has_log: bool
    has_index: bool


def is_for_want_of_writing(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _WRITE_FAILURES


def copy_in_memory(path: Path) -> sqlite3.Connection:
    """It has every commit, also those that a killed writer left in the log."""
    while True:
        before, copy = _files_of(path), sqlite3.connect(":memory:", isolation_level=None)
        try:
            with closing(_reader(path, before)) as file:
                file.backup(copy)
            # Only with the index does SQLite lock. Without it, a writer that has come meanwhile may have torn the copy.
            if (before.has_log and before.has_index) or _files_of(path) == before:
                return copy
        except sqlite3.Error:
            if _files_of(path) == before:
                copy.close()
                raise
        copy.close()


def _reader(path: Path, files: _Files) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    if not files.has_log:
        return sqlite3.connect(f"{uri}&immutable=1", uri=True)
    if files.has_index:
        return sqlite3.connect(f"{uri}&readonly_shm=1", uri=True, timeout=30)
    file = sqlite3.connect(f"{uri}&vfs=unix-none", uri=True)
    file.execute("PRAGMA locking_mode = EXCLUSIVE")  # Which keeps the index in memory.
    return file


def _files_of(path: Path) -> _Files:
    def status(suffix: str) -> tuple[int | None, int | None]:
        try:
            found = Path(f"{path}{suffix}").stat()
        except OSError:
            return None, None
        return found.st_mtime_ns, found.st_size

    return _Files(status("")[0], bool(status("-wal")[1]), status("-shm")[1] is not None)
