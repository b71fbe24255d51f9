"""`system` as Linux has it."""

from __future__ import annotations

import fcntl
import math
import os
import struct
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspan._system import LINUX
from inspan.launch.tree import Tree

assert sys.platform == "linux"
assert LINUX, "import inspan.launch.system instead"

_PR_SET_CHILD_SUBREAPER = 36
_F_OFD_GETLK, _F_OFD_SETLK = 36, 37
"""A Python that was built against an old C library does not name them."""
_FLOCK = "hhqqi4x"
_WHOLE_FILE = struct.pack(_FLOCK, fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0)


def try_lock(path: Path) -> int | None:
    """Take the lock on `path`, creating the file. Returns a descriptor that holds it until closed, or None."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        # An open-file lock: unlike flock it can be tested without being taken, so `status` never refuses a resume.
        fcntl.fcntl(descriptor, _F_OFD_SETLK, _WHOLE_FILE)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            holder = fcntl.fcntl(file, _F_OFD_GETLK, _WHOLE_FILE)
    except FileNotFoundError:
        return False
    return bool(struct.unpack(_FLOCK, holder)[0] != fcntl.F_UNLCK)


def tree_of(folder: Path) -> Tree:
    import ctypes

    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")
    return AdoptedTree()


class AdoptedTree:
    """Of a keeper that inherits every orphan, so that a new session or a double fork hides nothing."""

    def follow(self, worker: int) -> float:
        return math.inf

    def signal(self, number: int, spares: Callable[[int], bool] | None = None) -> None:
        for pid in _descendants():
            if not (spares and spares(pid)):
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)

    def has_strays(self) -> bool:
        return False

    def cpu_seconds(self) -> float:
        import psutil

        seconds = sum(os.times()[2:4])
        for pid in _descendants():
            with suppress(psutil.Error):
                seconds += sum(psutil.Process(pid).cpu_times()[:4])
        return seconds


def _descendants() -> list[int]:
    """Not by psutil: to load it and search takes three times as long, and a cancel has every keeper search at once."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, IndexError):
            stat = os.open(f"/proc/{name}/stat", os.O_RDONLY)
            try:
                parent = os.read(stat, 256).rpartition(b")")[2].split(None, 2)[1]
            finally:
                os.close(stat)
            children.setdefault(int(parent), []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.pop(pid, ())
    return found[1:]


def boot_id() -> str | None:
    """Changes whenever the machine starts."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def machine_name() -> str:
    return os.uname().nodename


def allow_many_files() -> None:
    """The usual 1,024 is enough, and is all that a worker which calls `select` can cope with."""
