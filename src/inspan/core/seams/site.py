"""Where a pass works. These are values: nothing in the core asks its process for a directory or a variable."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source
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
    carried: dict[Path, Callable[[], Awaitable[Source]]] = field(default_factory=dict)
    """The checkouts that go to hosts with their launches, and what tells how each now stands."""

    async def source_of(self, workdir: Path) -> Source | None:
        """None for a directory that stays where it is."""
        if self.launcher.local:
            return None
        describe = next((self.carried[it] for it in (workdir, *workdir.parents) if it in self.carried), None)
        source = await describe() if describe else None
        if source and not workdir.is_dir():
            raise BadCall(f"the work directory {workdir} is not a folder; create it, or name another")
        return source

    def setup_policy(self, source: Source | None) -> Policy | Blocker | None:
        """That of any command in the checkout, whoever the launch's worker is."""
        if not (source and source.setup):
            return None
        allowed = self.policy_for(None, source.path)
        return allowed.widened(write=[source.path]) if isinstance(allowed, Policy) else allowed
