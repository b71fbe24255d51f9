"""One pass over a workflow: takes up what an earlier controller left, watches for a standstill, records the ending."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from typing import Any

from inspan.core.calls.shell import end_leftovers
from inspan.core.engine import Engine, Setup, storage_errors, to_the_end
from inspan.core.flights import Flights
from inspan.core.jobs.identity import Pins
from inspan.core.model.errors import Blocker, Fail, InspanError, JobFailed, RunPaused, StorageError
from inspan.core.motion import TICK
from inspan.core.run import Run
from inspan.core.store.ledger import Ledger

_PAUSED_STATES = {"budget": "exhausted", "cancelled": "cancelled"}


@asynccontextmanager
async def control(setup: Setup, ledger: Ledger) -> AsyncIterator[Run]:
    """The caller holds the run's lock. Raises `RunPaused` if the block had to be left unfinished."""
    body = asyncio.current_task()
    assert body
    if (ledger.get("ending") or {}).get("state") == "done":
        ledger.put("value", None)  # What the last pass returned is no report of this one.
    for key in ("ending", "stalled", "cancel"):
        ledger.put(key, None)
    ledger.commit()
    engine = Engine(setup, ledger)
    with storage_errors():
        await end_leftovers(engine)
    flights = Flights(engine)
    helpers = [_guarded(engine, _listen(engine)), _guarded(engine, _pause_at_standstill(engine))]
    error: BaseException | None = None
    try:
        yield Run(engine, flights, Pins(engine))
    except BaseException as raised:
        error = raised
    engine.detach()
    paused, error = engine.halted, error or engine.check_bug
    if paused:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)  # Takes our own cancellation, if the block ended before it arrived.
        body.uncancel()
    state, blocker = _ending(engine, error)
    engine.halted = paused or blocker or Blocker("done", "the run has ended", engine.resume)
    await to_the_end(asyncio.create_task(_wind_down(engine, flights, helpers)))
    try:
        _record_ending(engine, state, blocker)
    except StorageError as unrecorded:
        paused = paused if paused and paused.kind == "storage" else engine.storage_blocker(unrecorded)
    if paused:
        raise RunPaused(paused) from None
    if error:
        raise error


async def _listen(engine: Engine) -> None:
    """Answers and cancellations reach a live controller through the ledger."""
    loop, max_time = asyncio.get_running_loop(), engine.setup.max_time
    started, seen = loop.time(), None
    while True:
        if (writes := engine.ledger.outside_writes()) != seen:
            seen = writes
            engine.outside_write.set()
            engine.outside_write = asyncio.Event()
            if engine.ledger.get("cancel"):
                engine.halt(_cancelled(engine))
        if max_time is not None and loop.time() - started >= max_time:
            stalled = engine.ledger.get("stalled")
            out_of_time = Blocker("time", f"stopped after {max_time:g} seconds, its time limit", engine.resume)
            engine.halt(Blocker(**stalled) if stalled else out_of_time)
        await asyncio.sleep(TICK * 2)


async def _pause_at_standstill(engine: Engine) -> None:
    ledger, motion = engine.ledger, engine.motion
    while True:
        blocker = await motion.standstill()
        if not motion.is_patient:
            engine.halt(blocker)
            return
        changes = motion.changes
        ledger.put("stalled", asdict(blocker))
        ledger.commit()
        while motion.changes == changes and motion.is_patient:
            await asyncio.sleep(TICK)
        ledger.put("stalled", None)
        ledger.commit()


def _guarded(engine: Engine, helper: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    def on_done(task: asyncio.Task[None]) -> None:
        if not task.cancelled() and isinstance(error := task.exception(), Exception):
            engine.halt(engine.storage_blocker(error))

    task = asyncio.create_task(helper)
    task.add_done_callback(on_done)
    return task


async def _wind_down(engine: Engine, flights: Flights, helpers: list[asyncio.Task[None]]) -> None:
    """No run ends with a live launch, even one that the workflow started and forgot."""
    tasks = [*helpers, *engine.callers]
    for task in tasks:
        task.cancel()
    await flights.close()
    while engine.callers:
        await asyncio.sleep(0.001)
    await engine.setup.launcher.close()
    await engine.setup.commands.close()
    engine.detach()


def _ending(engine: Engine, error: BaseException | None) -> tuple[str, Blocker | None]:
    if engine.halted:
        return _PAUSED_STATES.get(engine.halted.kind, "waiting"), engine.halted
    if error is None:
        return "done", None
    if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
        return "cancelled", _cancelled(engine)
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, JobFailed):
        return "failed", Blocker("job", str(error), engine.command("resume", "--redo", error.name))
    message = str(error) if isinstance(error, InspanError) else f"{type(error).__name__}: {error}"
    return "failed", Blocker("error", message, (isinstance(error, Fail) and error.next) or engine.resume)


def _cancelled(engine: Engine) -> Blocker:
    return Blocker("cancelled", "the run was cancelled", engine.resume)


def _record_ending(engine: Engine, state: str, blocker: Blocker | None) -> None:
    ledger = engine.ledger
    ledger.put("ending", {"state": state, "blocker": blocker and asdict(blocker), "time": engine.setup.clock.now()})
    ledger.put("stalled", None)
    if state == "done":
        ledger.cancel_candidates(but=engine.undecided)
    for decision in ledger.open_decisions():
        if state in ("done", "cancelled") or (decision.name not in engine.names and state != "failed"):
            ledger.close_decision(decision.name)
    ledger.commit()
