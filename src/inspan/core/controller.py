"""One pass over a workflow: puts its parts together, watches it, and ends it.

However a pass ends, the workflow's task ends first: it returns, raises, or is cancelled by `Activity.halt`. Then the
calls still open are cancelled, the launches are stopped and counted, and the ending is recorded. Only a pass that
*fails* leaves anything running: the launches that it adopted, since a typo should not cost them.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass

from inspan._threads import to_the_end
from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.calls.decisions import Decisions
from inspan.core.calls.groups import Groups
from inspan.core.calls.handover import Handover
from inspan.core.calls.locks import Locks
from inspan.core.calls.shell import Commands
from inspan.core.calls.steps import Steps
from inspan.core.jobs.admission import Admission
from inspan.core.jobs.day import Day
from inspan.core.jobs.dispatch import Dispatcher
from inspan.core.jobs.holds import Holds
from inspan.core.jobs.identity import Identity
from inspan.core.jobs.loop import Jobs
from inspan.core.jobs.supervisor import Supervisor
from inspan.core.jobs.verdict import Judge
from inspan.core.mailbox import Mailbox
from inspan.core.model.budget import Budget
from inspan.core.model.errors import Blocker, Fail, InspanError, RunPaused, StorageError
from inspan.core.model.progress import Planned, Watcher
from inspan.core.model.result import JobFailed
from inspan.core.model.worker import Worker
from inspan.core.reporter import Reporter
from inspan.core.run import Parts, Run
from inspan.core.seams.launcher import Launcher
from inspan.core.seams.locks import LockQueue
from inspan.core.seams.meter import Meter
from inspan.core.seams.site import Site
from inspan.core.store.ledger import Ledger

_TICK = 0.05
_PAUSED_STATES = {"budget": "exhausted", "cancelled": "cancelled"}
_ENDS_FOR_GOOD = ("budget", "cancelled", "time", "storage")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the layer above decides for one pass."""

    site: Site
    ref: str
    """What to call the run on a command line: its id or its folder."""
    find_worker: Callable[[str], Worker | None]
    """The worker of that name, to read a launch that no job asks for."""
    commands: Launcher
    """A local launcher, for `run.exec` and `shell`."""
    locks: LockQueue
    concurrency: int
    budget: Budget
    meter: Meter
    wait: bool
    """Whether to sleep through usage limits, outages and the rest of a day whose limit is spent."""
    wait_for_answers: Callable[[], bool]
    """Whether someone is asking for decisions in place, so that the run need not pause for one."""
    redo: Sequence[str]
    recheck: bool
    max_time: float | None
    dry_run: list[Planned] | None
    """Given a list, the pass does nothing new, and puts there what it would do."""
    watch: Watcher | None


class Controller:
    """The caller holds the run's lock, and calls one of `running` and `cancel`."""

    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        if (ledger.get("ending") or {}).get("state") == "done":
            ledger.put("value", None)  # What the last pass returned is no report of this one.
        for key in ("ending", "stalled", "cancel"):
            ledger.put(key, None)
        site = setup.site
        self._setup, self._ledger = setup, ledger
        self._reporter = reporter = Reporter(setup.ref, ledger, setup.watch)
        self._mailbox = mailbox = Mailbox(ledger, reporter)
        ledger.commit()
        self._activity = activity = Activity(reporter.resume, setup.dry_run)
        self._callbacks = callbacks = Callbacks(activity, ledger, site.folder)
        self._locks = locks = Locks(setup.locks, activity, reporter)
        self._commands = commands = Commands(setup.commands, site, activity, locks.tie, reporter)
        self._decisions = decisions = Decisions(site, ledger, activity, reporter, self._waits_for_answers)
        asks = Handover(decisions, activity, callbacks, mailbox).wants_a_verdict
        self._judge = judge = Judge(site.folder, ledger, activity, callbacks, reporter, self._caps_cost, asks)
        holds = Holds(site.clock, activity, reporter, wait=setup.wait)
        admission = Admission(setup.concurrency, setup.budget, ledger, holds, activity, reporter.resume)
        day = Day(setup.meter, site.clock, activity, reporter, wait=setup.wait)
        self._supervisor = supervisor = Supervisor(site, ledger, activity, admission, day, judge, reporter)
        dispatcher = Dispatcher(
            site, ledger, activity, admission, day, supervisor, callbacks, mailbox, reporter, locks.tie
        )
        identity = Identity(site, ledger, activity, reporter)
        jobs = Jobs(identity, dispatcher, supervisor, judge, activity, mailbox, recheck=setup.recheck)
        groups = Groups(jobs, judge, supervisor, ledger, activity, callbacks, recheck=setup.recheck)
        steps = Steps(ledger, activity, callbacks, reporter)
        self._parts = Parts(
            site, ledger, activity, callbacks, reporter, admission, supervisor, jobs, groups, steps, decisions, locks,
            commands, mailbox,
        )  # fmt: skip
        self._cancelled = Blocker("cancelled", "the run was cancelled", reporter.resume)

    @property
    def is_halted(self) -> bool:
        return self._activity.halted is not None

    @property
    def owes_a_pass(self) -> bool:
        """Whether it has ended by itself, with a message that came too late for its job or scope."""
        halted = self._activity.halted
        return self._mailbox.has_unread and bool(halted and halted.kind not in _ENDS_FOR_GOOD)

    def _caps_cost(self) -> bool:
        return self._setup.budget.cost is not None or self._setup.meter.has_limited

    def _waits_for_answers(self) -> bool:
        """An open question does not keep a message waiting that only the next pass can deliver."""
        return self._setup.wait_for_answers() and not self._mailbox.has_unread

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Run]:
        """Raises `RunPaused` if the block had to be left unfinished."""
        activity, body, error = self._activity, self._activity.body, None
        assert body
        await self._take_up()
        watching = activity.spawn(self._watch())
        try:
            yield Run(self._parts)
            await self._require_complete()
        except BaseException as raised:
            error = raised
        activity.body = None
        watching.cancel()
        paused, error = activity.halted, error or self._callbacks.check_bug
        if paused:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0)  # Takes our own cancellation, if the block ended before it arrived.
            body.uncancel()
        state, blocker = (_PAUSED_STATES.get(paused.kind, "waiting"), paused) if paused else self._ending_for(error)
        try:
            await to_the_end(asyncio.create_task(self._end(state, blocker)))
        except StorageError as unrecorded:
            if not (paused and paused.kind == "storage"):
                paused = Blocker("storage", str(unrecorded), self._reporter.resume)
            raise RunPaused(paused) from None
        if paused:
            raise RunPaused(paused) from None
        if error:
            raise error

    async def cancel(self) -> None:
        """Stop what an earlier controller left, and count it. No workflow runs."""
        self._activity.body = None
        await self._take_up()
        await to_the_end(asyncio.create_task(self._end("cancelled", self._cancelled)))

    async def _take_up(self) -> None:
        if self._setup.dry_run is None:
            await self._commands.end_leftovers()
            self._supervisor.adopt_all(self._setup.find_worker)

    async def _watch(self) -> None:
        """Commits what can afford to wait, hears of answers and cancellations through the ledger, and pauses."""
        activity, ledger, max_time = self._activity, self._ledger, self._setup.max_time
        started, seen, stalled = time.monotonic(), None, None
        try:
            while not activity.halted:
                self._locks.look()
                if (writes := ledger.outside_writes()) != seen:
                    seen = writes
                    self._decisions.look()
                    self._mailbox.look()
                    if ledger.get("cancel"):
                        activity.halt(self._cancelled)
                if max_time is not None and time.monotonic() - started >= max_time:
                    message = f"stopped after {max_time:g} seconds, its time limit"
                    activity.halt(stalled or Blocker("time", message, self._reporter.resume))
                stuck = await activity.stuck()
                if stuck and not activity.is_patient and ledger.outside_writes() == seen:  # No answer came meanwhile.
                    activity.halt(stuck)
                elif stuck != stalled:
                    ledger.put("stalled", stuck and asdict(stuck))
                stalled = stuck
                ledger.commit()
                await asyncio.sleep(_TICK)
        except StorageError as error:
            activity.halt_for(error)

    async def _require_complete(self) -> None:
        """A workflow that returns is `done` only if it did what it, and the person who resumed it, asked for."""
        await self._callbacks.require_all_awaited()
        for it in self._setup.redo:
            if not any(f"{name}/".startswith(f"{it}/") for name in self._callbacks.names):
                raise Fail(f"the workflow never asked for {it!r}; if a step holds it, name that step with --redo too")

    def _ending_for(self, error: BaseException | None) -> tuple[str, Blocker | None]:
        if error is None:
            return "done", None
        if isinstance(error, asyncio.CancelledError | KeyboardInterrupt):
            return "cancelled", self._cancelled
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, JobFailed):
            return "failed", Blocker("job", str(error), self._reporter.redo(error.name))
        message = str(error) if isinstance(error, InspanError) else f"{type(error).__name__}: {error}"
        return "failed", Blocker("error", message, (isinstance(error, Fail) and error.next) or self._reporter.resume)

    async def _end(self, state: str, blocker: Blocker | None) -> None:
        activity, ledger, site = self._activity, self._ledger, self._setup.site
        activity.halt(blocker or Blocker("done", "the run has ended", self._reporter.resume))
        for task in activity.callers:
            task.cancel()
        await self._supervisor.close(state)
        while activity.callers:
            await asyncio.sleep(0.001)
        self._callbacks.leave_threads()
        await site.launcher.close()
        await self._setup.commands.close()

        ledger.put("ending", {"state": state, "blocker": blocker and asdict(blocker), "time": site.clock.now()})
        ledger.put("stalled", None)
        if state == "done":
            ledger.cancel_candidates(but=self._judge.undecided)
            if not self.owes_a_pass:
                self._mailbox.warn_of_undelivered()
        ledger.drop_unasked(self._callbacks.names, self._callbacks.finished, done=state == "done")
        for decision in ledger.open_decisions():
            if state in ("done", "cancelled") or (decision.name not in self._callbacks.names and state != "failed"):
                ledger.close_decision(decision.name)
        ledger.commit()
