"""Puts the base together for one pass over a run."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from inspan.core.control import control
from inspan.core.engine import Setup
from inspan.core.model.errors import BadCall
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.model.progress import Progress, Watcher
from inspan.core.model.text import storable
from inspan.core.model.values import digest
from inspan.core.model.worker import Fallback, Worker, choices
from inspan.core.run import Run
from inspan.core.seams.clock import Clock
from inspan.core.seams.launcher import Launcher
from inspan.core.store.ledger import Ledger
from inspan.launch.local import LocalLauncher
from inspan.runs.options import Options
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings, save_settings, with_options
from inspan.runs.workers import default_worker, find_worker, parse_worker


@asynccontextmanager
async def one_pass(
    folder: Path,
    ledger: Ledger,
    stored: Settings,
    options: Options,
    *,
    worker: Worker | Fallback | None = None,
    watch: Watcher | None = None,
    launcher: Launcher | None = None,
    clock: Clock | None = None,
    wait_for_answers: Callable[[], bool] | None = None,
) -> AsyncIterator[Run]:
    """The caller holds the run's lock. A bad call that launched nothing leaves the run's settings as they were."""
    worker = worker or (None if options.worker is None else parse_worker(options.worker))
    settings = with_options(stored, options)
    if worker:
        settings = replace(settings, worker=worker.name, worker_digest=digest(worker.identity))
    local = LocalLauncher()
    launcher = launcher or (_cluster(settings) if settings.temporal else local)
    await _take_over(folder, ledger, launcher, local, allowed=options.take_over)
    mark_for_redo(ledger, options)
    ending, value = ledger.get("ending"), ledger.get("value")
    launch, revision = ledger.last_launch(), ledger.last_revision
    save_settings(ledger, settings)
    given = {choice.name: choice for choice in choices(worker)} if worker else {}
    setup = Setup(
        id=settings.id,
        ref=ref_of(folder),
        folder=folder,
        workdir=Path(settings.workdir or settings.cwd),
        workdir_named=settings.workdir is not None,
        default_worker=_default_worker(worker, settings, ledger, watch),
        find_worker=lambda name: given.get(name) or find_worker(name),
        launcher=launcher,
        commands=local,
        concurrency=settings.concurrency,
        budget=settings.budget,
        wait=options.wait,
        wait_for_answers=wait_for_answers or (lambda: False),
        recheck=options.recheck,
        max_time=options.max_time,
        watch=watch,
        clock=clock or Clock(),
    )
    try:
        async with control(setup, ledger) as run:
            yield run
    except BadCall:
        if ledger.last_launch() == launch:
            save_settings(ledger, stored)
            if ending and ledger.last_revision == revision and not (options.redo or options.redo_failed):
                ledger.put("ending", ending)
                ledger.put("value", value)
            ledger.commit()
        raise


def mark_for_redo(ledger: Ledger, options: Options) -> None:
    for name in map(storable, options.redo):
        if not ledger.knows(name):
            raise BadCall(f"the run has no job, step, decision or scope named {name!r}; `inspan status` lists its jobs")
        ledger.redo(name, scope=True)
        ledger.note("redo", name)
    for name in ledger.failed_jobs() if options.redo_failed else ():
        ledger.redo(name, scope=False)
        ledger.note("redo", name)


def _default_worker(
    worker: Worker | Fallback | None, settings: Settings, ledger: Ledger, watch: Watcher | None
) -> Callable[[], Worker | Fallback]:
    """Chosen when a job first needs it, and kept: a workflow that names all its workers needs none."""

    @cache
    def choose() -> Worker | Fallback:
        if worker:
            return worker
        if settings.worker:
            named = parse_worker(settings.worker)
            if settings.worker_digest not in (None, digest(named.identity)):
                raise BadCall(f"this run's worker, {named.name}, has settings that are not stored; pass it again")
            return named
        chosen, why = default_worker()
        save_settings(ledger, replace(settings, worker=chosen.name))
        if watch:
            watch(Progress("note", text=f"the worker is {chosen.name}, {why}"))
        return chosen

    return choose


async def _take_over(folder: Path, ledger: Ledger, launcher: Launcher, local: LocalLauncher, *, allowed: bool) -> None:
    """Launches that were made somewhere else cannot be adopted, since their locks are not here."""
    foreign = [launch for launch in ledger.live_launches() if launch.place != storable(f"{launcher.place}:{folder}")]
    if foreign and not allowed:
        raise BadCall(
            f"{len(foreign)} of this run's launches began at {foreign[0].place} and may still be running there. "
            f"Resume it there, or count them as lost: inspan resume {ref_of(folder)} --take-over"
        )
    for launch in foreign:
        await local.end_survivors(LaunchFolder.of(folder, launch.id))
        launch.ended, launch.usage = time.time(), replace(launch.usage, launches=1)
        launch.settle(Outcome.LOST, f"it began at {launch.place}, and the run was taken over")
        ledger.save_launch(launch)


def _cluster(settings: Settings) -> Launcher:
    try:
        from inspan.launch.temporal import TemporalLauncher
    except ModuleNotFoundError as error:
        raise BadCall(f"--temporal needs {error.name}; install it with: pip install 'inspan[temporal]'") from None
    assert settings.temporal and settings.blobs
    workdir = Path(settings.workdir or settings.cwd)
    return TemporalLauncher(
        settings.temporal, settings.blobs, queue=settings.queue, lost_after=settings.lost_after, workdir=workdir
    )
