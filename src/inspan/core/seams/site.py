"""Where a pass works. These are values: nothing in the core asks its process for a directory or a variable."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from inspan.core.model.errors import Blocker
from inspan.core.model.policy import Policy
from inspan.core.model.worker import Fallback, Worker
from inspan.core.seams.clock import Clock
from inspan.core.seams.launcher import Launcher


@dataclass(frozen=True, kw_only=True)
class Site:
    id: str
    folder: Path
    """Where the run is stored."""
    cwd: Path
    """What a relative input is relative to."""
    workdir: Path
    workdir_named: bool
    """False if `workdir` is only the directory that the run was started in."""
    env: Mapping[str, str]
    default_worker: Callable[[], Worker | Fallback]
    policy_for: Callable[[Worker | None, Path | None], Policy | Blocker | None]
    """What the user allows a worker, or else a command, that writes in that folder. None leaves it unconfined."""
    launcher: Launcher
    clock: Clock
