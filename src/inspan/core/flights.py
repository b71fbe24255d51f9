"""Live launches: each is watched from its start or adoption until it has ended and is counted."""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Awaitable, Sequence
from dataclasses import replace

from inspan.core.engine import Engine, storage_errors, to_the_end
from inspan.core.gate import Slot
from inspan.core.landing import StopCause, classify, is_long, message_of
from inspan.core.model.budget import Usage
from inspan.core.model.errors import Reject, StorageError
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Effect, Outcome
from inspan.core.model.text import storable
from inspan.core.model.worker import Reader, Report, Worker
from inspan.core.seams.launcher import Exit, Process
from inspan.core.seams.stream import Follower
from inspan.core.store import outputs
from inspan.core.store.records import Launch

LINGER = 5.0
"""Seconds that a worker may live after its last word."""
_POLL = 0.1


class Flight:
    """Runs as a task of its own that nothing cancels, so that every launch is waited for and counted."""

    def __init__(self, engine: Engine, launch: Launch, worker: Worker | None, slot: Slot, process: Process | None):
        self.launch = launch
        self._worker = worker
        self._engine = engine
        self._slot = slot
        self._folder = LaunchFolder.of(engine.setup.folder, launch.id)
        self._stopped: StopCause | None = None
        self._handed_over = asyncio.Event()
        self.task = asyncio.create_task(self._fly(process))

    def hand_over(self, workers: Sequence[Worker] = ()) -> None:
        """Let an adopted launch be read: by its job's own worker if given, which knows more than a stored name does."""
        self._worker = next((worker for worker in workers if worker.name == self.launch.worker), self._worker)
        self._handed_over.set()

    async def landed(self) -> None:
        """Wait for the end. A waiter that is cancelled stops the launch, and still waits."""
        try:
            await asyncio.shield(self.task)
        except asyncio.CancelledError:
            await to_the_end(asyncio.create_task(self.cancel()))
            raise

    async def cancel(self) -> None:
        self.hand_over()
        if not self.task.done():
            await self._stop("cancelled")
        await asyncio.wait([self.task])

    async def _stop(self, cause: StopCause) -> None:
        if self._stopped is None:
            self._stopped = cause
            await self._engine.setup.launcher.stop(self._folder)

    async def _fly(self, process: Process | None) -> None:
        engine, launch, launcher = self._engine, self.launch, self._engine.setup.launcher
        try:
            with engine.motion.launching, storage_errors():
                running: Awaitable[Exit]
                if process:
                    running = launcher.start(self._folder, process)
                else:
                    running = asyncio.create_task(launcher.adopt(self._folder))
                    await self._handed_over.wait()
                reader = self._worker.reader(launch.fork) if self._worker else None
                watched = self._watch(asyncio.ensure_future(running), reader) if reader and reader.streams else running
                exit = await watched
                if exit.end == "unstarted":
                    engine.ledger.forget_launch(launch)
                    engine.ledger.commit()  # First: a row with no folder would be taken for a lost launch.
                    shutil.rmtree(self._folder.path, ignore_errors=True)
                else:
                    await self._land(exit, reader)
                    engine.ledger.save_launch(launch)
                    engine.commit_soon()
        except StorageError as error:
            engine.halt(engine.storage_blocker(error))
        finally:
            typical = launch.usage.input_tokens > 0 or (launch.ended is not None and launch.outcome is None)
            engine.gate.leave(self._slot, None if launch.ended is None else launch.usage, typical=typical)

    async def _watch(self, running: asyncio.Future[Exit], reader: Reader) -> Exit:
        engine, loop = self._engine, asyncio.get_running_loop()
        follower = Follower(self._folder, reader)
        deadline = None
        while True:
            ended = bool((await asyncio.wait([running], timeout=_POLL))[0])
            goes_on = False
            for events in follower.read(ended=ended):
                self._slot.usage = reader.usage
                for event in events:
                    goes_on = event.kind in ("tool_call", "tool_result") or (goes_on and event.kind != "message")
                    engine.tell("event", self.launch.job, event=event, usage=reader.usage)
                await asyncio.sleep(0)
            if ended:
                return running.result()
            # `done` can be taken back, as when a CLI goes on after compacting its context.
            deadline = (deadline or loop.time() + LINGER) if reader.done else None
            if deadline and loop.time() > deadline:
                await self._stop("lingered")
            elif goes_on and not reader.done and engine.gate.is_overspent():
                # A tool call means another model request. A worker that is only finishing its answer is left to.
                await self._stop("budget")

    async def _land(self, exit: Exit, reader: Reader | None) -> None:
        engine, launch, folder = self._engine, self.launch, self._folder
        report = reader.report(exit.code) if reader else Report("crashed")
        # A stop that an earlier controller asked for is a cancellation too.
        stopped = self._stopped or ("cancelled" if launch.adopted else None)
        launch.message, launch.denied = message_of(folder, report), list(dict.fromkeys(report.denied))
        if reader is None:
            launch.settle(Outcome.CANCELLED, f"no job asked for it, and {launch.worker} cannot be made from its name")
        elif verdict := classify(folder, exit, report, stopped, quote_stderr="stderr" not in reader.streams):
            by_budget = stopped == "budget" or (report.cap == "cost" and engine.gate.budget.cost is not None)
            launch.settle(*verdict, final=False if verdict[0] is Outcome.CAPPED and by_budget else None)
        else:
            launch.native = report.native
            await self._seal(report)
        launch.ended = exit.time
        launch.usage = _counted(launch, reader.usage if reader else Usage())
        if launch.outcome:
            tell_settled(engine, launch)
        if launch.effect is Effect.HOLDS_WORKER:
            # What blocked an adopted launch may be long mended, unless it says until when.
            news = not launch.adopted or report.resets_at is not None
            if news and (blocker := engine.holds.hold(launch, report.resets_at, exit.fix or report.fix)):
                engine.tell("waiting", text=blocker.message)
        elif launch.outcome is not Outcome.CANCELLED:
            engine.holds.release(launch)

    async def _seal(self, report: Report) -> None:
        launch, folder, message = self.launch, self._folder, None
        if is_long(folder, report):
            message = "stdout" if report.text is None else "message"
            if report.text is not None:
                (folder.path / message).write_bytes(storable(report.text).encode())
        elif outputs.is_empty(folder):
            return
        try:
            launch.sealed = await self._engine.on_disk(outputs.seal, folder, message)
            launch.message = None if message else launch.message
        except Reject as refusal:
            launch.settle(Outcome.REJECTED, str(refusal.reason))


class Flights:
    """All live launches, with those that an earlier controller left."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._live: set[Flight] = set()
        self._unclaimed: dict[str, list[Flight]] = {}
        for launch in engine.ledger.live_launches():
            launch.adopted = True
            engine.ledger.save_launch(launch)
            engine.commit_soon()
            flight = self._add(launch, engine.setup.find_worker(launch.worker), engine.gate.occupy(launch.worker), None)
            self._unclaimed.setdefault(launch.job, []).append(flight)
        self._clear = asyncio.Event()
        self._sweep = asyncio.create_task(self._stop_unclaimed()) if self._unclaimed else None

    def start(self, launch: Launch, worker: Worker, slot: Slot, process: Process) -> Flight:
        return self._add(launch, worker, slot, process)

    async def claim(self, name: str, revision: int) -> Flight | None:
        """The adopted launch of that revision. One of another revision is stopped and counted first."""
        wanted = None
        for flight in self._unclaimed.pop(name, ()):
            if flight.launch.revision == revision:
                wanted = flight
            else:
                await flight.cancel()
                self._engine.ledger.cancel_old_candidates(name)
        if not self._unclaimed:
            self._clear.set()
        return wanted

    async def swept(self) -> None:
        """Wait until no launch of a removed job can be running beside a new one."""
        if self._sweep:
            await self._clear.wait()

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        await asyncio.gather(*(flight.cancel() for flight in self._live))

    def _add(self, launch: Launch, worker: Worker | None, slot: Slot, process: Process | None) -> Flight:
        flight = Flight(self._engine, launch, worker, slot, process)
        self._live.add(flight)
        flight.task.add_done_callback(lambda _: self._live.remove(flight))
        return flight

    async def _stop_unclaimed(self) -> None:
        # Replay needs no launch, so it reaches every job that was running before it comes to rest. If that is in
        # doubt, as behind a decision or the workflow's own semaphore, they run on: better that than paying twice.
        motion = self._engine.motion
        surely_removed = await motion.rest() and all(blocker.kind == "cancelled" for blocker in motion.blockers)
        unclaimed = [flight for flights in self._unclaimed.values() for flight in flights]
        for flight in unclaimed:
            flight.hand_over()
        if surely_removed:
            await asyncio.gather(*(flight.cancel() for flight in unclaimed))
        self._clear.set()


def tell_settled(engine: Engine, launch: Launch) -> None:
    denied = f" (denied: {', '.join(launch.denied)})" if launch.denied else ""
    details = {"attempt": launch.attempt, "outcome": launch.outcome, "usage": launch.usage}
    engine.tell("settled", launch.job, (launch.reason + denied).strip(), **details)


def _counted(launch: Launch, reported: Usage) -> Usage:
    """A launch that was turned away before any work spends nothing. One that reports no cost has its stated price."""
    if launch.effect is Effect.HOLDS_WORKER and not reported.tokens:
        return Usage()
    cost = launch.usage.cost if reported.cost is None else reported.cost
    return replace(reported, launches=1, cost=cost, unpriced=int(cost is None))
