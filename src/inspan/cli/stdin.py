"""Text piped to a command, whose caller may also have left stdin open with nothing to send.

A time limit alone drops a slow producer's text, and having none hangs under a CI runner or an agent's shell. So a
silent stdin is given up only if no other command holds its far end.
"""

from __future__ import annotations

import fcntl
import os
import select
import stat
import sys
from contextlib import suppress
from pathlib import Path

from inspan import BadCall
from inspan._system import LINUX
from inspan.cli.output import complain

MAX_BYTES = 10 * 2**20
MAX_SILENCE = 1800
_GRACE = 5
"""Seconds in which the caller itself must begin to write."""


def piped_text(*, needed: bool) -> str:
    """All of stdin. Unless it is `needed`, a terminal gives nothing, and so does a stdin that nothing is feeding."""
    if sys.stdin is None or (sys.stdin.isatty() and not needed):
        return ""
    if fcntl.fcntl(0, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:  # As `nohup` leaves it.
        return ""
    if not (needed or _speaks_within(_GRACE) or _has_producer() or _speaks_within(0)):
        complain(
            f"stdin was silent for {_GRACE} s, and is left unread; "
            "add </dev/null to skip this wait, or use -p - to wait for all of it"
        )
        return ""
    data = _read_to_end()
    if b"\0" in data:
        raise BadCall("stdin is binary or UTF-16, not UTF-8 text; convert it, or name the file in the prompt")
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip("\n")


def _read_to_end() -> bytearray:
    data, has_told = bytearray(), sys.stdin.isatty()
    while len(data) <= MAX_BYTES:
        if not (has_told or _speaks_within(1)):
            complain("waiting for the end of stdin")
            has_told = True
        if not _speaks_within(MAX_SILENCE):
            raise BadCall(f"stdin is still open after {MAX_SILENCE // 60} minutes of silence; save the text to a file")
        if not (chunk := os.read(0, 2**20)):
            return data
        data += chunk
    raise BadCall("stdin is over 10 MiB; put it in a file in the workspace, and name that in the prompt")


def _speaks_within(seconds: float) -> bool:
    """Whether stdin has data, or has ended."""
    return bool(select.select([0], [], [], seconds)[0])


def _has_producer() -> bool:
    """Whether stdin is a pipe that is open for writing in a process other than this one and those that started it."""
    import psutil

    if not stat.S_ISFIFO(os.fstat(0).st_mode):
        return False
    callers = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for pid in set(psutil.pids()) - callers - {0}:
        with suppress(OSError):
            # Where a process's pipes cannot be seen: a shell puts the commands of a pipeline in one group.
            if _writes_to_stdin(pid) if LINUX else os.getpgid(pid) == os.getpgrp():
                return True
    return False


def _writes_to_stdin(pid: int) -> bool:
    pipe = Path("/proc/self/fd/0").readlink()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):  # A busy producer opens and closes other files meanwhile.
            if link.readlink() == pipe and link.lstat().st_mode & stat.S_IWUSR:
                return True
    return False
