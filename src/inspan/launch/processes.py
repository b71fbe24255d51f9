"""Telling, from inside, that a process belongs to a launch."""

from __future__ import annotations

import os
from contextlib import suppress

from inspan.launch.tree import MARKER

KEEPER = "inspan.launch.keeper"
SANDBOX = "inspan-sandbox"
"""The name of a sandbox's first process. From inside, no keeper can be seen."""


def inside_launch() -> bool:
    """Whether this process descends from a worker, even one that cleared its environment."""
    import psutil

    if os.environ.get(MARKER):
        return True
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if (words := ancestor.cmdline())[-2:] == ["-m", KEEPER] or words[:1] == [SANDBOX]:
                return True
    return False
