"""Making files survive a power cut. The keeper uses this too, so it imports nothing of inspan."""

from __future__ import annotations

import fcntl
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def sync(path: Path, *, last: bool = True) -> None:
    """On macOS, `fsync` stops at the drive's cache. Emptying that is slow, so the `last` of several does it for all."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin" and last:
            with suppress(OSError):  # Not every file system can.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def sync_tree(root: Path) -> None:
    """Sync a file, or a folder with the files and folders in it that can be read."""
    for path in (*root.rglob("*"), root):
        if (path.is_file() or path.is_dir()) and not path.is_symlink() and os.access(path, os.R_OK):
            sync(path, last=path == root)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, whole and on the disk, when the block ends. For one writer at a time."""
    draft = path.with_name(f"{path.name}.new")
    with draft.open("wb") as file:
        yield file
    sync(draft)
    draft.replace(path)
    sync(path.parent)


def holds_other_than(file: Path, opening: str) -> bool:
    """Whether it is a file with something in it that does not begin as the regular expression `opening` says."""
    if not file.is_file():
        return False
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        head = text.read(2**20)
    return bool(head) and not re.match(opening, head)


def write_private(path: Path, data: bytes) -> None:
    """For its owner alone, and never through a link: a worker may have left one in a folder of the user's."""
    if str(path.parent) in ("/dev", "/dev/fd", "/dev/pts"):  # As in /dev/stdout, which must not be replaced.
        path.write_bytes(data)
        return
    draft = path.with_name(f".inspan-{os.urandom(8).hex()}")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
