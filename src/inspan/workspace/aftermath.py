"""Putting a person's folder in order as soon as the process that was changing it is killed."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Its input ends with no line only if this process has died. Until then no Python is started.
_WAIT = 'read -r line || exec "$@"'


@contextmanager
def if_killed(mend: Callable[[Path], None], place: Path) -> Iterator[None]:
    """Another process then calls `mend(place)`. A resume may be at work by that time, so it must take a lock."""
    call = (
        f"import pathlib, sys; from {mend.__module__} import {mend.__name__} as mend; mend(pathlib.Path(sys.argv[1]))"
    )
    waiting = subprocess.Popen(
        ["/bin/sh", "-c", _WAIT, "sh", sys.executable, "-P", "-c", call, place],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        waiting.communicate(b"\n")
