"""Programs that end when this process does, however it dies, with all that they started.

They run in sessions of their own, out of reach of Ctrl-C. Left alone, one that a killed controller began would go on
changing files beside the resume.
"""

from __future__ import annotations

import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

# Each line names the process groups that are live. The input ends when the last writer, this process, is gone.
# SIGTERM comes first, because git removes its lock files on that.
_WATCHER = """
while read -r line; do groups=$line; done
[ -n "$groups" ] && kill -s TERM -- $groups && sleep 1 && kill -s KILL -- $groups
"""

_live: set[int] = set()
_telling = threading.Lock()


class Tied(subprocess.Popen[bytes]):
    def __init__(self, command: Sequence[str | Path], **options: Any) -> None:
        with _telling:
            watcher = _watcher()
            super().__init__(command, **options, start_new_session=True)
            _live.add(self.pid)
            _tell(watcher)

    def wait(self, timeout: float | None = None) -> int:
        code = super().wait(timeout)
        with _telling:
            _live.discard(self.pid)
            _tell(_watcher())
        return code


@cache
def _watcher() -> int:
    """The pipe to a shell that outlives this process by a moment."""
    reading, writing = os.pipe()
    silenced = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
    streams = [(os.POSIX_SPAWN_DUP2, reading, 0), *silenced]
    os.posix_spawn("/bin/sh", ["sh", "-c", _WATCHER], {"PATH": os.defpath}, file_actions=streams, setpgroup=0)
    os.close(reading)
    return writing


def _tell(watcher: int) -> None:
    with suppress(BrokenPipeError):
        os.write(watcher, " ".join(f"-{group}" for group in _live).encode() + b"\n")
