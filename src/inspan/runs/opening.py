"""Puts the base together for one pass over a run."""

from __future__ import annotations

import math
import os
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from functools import cache
from pathlib import Path

from inspan.core import database
from inspan.core.budget import Budget
from inspan.core.clock import Clock
from inspan.core.control import control
from inspan.core.engine import Setup, storage_errors
from inspan.core.errors import BadCall
from inspan.core.folder import LaunchFolder
from inspan.core.launcher import Launcher
from inspan.core.ledger import Ledger
from inspan.core.outcomes import Outcome
from inspan.core.progress import Progress, Watcher
from inspan.core.run import Run
from inspan.core.text import storable
from inspan.core.values import digest
from inspan.core.worker import Fallback, Worker, check_worker, choices
from inspan.launch.local import LocalLauncher
from inspan.runs import lock
from inspan.runs.options import Options, Settings
from inspan.runs.places import OWN_ENTRIES, ref_of
from inspan.runs.workers import default_worker, find_worker, parse_worker


@asynccontextmanager
async def open_run(
    folder: str | os.PathLike[str],
    *,
    workdir: str | os.PathLike[str] | None = None,
    worker: Worker | Fallback | str | None = None,
    concurrency: int | None = None,
    budget: Budget | None = None,
    redo: Sequence[str] = (),
    redo_failed: bool = False,
    recheck: bool = False,
    take_over: bool = False,
    wait: bool = True,
    max_time: float | None = None,
    watch: Watcher | None = None,
    launcher: Launcher | None = None,
    clock: Clock | None = None,
) -> AsyncIterator[Run]:
    """Create or reopen the run stored in `folder`. Raises `RunPaused` from its block once nothing can move.

    `workdir`, `worker`, `concurrency` (4 at first) and `budget` are kept with the run: None leaves them as they were.
    `redo` to `max_time` are the flags of `inspan resume`. `watch` is called with each `Progress`.
    """
    worker = parse_worker(worker) if isinstance(worker, str) else worker
    if worker is not None:
        check_worker(worker)
    options = Options(
        workdir=None if workdir is None else Path(workdir),
        concurrency=concurrency,
        redo=[redo] if isinstance(redo, str) else redo,
        redo_failed=redo_failed,
        recheck=recheck,
        take_over=take_over,
        wait=wait,
        max_time=max_time,
    )
    if budget:
        launches, cost, tokens = (
            math.inf if it is None else it for it in (budget.launches, budget.cost, budget.tokens)
        )
        options = replace(options, max_launches=launches, max_cost=cost, max_tokens=tokens)
    path = Path(folder).resolve()
    fresh = Settings(id=path.name, cwd=str(Path.cwd())).updated(options)
    taken = [name for name in OWN_ENTRIES if (path / name).exists()]
    if taken and not (path / database.FILE).exists():
        raise BadCall(
            f"{path} holds no run, and its {taken[0]} is not inspan's to use; give the run a folder of its own"
        )
    with storage_errors():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock.hold(path), closing(Ledger(path, create=True)) as ledger:
        settings = Settings.load(ledger) or fresh
        async with one_pass(
            path, ledger, settings, options, worker=worker, watch=watch, launcher=launcher, clock=clock
        ) as run:
            yield run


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
    settings = stored.updated(options)
    if worker:
        settings = replace(settings, worker=worker.name, worker_digest=digest(worker.identity))
    local = LocalLauncher()
    launcher = launcher or (_cluster(settings) if settings.temporal else local)
    await _take_over(folder, ledger, launcher, local, allowed=options.take_over)
    mark_for_redo(ledger, options)
    ending, value = ledger.get("ending"), ledger.get("value")
    launch, revision = ledger.last_launch(), ledger.last_revision
    settings.save(ledger)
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
            stored.save(ledger)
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
        replace(settings, worker=chosen.name).save(ledger)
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
    return TemporalLauncher(settings.temporal, settings.blobs, settings.queue, settings.lost_after, workdir=workdir)
