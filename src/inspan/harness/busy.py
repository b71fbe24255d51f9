"""Answers a keeper, which knows no CLI's format, when it asks whether a silent worker is waiting for a tool."""

from __future__ import annotations

from pathlib import Path

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.worker import Reader
from inspan.core.seams.stream import Follower


def busy_script(worker: object, model: object) -> dict[str, str]:
    """The file that a keeper runs before it calls a launch stalled. It must work with no controller, and on a host."""
    # A subclass in a workflow's own file cannot be imported there, but the adapter that it extends can.
    adapter = next(kind for kind in type(worker).__mro__ if "reader" in vars(kind))
    return {
        "busy.py": (
            f"from {adapter.__module__} import {adapter.__name__} as Adapter\n"
            f"from {__name__} import is_busy\n\n"
            f"raise SystemExit(not is_busy(Adapter({model!r}).reader(None), __file__))\n"
        )
    }


def is_busy(reader: Reader, script: str) -> bool:
    follower = Follower(LaunchFolder(Path(script).parent), reader)
    follower.skim(ended=False)
    return follower.is_in_a_tool
