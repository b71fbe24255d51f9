"""Where inspan keeps things."""

from __future__ import annotations

import os
from pathlib import Path

OWN_ENTRIES = ("launches", "pinned", "decisions", "commands", "controller.log")
"""What inspan makes, and deletes, in a run's folder, besides its ledger and its lock."""


def home() -> Path:
    """The state folder: `$INSPAN_HOME`, else the user's own. It may not exist yet."""
    if chosen := os.environ.get("INSPAN_HOME"):
        return Path(chosen).expanduser().resolve()
    from platformdirs import user_state_path

    return user_state_path("inspan").resolve()


def runs_folder() -> Path:
    return home() / "runs"


def ref_of(folder: Path) -> str:
    """What to call a run on the command line."""
    return folder.name if folder.parent == runs_folder() else str(folder)
