"""Starting a job's next launch: wait for a worker and a slot, prepare, write the folder, record, then start."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from inspan.core.assignment import Assignment
from inspan.core.engine import storage_errors
from inspan.core.flights import Flight, Flights
from inspan.core.gate import Slot
from inspan.core.jobs import briefing
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import session_before
from inspan.core.model.outcomes import Effect
from inspan.core.model.values import schema_of
from inspan.core.model.worker import Brief, Invocation, Native, Worker
from inspan.core.store.records import Launch

FIRST_RETRY_DELAY = 0.25
LONGEST_RETRY_DELAY = 30.0

_preparing: ContextVar[str | None] = ContextVar("inspan_preparing", default=None)


async def dispatch(work: Assignment, flights: Flights) -> Flight:
    engine, workers = work.engine, work.workers
    if preparing := _preparing.get():
        raise BadCall(f"the prepare of job {preparing!r} runs a job, but holds a slot; run {work.name!r} before it")
    if refusal := work.worker.refusal(work.job, engine.gate.budget):
        raise BadCall(f"job {work.name!r} cannot run on {work.worker.name}: {refusal}")
    for worker in workers:
        if engine.gate.budget.cost is not None and (price := _stated_price(worker)):
            engine.gate.expect(worker.name, price)
    engine.tell("queued", work.name)
    if work.last and work.last.effect is Effect.SPENDS_RETRY:
        delay = min(FIRST_RETRY_DELAY * 2 ** min(work.faults - 1, 10), LONGEST_RETRY_DELAY)
        with engine.motion.launching:
            await engine.setup.clock.sleep(delay)
    await flights.swept()
    worker, slot = await _admitted(work, workers)
    try:
        if work.job.prepare:
            await _prepare(work, work.job.prepare)
        if work.workdir.is_dir() or not engine.setup.launcher.local:
            return await _start(work, worker, slot, flights)
    except BaseException:
        engine.gate.leave(slot)
        raise
    engine.gate.leave(slot)
    remedy = f"mkdir -p {shlex.quote(str(work.workdir))} && {engine.resume}"
    return await engine.motion.suspend(Blocker("workdir", f"the work directory {work.workdir} is gone", remedy))


async def _prepare(work: Assignment, prepare: Callable[[], object]) -> None:
    token = _preparing.set(work.name)
    try:
        await work.engine.user_code(prepare)
    finally:
        _preparing.reset(token)


async def _admitted(work: Assignment, workers: tuple[Worker, ...]) -> tuple[Worker, Slot]:
    holds, gate = work.engine.holds, work.engine.gate
    while True:
        worker = await holds.pick(workers)
        slot = await gate.enter(worker.name)
        # Another job may have found this worker blocked while this one queued.
        if holds.first_free(workers) is worker:
            return worker, slot
        gate.leave(slot)


async def _start(work: Assignment, worker: Worker, slot: Slot, flights: Flights) -> Flight:
    engine, setup, job = work.engine, work.engine.setup, work.job
    rejections, fork = work.rejections, _session_to_fork(work, worker)
    rejected = rejections[-1] if rejections else None
    folder = LaunchFolder.of(setup.folder, os.urandom(8).hex())
    prompt = briefing.full_prompt(job, folder, rejected, forked=fork is not None)
    schema = None if job.returns is None else schema_of(job.returns)
    brief = Brief(job, prompt, folder, work.workdir, schema, fork, engine.gate.cost_left())
    invocation = worker.invoke(brief)
    await _write_folder(work, brief, invocation, rejected)

    attempt, now = len(rejections) + 1, setup.clock.now()
    launch = Launch(folder.id, work.revision, work.name, worker.name, attempt, engine.place, now, fork, job.max_turns)
    launch.usage = Usage(cost=_stated_price(worker))  # For a later controller that has only the worker's name.
    work.mark_failed(None)
    work.launches.append(launch)
    engine.ledger.add_launch(launch)
    engine.ledger.commit()

    engine.tell("launched", work.name, worker.name, attempt=attempt)
    named = setup.launcher.local or setup.workdir_named or job.workdir
    process = briefing.process_for(brief, invocation, launch, work.workdir if named else None)
    return flights.start(launch, worker, slot, process)


def _stated_price(worker: Worker) -> float | None:
    return worker.reader(None).usage.cost or None


def _session_to_fork(work: Assignment, worker: Worker) -> Native | None:
    session = session_before(work.job)
    # After a fault the history goes as text: the session itself may be what broke.
    if not session or work.faults or not work.engine.setup.launcher.local:
        return None
    return session["native"] if worker.can_fork(session, work.workdir) else None


async def _write_folder(work: Assignment, brief: Brief, invocation: Invocation, rejected: Launch | None) -> None:
    inputs = {**work.inputs, **briefing.previous_files(work.engine.setup.folder, rejected)}
    try:
        if any(isinstance(content, Path) for content in inputs.values()):
            await work.engine.on_disk(briefing.write_folder, brief, invocation, inputs)
        else:
            with storage_errors():
                briefing.write_folder(brief, invocation, inputs)
    except BaseException:
        shutil.rmtree(brief.folder.path, ignore_errors=True)
        raise
