"""Live launches. Each has a task of its own, which outlasts any waiter, so that every launch is waited for and counted.

A launch that an earlier controller left is *adopted* when the pass begins: it takes a slot and holds off a pause. The
job that asks for it then *claims* it. It is stopped as unwanted only when that is known: its job asks for another
revision, or the workflow ends well without it.
"""

from __future__ import annotations

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from inspan._threads import to_the_end
from inspan.core.activity import Activity
from inspan.core.jobs.admission import Admission, Slot
from inspan.core.jobs.day import Day
from inspan.core.jobs.ending import Ending, StopCause
from inspan.core.jobs.history import History
from inspan.core.jobs.verdict import Judge
from inspan.core.model.errors import SetupFailed, StorageError, storage_errors
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.text import as_footnotes
from inspan.core.model.worker import Reader, Worker, choices
from inspan.core.reporter import Reporter
from inspan.core.seams.launcher import Exit, Process
from inspan.core.seams.readable import Scribe
from inspan.core.seams.site import Site
from inspan.core.seams.stream import Follower
from inspan.core.store import outputs
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch, Sent

LINGER = 5.0
"""Seconds that a worker may live after its last word."""
TOOL_WAIT = 30.0
"""Seconds that a message waits for a running tool call."""
_CLAIM_WAIT = 1.0
"""Seconds before an unclaimed launch is read by its worker's name. Its job's own worker may know more than a name."""
_SAVING = 0.05
"""Seconds for a CLI to save the result that it has just shown. No model answers so soon."""
_POLL = 0.1
_POLLS_A_SECOND = 1000
"""Of all live launches together, so that thousands leave the loop time for its other work."""
_POLL_WHEN_TOLD = 0.01
"""From the end of a tool call, the worker is on its way to the next."""


@dataclass(eq=False)
class _Live:
    launch: Launch
    folder: LaunchFolder
    slot: Slot
    worker: Worker | None
    readable: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once `worker` is as well known as it will be."""
    stopped: StopCause | None = None
    history: History | None = None
    """Of the job, while that waits for it."""
    told_at: float | None = None
    unprepared: str | None = None
    """Why its checkout could not be set up, so that no worker was started."""
    task: asyncio.Task[None] = field(init=False)

    @property
    def unheard(self) -> list[Sent]:
        return self.history.unheard if self.history else []


@dataclass
class Supervisor:
    site: Site
    ledger: Ledger
    activity: Activity
    admission: Admission
    day: Day
    judge: Judge
    reporter: Reporter
    abandoned: list[Launch] = field(default_factory=list)
    """Adopted launches whose waiters were cancelled. If that was the workflow failing, they must not be stopped."""
    _live: dict[str, _Live] = field(default_factory=dict)
    _unclaimed: dict[str, list[Launch]] = field(default_factory=dict)
    _kept: dict[History, Slot] = field(default_factory=dict)

    def supervise(
        self, launch: Launch, folder: LaunchFolder, worker: Worker | None, slot: Slot, process: Process | None
    ) -> None:
        """Start `process`, or with None adopt what is running in `folder`."""
        live = self._live[launch.id] = _Live(launch, folder, slot, worker)
        live.task = self.activity.spawn(self._to_its_end(live, process))
        live.task.add_done_callback(lambda _: self._live.pop(launch.id))

    def adopt_all(self, find_worker: Callable[[str], Worker | None]) -> None:
        for launch in self.ledger.live_launches():
            launch.adopted = True
            self.ledger.save_launch(launch)
            folder, slot = LaunchFolder.of(self.site.folder, launch.id), self.admission.occupy(launch.worker)
            self.supervise(launch, folder, find_worker(launch.worker), slot, None)
            self._unclaimed.setdefault(launch.job, []).append(launch)

    async def claim(self, history: History) -> None:
        """Put this revision's adopted launch in `history`. One of another revision is stopped and counted first."""
        for launch in self._unclaimed.pop(history.name, ()):
            if launch.revision != history.revision:
                await self.stop(launch, "unwanted")
                self.ledger.cancel_old_candidates(history.name)
                continue
            history.launches = [*(it for it in history.launches if it.id != launch.id), launch]
            self.reporter.tell("adopted", history.name, launch.worker, attempt=launch.attempt)
            if live := self._live.get(launch.id):
                workers = choices(history.job.worker) if history.job.worker else ()
                live.worker = next((it for it in workers if it.name == launch.worker), live.worker)
                live.readable.set()

    async def wait(self, history: History) -> None:
        """Wait for the end of the last launch. A waiter that is cancelled stops it, and still waits."""
        launch = history.launches[-1]
        await self.activity.before("adoption", history.name, "its launch is taken up, and not repeated")
        if live := self._live.get(launch.id):
            try:
                live.history = history
                await asyncio.shield(live.task)
            except asyncio.CancelledError:
                live.history = None
                if launch.adopted:
                    self.abandoned.append(launch)
                else:
                    await to_the_end(asyncio.create_task(self.stop(launch)))
                raise
        self.activity.refuse_if_halted()
        if launch.ended is None:  # It never started.
            history.launches.pop()
            if live and live.unprepared and not launch.adopted:  # What stopped an adopted one may be long mended.
                raise SetupFailed(live.unprepared)
        elif launch.outcome:
            self.ledger.commit()

    def let_go(self, history: History) -> None:
        """Free the place that an interrupted launch has kept for the next."""
        if slot := self._kept.pop(history, None):
            self.admission.release(slot)

    async def stop(self, launch: Launch, cause: StopCause = "unwanted") -> None:
        """Stop it if it is live, and wait until it is counted."""
        if live := self._live.get(launch.id):
            live.readable.set()
            await self._ask_to_stop(live, cause)
            await asyncio.wait([live.task])

    async def stop_abandoned(self) -> None:
        """The workflow has gone on, so it meant to cancel them."""
        await asyncio.gather(*map(self.stop, self.abandoned))
        self.abandoned = [launch for launch in self.abandoned if launch.id in self._live]

    async def close(self, state: str) -> None:
        """Stop every launch, even one that the workflow started and forgot. A failed pass lets go of adopted ones."""
        let_go = {it for it in self._live.values() if state == "failed" and it.launch.adopted and not it.stopped}
        for live in let_go:
            live.task.cancel()
        cause: StopCause = "unwanted" if state == "done" else "cancelled"
        stops = [live.task if live in let_go else self.stop(live.launch, cause) for live in self._live.values()]
        await asyncio.gather(*stops, return_exceptions=True)

    async def _to_its_end(self, live: _Live, process: Process | None) -> None:
        launcher, launch, ending = self.site.launcher, live.launch, None
        adoption = None if process else self.activity.spawn(launcher.adopt(live.folder))
        try:
            if adoption:
                await self._until_readable(live, adoption)
            with self.activity.working(), storage_errors():
                reader = live.worker.reader(launch.fork) if live.worker else None
                running = launcher.start(live.folder, process) if process else adoption
                assert running
                exit = await (self._follow(live, running, reader) if reader and not launch.by_hand else running)
                if exit.end == "unprepared":
                    live.unprepared = exit.detail + as_footnotes(exit.warnings)
                if exit.end in ("unstarted", "unprepared"):
                    self.ledger.forget_launch(launch)
                    self.ledger.commit()  # First: a row with no folder would be taken for a lost launch.
                    self.day.meter.strike(launch.id)
                    shutil.rmtree(live.folder.path, ignore_errors=True)
                elif ending := await self._ending_of(live, exit, reader):
                    await self.judge.conclude(launch, live.folder, ending)
        except StorageError as error:
            self.activity.halt_for(error)
        finally:
            if adoption:
                adoption.cancel()  # If the launch is still running, it is left for a later pass.
            if live.history and live.unheard and not launch.by_hand:
                self._kept[live.history] = self.admission.occupy(launch.worker)
            self.admission.release(live.slot)
            if ending and launch.ended is not None:
                self.admission.count(launch, ending.report.resets_at, ending.exit.fix or ending.report.fix)
                self.day.count(launch, launch.usage)

    async def _ending_of(self, live: _Live, exit: Exit, reader: Reader | None) -> Ending | None:
        launch = live.launch
        if reader is None:
            return Ending.of_unknown_worker(launch, exit, live.stopped)
        if launch.by_hand:
            await self.activity.on_disk(outputs.take_own, live.folder)
            if launch.fork and (recall := getattr(live.worker, "recall", None)):
                reader = await self.activity.on_disk(recall, launch.fork, launch.started, self.site.env)
            return Ending.of_person(launch, exit, reader)
        # A stop that no one here asked for was an earlier controller's, and for the same reason.
        told = launch.adopted and live.unheard
        return Ending.of_worker(launch, live.folder, exit, reader, live.stopped or ("told" if told else None))

    async def _until_readable(self, live: _Live, running: asyncio.Task[Exit]) -> None:
        readable = self.activity.spawn(live.readable.wait())
        try:
            with self.activity.working():
                await asyncio.wait([readable], timeout=_CLAIM_WAIT)
                if not (readable.done() or running.done()):
                    self.reporter.tell("note", live.launch.job, "still at work, though nothing has asked for it yet")
                if live.worker:
                    return
                await asyncio.wait([readable, running], return_when=asyncio.FIRST_COMPLETED)
            if not live.readable.is_set():  # It has ended, and only its job's worker can read it.
                self.admission.release(live.slot)
                await readable
        finally:
            readable.cancel()

    async def _follow(self, live: _Live, process: Awaitable[Exit], reader: Reader) -> Exit:
        running = asyncio.ensure_future(process)
        follower, loop, deadline = Follower(live.folder, reader), asyncio.get_running_loop(), None
        scribe = Scribe(live.folder)
        while True:
            pause = max(_POLL, len(self._live) / _POLLS_A_SECOND) if live.told_at is None else _POLL_WHEN_TOLD
            ended = bool((await asyncio.wait([running], timeout=pause))[0])
            goes_on = False
            unheard = live.unheard  # First, so that the stream shows any tool that began before a message came.
            for events in follower.read(ended=ended):
                scribe.add(events)
                if reader.usage != live.slot.usage:
                    live.slot.usage = reader.usage
                    self.day.count(live.launch, reader.usage)
                for event in events:
                    goes_on = event.kind in ("tool_call", "tool_result") or (goes_on and event.kind != "message")
                    if event.kind == "tool_call":  # It has worked, even if its CLI never gets to report a token.
                        live.launch.usage = replace(live.launch.usage, launches=1)
                    self.reporter.tell("event", live.launch.job, event=event, usage=reader.usage)
                await asyncio.sleep(0)
            if ended:
                if reader.streams:
                    scribe.finish()
                return running.result()
            # `done` can be taken back, as when a CLI goes on after compacting its context.
            deadline = (deadline or loop.time() + LINGER) if reader.done else None
            if deadline and loop.time() > deadline:
                await self._ask_to_stop(live, "lingered")
            elif goes_on and not reader.done and (limit := self._spent_limit(live.launch)):
                # A tool call means another model request. A worker that is only finishing its answer is left to.
                await self._ask_to_stop(live, limit)
            elif not (reader.done or live.stopped) and _is_time_to_tell(live, unheard, follower, loop.time()):
                await asyncio.wait([running], timeout=_SAVING)
                await self._ask_to_stop(live, "told")

    def _spent_limit(self, launch: Launch) -> StopCause | None:
        return "budget" if self.admission.is_overspent() else "day" if self.day.is_spent(launch) else None

    async def _ask_to_stop(self, live: _Live, cause: StopCause) -> None:
        if live.stopped is None:
            live.stopped = cause
            await self.site.launcher.stop(live.folder)


def _is_time_to_tell(live: _Live, unheard: list[Sent], follower: Follower, now: float) -> bool:
    """A message waits for the tool call that was running when it came, and not for the next."""
    if not unheard:
        live.told_at = None
        return False
    if live.told_at is None:
        live.told_at, follower.has_rested = now, not follower.is_in_a_tool
    return follower.has_rested or now - live.told_at > TOOL_WAIT or any(it.now for it in unheard)
