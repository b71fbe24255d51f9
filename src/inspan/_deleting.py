"""Deleting what a worker has had, and measuring what that gives back."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def delete(path: Path) -> None:
    """A file, a link or a folder, if it is there. Tools such as Go leave read-only folders."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    try:
        shutil.rmtree(path)
    except PermissionError:
        path.chmod(0o700)
        for parent, children, _ in os.walk(path):
            for child in (Path(parent, name) for name in children):
                if not child.is_symlink():
                    child.chmod(0o700)
        shutil.rmtree(path)


def set_aside(path: Path) -> Path:
    """Give it a name that nothing looks for, so that a kill while it is deleted leaves no half in its place."""
    return path.rename(path.with_name(f".discarded-{os.urandom(8).hex()}"))


def empty(trash: Path) -> None:
    """Delete what was set aside. Another process may be doing the same."""
    while os.path.lexists(trash):
        with suppress(FileNotFoundError):
            delete(trash)


def size_of(path: Path) -> int:
    """The bytes of disk that deleting it would free. A file that has another name frees none."""
    return sum(it.st_blocks * 512 for it in _statuses(path) if it.st_nlink == 1 or stat.S_ISDIR(it.st_mode))


def _statuses(root: Path) -> Iterator[os.stat_result]:
    due = [str(root)]
    while due:
        with suppress(OSError):  # It may be in use.
            yield (status := os.lstat(path := due.pop()))
            if stat.S_ISDIR(status.st_mode):
                due += [entry.path for entry in os.scandir(path)]
