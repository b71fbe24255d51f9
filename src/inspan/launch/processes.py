"""Telling, from inside, that a process belongs to a launch."""

from __future__ import annotations

import os
from contextlib import suppress

from inspan.launch.tree import MARKER

KEEPER = "inspan.launch.keeper"
SANDBOX = "inspan-sandbox"
"""The first or last word of the processes that wrap a confined one. From inside, no keeper can be seen."""


def inside_launch() -> bool:
    """Whether this process descends from a worker, even one that cleared its environment."""
    import psutil

    if os.environ.get(MARKER):
        return True
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if (words := ancestor.cmdline())[-2:] == ["-m", KEEPER] or SANDBOX in (*words[:1], *words[-1:]):
                return True
    return False


def is_wrapper(pid: int) -> bool:
    """Whether it holds a sandbox up, so that its death would cut the program's grace short. A shell quotes the word."""
    import psutil

    with suppress(psutil.Error):
        words = psutil.Process(pid).cmdline()
        return any(SANDBOX in word for word in (*words[:1], *words[-1:]))
    return False
