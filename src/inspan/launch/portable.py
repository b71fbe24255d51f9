"""`system` as macOS has it. All but the machine's name also runs on Linux, where it is tested."""

from __future__ import annotations

import fcntl
import os
import resource
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from inspan.launch.tree import SearchedTree, Tree

_OPEN_MAX = 10240
"""The most open files that every version of macOS grants."""


def try_lock(path: Path) -> int | None:
    """Take the lock on `path`, creating the file. Returns a descriptor that holds it until closed, or None."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    while not _flock(descriptor, fcntl.LOCK_EX):
        if _is_held(descriptor):
            os.close(descriptor)
            return None
        time.sleep(0.001)  # Someone was only asking, and `status` must never refuse a resume.
    return descriptor


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _is_held(file.fileno())
    except FileNotFoundError:
        return False


def tree_of(folder: Path) -> Tree:
    return SearchedTree.before_start(folder)


def boot_id() -> str | None:
    """None, for not known: the time of the boot moves whenever the clock is set."""
    return None


@cache
def machine_name() -> str:
    if sys.platform == "darwin":  # A Mac takes its host name from whichever network it is on.
        with suppress(OSError, subprocess.CalledProcessError):
            return subprocess.check_output(["/usr/sbin/scutil", "--get", "LocalHostName"], text=True).strip()
    return socket.gethostname()


def allow_many_files() -> None:
    """Each launch takes a descriptor, and macOS starts a program with 256."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_MAX:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_MAX else _OPEN_MAX, hard))


def _is_held(descriptor: int) -> bool:
    """A holder's lock is exclusive. Those who ask share theirs, for a moment."""
    return not (_flock(descriptor, fcntl.LOCK_SH) and _flock(descriptor, fcntl.LOCK_UN))


def _flock(descriptor: int, how: int) -> bool:
    try:
        fcntl.flock(descriptor, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
