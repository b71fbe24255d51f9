"""Where inspan keeps things."""

from __future__ import annotations

import os
import shlex
import stat
from itertools import takewhile
from pathlib import Path

from inspan._system import own_folders
from inspan.core.model.errors import Blocker, RunPaused

OWN_ENTRIES = ("launches", "pinned", "decisions", "commands", "terminals", "controller.log", "threads.lock")
"""What inspan makes, and deletes, in a run's folder, besides its ledger and its lock."""
UNRECORDED = ".unrecorded-"
"""Begins the name of a deleted run's folder, which has only its ledger, while its spending cannot be put on record."""


def home() -> Path:
    """The state folder: `$INSPAN_HOME`, else the user's own. It may not exist yet."""
    if chosen := os.environ.get("INSPAN_HOME"):
        return Path(chosen).expanduser().resolve()
    return own_folders().user_state_path.resolve()


def cache_folder() -> Path:
    """For what can be made again."""
    return home() / "cache" if os.environ.get("INSPAN_HOME") else own_folders().user_cache_path


def runs_folder() -> Path:
    return home() / "runs"


def checkouts_folder() -> Path:
    return home() / "worktrees"


def stores_folder() -> Path:
    """Has a store for each folder that was worked on: its snapshots, and its copies as `STORE/NUMBER/NAME`."""
    return home() / "folders"


def start_directory(folder: Path, cwd: str) -> Path:
    if not Path(cwd).is_dir():
        remedy = f"mkdir -p {shlex.quote(cwd)} && inspan resume {shlex.quote(ref_of(folder))}"
        raise RunPaused(Blocker("workdir", f"{cwd}, where the run was started, is gone", remedy))
    return Path(cwd)


def ref_of(folder: Path) -> str:
    """What to call a run on the command line."""
    return folder.name if folder.parent == runs_folder() else str(folder)


def top_of(folder: Path) -> Path:
    """Of its git checkout. Never a shared folder above, such as /tmp, where anyone might put a `.git` and a file."""
    private = takewhile(lambda above: not (above.is_dir() and above.stat().st_mode & stat.S_ISVTX), folder.parents)
    return next((above for above in (folder, *private) if os.path.lexists(above / ".git")), folder)
