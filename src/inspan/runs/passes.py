"""Being a run's controller: for a program that opens a run, for a stored workflow, and to cancel."""

from __future__ import annotations

import asyncio
import math
import os
import shlex
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from inspan._migrations import migrate_workflow_records
from inspan.core.calls.shell import leftovers
from inspan.core.controller import Controller, Setup
from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall, Blocker, InspanError, RunPaused, storage_errors
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import check_worker
from inspan.core.model.progress import Planned, Progress, Watcher
from inspan.core.model.text import storable
from inspan.core.model.values import digest
from inspan.core.model.worker import Fallback, Worker, choices
from inspan.core.run import Run
from inspan.core.seams.clock import Clock
from inspan.core.seams.launcher import Launcher
from inspan.core.seams.site import Site
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.launch.local import LocalLauncher
from inspan.launch.record import LOCK
from inspan.runs import environment, launchers, lock, status
from inspan.runs.confinement import Confinement
from inspan.runs.flows import Flow
from inspan.runs.lock_queue import NoLockQueue, StateLockQueue
from inspan.runs.notify import Notifier
from inspan.runs.options import Options, anchored
from inspan.runs.places import OWN_ENTRIES, ref_of
from inspan.runs.settings import (
    Settings,
    load_settings,
    opened,
    refuse_to_loosen_from_inside,
    save_settings,
    with_options,
)
from inspan.runs.shipped import descriptor_of
from inspan.runs.spending.meter import RecordMeter
from inspan.runs.workers import find_worker, parse_worker, run_worker


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """What a pass gets from its caller that no flag can spell."""

    watch: Watcher | None = None
    wait_for_answers: Callable[[], bool] = lambda: False
    """While this is true, an open decision keeps the controller waiting and does not pause the run."""
    on_start: Callable[[], None] = lambda: None
    """Called once the controller holds the run and has accepted its options, just before the workflow."""
    worker: Worker | Fallback | None = None
    launcher: Launcher | None = None
    clock: Clock | None = None
    dry_run: list[Planned] | None = None


@asynccontextmanager
async def open_run(
    folder: str | os.PathLike[str],
    *,
    workdir: str | os.PathLike[str] | None = None,
    worker: Worker | Fallback | str | None = None,
    concurrency: int | None = None,
    budget: Budget | None = None,
    sandbox: bool | None = None,
    allow_write: Sequence[str | os.PathLike[str]] = (),
    allow_read: Sequence[str | os.PathLike[str]] = (),
    env: Sequence[str] = (),
    allow_host: Sequence[str] = (),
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
    `sandbox` to `max_time` are the flags of `inspan resume`. `watch` is called with each `Progress`.
    """
    worker = parse_worker(worker) if isinstance(worker, str) else worker
    if worker is not None:
        check_worker(worker)
    options = Options(
        workdir=None if workdir is None else Path(workdir),
        concurrency=concurrency,
        sandbox=sandbox,
        allow_write=allow_write,
        allow_read=allow_read,
        env=env,
        allow_host=allow_host,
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
    path, cwd = Path(folder).resolve(), Path.cwd()
    fresh = with_options(Settings(id=path.name, cwd=str(cwd)), options)
    taken = [name for name in OWN_ENTRIES if (path / name).exists()]
    if taken and not (path / database.FILE).exists():
        raise BadCall(
            f"{path} holds no run, and its {taken[0]} is not inspan's to use; give the run a folder of its own"
        )
    with storage_errors():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock.hold(path), closing(Ledger(path, create=True)) as ledger:
        hooks = Hooks(watch=watch, worker=worker, launcher=launcher, clock=clock)
        async with (
            _controller(ledger, load_settings(ledger) or fresh, options, hooks, cwd) as controller,
            controller.running() as run,
        ):
            yield run


async def resume(folder: Path, options: Options, hooks: Hooks) -> Any:
    """Returns the workflow's value. Raises what it raises, or `RunPaused`. A dry run returns its `Planned` list.

    The workflow's own code uses this process's directory and environment, so the caller has made those the run's.
    """
    options, notifier = anchored(options), None
    try:
        with lock.hold(folder), opened(folder, scratch=options.dry_run) as (ledger, settings):
            if settings.flow is None:
                return _leave_to_its_program(ledger, settings, options)
            variables = environment.to_store(os.environ)  # Before the workflow's file can load its own.
            flow = Flow.load(settings.flow, Path(settings.cwd))
            args = flow.decode(settings.args)
            if options.dry_run:
                planned: list[Planned] = []
                with suppress(RunPaused):
                    await _call(flow, args, ledger, options, Hooks(dry_run=planned))
                return planned
            _note_environment(ledger, variables, hooks.watch, same_env=options.same_env)
            notifier = Notifier(options.notify or settings.notify, lambda: status.full(folder), hooks.watch)
            return await _call(flow, args, ledger, options, replace(hooks, watch=notifier.watch))
    finally:
        if notifier:
            await notifier.finish()


async def cancel(folder: Path, *, take_over: bool) -> None:
    """Raises `RunBusy` if the run has a controller. A run that has finished stays as it is."""
    with lock.hold(folder), opened(folder) as (ledger, settings):
        has_finished = (ledger.get("ending") or {}).get("state") in ("done", "failed", "cancelled")
        if not has_finished or ledger.live_launches() or any(it.ticket.exists() for it in leftovers(folder)):
            async with _controller(ledger, settings, Options(take_over=take_over), Hooks(), folder) as controller:
                await controller.cancel()


async def stop_workers(folder: Path) -> bool:
    """Those on this machine, with no need of the ledger. Returns whether there were any."""
    launcher = LocalLauncher()

    async def stop(launch: LaunchFolder) -> None:
        await launcher.stop(launch)
        await launcher.adopt(launch)

    every = (*map(LaunchFolder, folder.glob("launches/*")), *leftovers(folder))
    return bool(await asyncio.gather(*(stop(it) for it in every if lock.is_taken(it.path / LOCK))))


async def _call(flow: Flow, args: dict[str, Any], ledger: Ledger, options: Options, hooks: Hooks) -> Any:
    while True:
        settings, began = load_settings(ledger), time.monotonic()
        assert settings
        async with _controller(ledger, settings, options, hooks, Path(settings.cwd)) as controller:
            try:
                async with controller.running() as run:
                    hooks.on_start()
                    value = await flow.function(run, **args)
                    if not controller.is_halted:  # What follows a pause that the workflow swallowed is no value.
                        run.report(value)
                if not controller.owes_a_pass:
                    return value
            except InspanError:
                if not controller.owes_a_pass:
                    raise
        left = options.max_time and max(options.max_time - (time.monotonic() - began), 0.001)
        options = replace(options, redo=(), redo_failed=False, recheck=False, max_time=left)
        hooks = replace(hooks, on_start=lambda: None)


@asynccontextmanager
async def _controller(
    ledger: Ledger, stored: Settings, options: Options, hooks: Hooks, cwd: Path
) -> AsyncIterator[Controller]:
    """The caller holds the run's lock. A bad call that launched nothing leaves the run's settings as they were."""
    folder, env = ledger.path.parent, os.environ
    worker = hooks.worker or (None if options.worker is None else parse_worker(options.worker))
    settings = with_options(stored, options)
    refuse_to_loosen_from_inside(stored, settings)
    if worker:
        settings = replace(settings, worker=worker.name, worker_digest=digest(worker.identity))
    local = LocalLauncher(env)
    launcher = hooks.launcher or launchers.cluster(settings) or local
    if not options.dry_run:
        await launchers.take_over(
            ledger, launcher, local, allowed=options.take_over, warn=partial(_warn, ledger, hooks.watch)
        )
    migrate_workflow_records(ledger)
    redo = _mark_for_redo(ledger, options)
    # A shipped workflow's steps are not the user's to name, and it knows which to run again.
    if options.recheck and not redo and not descriptor_of(settings.flow) and (steps := ledger.steps_with_jobs()):
        flags = shlex.join(word for step in steps[:10] for word in ("--redo", step))
        _warn(ledger, hooks.watch, f"--recheck passes over the jobs inside recorded steps, unless you add {flags}")
    ending, value = ledger.get("ending"), ledger.get("value")
    launch, revision = ledger.last_launch(), ledger.last_revision
    save_settings(ledger, settings)
    given = {choice.name: choice for choice in choices(worker)} if worker else {}

    def named(name: str) -> Worker | None:
        return given.get(name) or find_worker(name)

    shared = getattr(launcher, "shared_folders", ())
    confinement = Confinement(settings, ledger, named, worker, launcher.local, hooks.watch, shared)
    site = Site(
        id=settings.id,
        folder=folder,
        cwd=cwd,
        workdir=Path(settings.workdir or settings.cwd),
        workdir_named=settings.workdir is not None,
        env=env,
        default_worker=run_worker(worker, settings, ledger, hooks.watch),
        policy_for=confinement.policy_for,
        launcher=launcher,
        clock=hooks.clock or Clock(),
    )
    locks = NoLockQueue() if options.dry_run else StateLockQueue(folder)
    meter = RecordMeter(ledger, settings, partial(_warn, ledger, hooks.watch))
    setup = Setup(
        site=site,
        ref=ref_of(folder),
        find_worker=named,
        commands=local,
        locks=locks,
        concurrency=settings.concurrency,
        budget=settings.budget,
        meter=meter,
        wait=options.wait,
        wait_for_answers=hooks.wait_for_answers,
        redo=redo,
        recheck=options.recheck,
        max_time=options.max_time,
        dry_run=hooks.dry_run,
        watch=hooks.watch,
    )
    try:
        yield Controller(setup, ledger)
    except BadCall:
        if (refused := ledger.get("ending")) and refused != ending:
            ledger.put("ending", refused | {"bad_call": True})  # For `inspan wait`, which exits as this pass does.
        if ledger.last_launch() == launch:
            save_settings(ledger, stored)
            if ending and ledger.last_revision == revision and not (options.redo or options.redo_failed):
                ledger.put("ending", ending)
                ledger.put("value", value)
        ledger.commit()
        raise
    finally:
        locks.close()
        meter.close()


def _mark_for_redo(ledger: Ledger, options: Options) -> list[str]:
    """Returns the names that the pass must ask for, since a recorded step could hide them from it."""
    names = [storable(name) for name in options.redo]
    for name in names:
        if not ledger.knows(name):
            raise BadCall(f"the run has no job, step, decision or scope named {name!r}; `inspan status` lists its jobs")
        ledger.redo(name, scope=True)
        ledger.note("redo", name)
    for name, has_known_owners in ledger.failed_jobs() if options.redo_failed else ():
        ledger.redo(name, scope=False)
        ledger.note("redo", name)
        names += [] if has_known_owners else [name]
    return names


def _note_environment(ledger: Ledger, variables: environment.Stored, watch: Watcher | None, *, same_env: bool) -> None:
    before = ledger.get("environment")
    if before and same_env:
        if missing := sorted({*before["secrets"]} - {*variables["secrets"], *variables["values"]}):
            _warn(ledger, watch, f"the run had {', '.join(missing)}: not stored, as possible secrets, and not set here")
        variables = variables | {"secrets": sorted({*variables["secrets"], *missing})}
    elif before and (differences := environment.differences(before, variables)):
        _warn(ledger, watch, f"the environment differs from the run's last one ({differences})")
    ledger.put("environment", variables)


def _warn(ledger: Ledger, watch: Watcher | None, text: str) -> None:
    ledger.note("warning", text)
    if watch:
        with suppress(Exception):  # A fault in the display costs no work.
            watch(Progress("warning", text=text))


def _leave_to_its_program(ledger: Ledger, settings: Settings, options: Options) -> Any:
    """Only the program that opened a run can go on with it. New limits and redos wait for it."""
    refuse_to_loosen_from_inside(settings, changed := with_options(settings, options))
    _mark_for_redo(ledger, options)
    save_settings(ledger, changed)
    ledger.commit()
    as_it_is = not (options.redo or options.redo_failed or options.dry_run)
    if as_it_is and (ledger.get("ending") or {}).get("state") == "done":
        return ledger.get("value")
    message = "a program opened this run with open_run, so only that program can go on with it"
    raise RunPaused(Blocker("program", message, "run that program again"))
