"""Which of a run's processes are confined, and what the person allows them."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.policy import Policy
from inspan.core.model.progress import Progress, Watcher
from inspan.core.model.worker import Fallback, Worker, choices
from inspan.core.store.ledger import Ledger
from inspan.runs.places import checkouts_folder, ref_of, stores_folder
from inspan.runs.settings import Settings
from inspan.runs.workers import default_worker, find_worker, parse_worker


@dataclass
class Confinement:
    settings: Settings
    ledger: Ledger
    find_worker: Callable[[str], Worker | None] = find_worker
    worker: Worker | Fallback | None = None
    """The run's, if the pass was given one."""
    local: bool = True
    """Whether its workers run on this machine. Its commands always do."""
    watch: Watcher | None = None
    hide: Sequence[Path] = ()
    _has_told_of_gaps: bool = field(default=False, init=False)

    def confines(self, worker: Worker | None) -> bool:
        """None stands for a command."""
        if worker is None and self.settings.confine_commands:
            return True
        if self.settings.confines != "agents":
            return self.settings.confines == "all"
        return _is_agent(worker) if worker else self._may_have_an_agents_work()

    def policy_for(self, worker: Worker | None, writes_in: Path | None) -> Policy | Blocker | None:
        if not self.confines(worker):
            return None
        if (self.local or worker is None) and (blocker := self._try_the_mechanism()):
            return blocker
        settings = self.settings
        project, write = Path(settings.workdir or settings.cwd), [*map(Path, settings.allow_write)]
        if writes_in and (throwaways := _throwaways_of(writes_in)):
            # What is opened in the project is open in its checkouts and copies.
            mirrored = [writes_in / path.relative_to(project) for path in write if path.is_relative_to(project)]
            write += [*mirrored, *throwaways]
        return Policy(
            write=tuple(write),
            read=(*map(Path, settings.allow_read), *self._workflow_file()),
            hide=tuple(self.hide),
            env=tuple(settings.env),
            hosts=tuple(settings.allow_host) or None,
            project=project,
        )

    def _workflow_file(self) -> list[Path]:
        """The next resume runs it unconfined, and it often lies in the work directory. Named so, it is read-only."""
        address = (self.settings.flow or "").rpartition(":")[0]
        return [Path(self.settings.cwd, address)] if address.endswith(".py") else []

    def _may_have_an_agents_work(self) -> bool:
        """Whether an agent has worked in the run, or is to. A command cannot be told whose files it will run."""
        launched = self.ledger.workers()
        if any(_is_agent(self.find_worker(name)) for name in launched):
            return True
        with suppress(BadCall):  # It has no worker, or one that can launch nothing.
            if named := self.worker or (self.settings.worker and parse_worker(self.settings.worker)):
                return any(map(_is_agent, choices(named)))
            return not launched and any(map(_is_agent, choices(default_worker()[0])))
        return False

    def _try_the_mechanism(self) -> Blocker | None:
        from inspan.launch import sandbox

        if (mechanism := sandbox.mechanism()) is None:
            resume = f"inspan resume {shlex.quote(ref_of(self.ledger.path.parent))}"
            message = f"{sandbox.why_none()}. To run it all with your own rights instead: {resume} --no-sandbox"
            return Blocker("sandbox", message, f"{sandbox.cure()} && {resume}")
        if mechanism.gaps and self.watch and not self._has_told_of_gaps:
            self._has_told_of_gaps = True
            self.watch(Progress("warning", text=mechanism.gaps))
        return None


def private_places() -> list[Path]:
    """The keys and logins that the sandbox hides where they are. A copy of a folder must not show them."""
    from inspan.harness.footprints import logins
    from inspan.launch.sandbox.private import keys

    return [Path(place).resolve() for place in (*keys(os.environ), *map(str, logins(os.environ)))]


def _throwaways_of(folder: Path) -> list[Path]:
    """What else may be written by work in a checkout or a copy. Git is never run outside on what it leaves there."""
    if folder.is_relative_to(checkouts_folder()):
        return [folder / ".git"]
    if folder.is_relative_to(stores := stores_folder()):
        copy = stores.joinpath(*folder.relative_to(stores).parts[:3])
        return [path for path in (copy, copy / ".git", copy.with_name(".inspan")) if path.exists()]
    return []


def _is_agent(worker: Worker | None) -> bool:
    return bool(getattr(worker, "footprint", None))
