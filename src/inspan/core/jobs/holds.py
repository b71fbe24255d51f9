"""Workers that cannot work just now. One launch finds out, and every job of the run then knows."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from inspan.core.activity import Activity
from inspan.core.model.errors import Blocker
from inspan.core.model.outcomes import Effect, Outcome
from inspan.core.model.worker import Worker
from inspan.core.reporter import Reporter
from inspan.core.seams.clock import Clock
from inspan.core.store.records import Launch

FIRST_BACK_OFF = 2.0
LONGEST_BACK_OFF = 300.0
PATIENCE = 3600.0
"""Seconds of unbroken outage after which the run pauses."""


@dataclass(frozen=True)
class _Hold:
    blocker: Blocker
    made: float
    failing_since: float
    back_off: float


@dataclass
class Holds:
    """Holds last for one controller: a resume tries every worker afresh, since a person may have logged in."""

    clock: Clock
    activity: Activity
    reporter: Reporter
    wait: bool
    _holds: dict[str, _Hold] = field(default_factory=dict)

    def first_free(self, workers: Sequence[Worker]) -> Worker | None:
        return next((worker for worker in workers if not self._is_held(worker.name)), None)

    async def pick(self, workers: Sequence[Worker]) -> Worker:
        while (worker := self.first_free(workers)) is None:
            blockers = [self._holds[worker.name].blocker for worker in workers]
            soonest = min(blockers, key=lambda blocker: (blocker.until is None, blocker.until))
            if soonest.until is None:
                await self.activity.suspend(soonest)
            with self.activity.blocked(soonest, patient=lambda: self.wait):
                await self.clock.sleep_until(soonest.until)
        return worker

    def learn_from(self, launch: Launch, resets_at: float | None, fix: str | None) -> None:
        if launch.effect is Effect.HOLDS_WORKER:
            # What blocked an adopted launch may be long mended, unless it says until when.
            if not launch.adopted or resets_at is not None:
                self._hold(launch, resets_at, fix)
        # One that got through ends its worker's run of failures, unless it began before the last of them.
        elif (
            launch.effect is not Effect.NONE
            and (hold := self._holds.get(launch.worker))
            and launch.started >= hold.made
        ):
            del self._holds[launch.worker]

    def _hold(self, launch: Launch, resets_at: float | None, fix: str | None) -> None:
        now = self.clock.now()
        last = self._holds.get(launch.worker)
        if last and launch.started < last.made and launch.outcome is Outcome.OUTAGE:
            return  # It only met a trouble that was already known.
        if last and _breaks_the_run_of_failures(launch, last, now):
            last = None
        since = last.failing_since if last else now
        back_off = min(last.back_off * 2, LONGEST_BACK_OFF) if last else FIRST_BACK_OFF
        message = f"{launch.worker}: {launch.reason}"
        until = None
        if resets_at is not None and resets_at > now:
            until = since = resets_at
            message += f" (resets at {time.strftime('%Y-%m-%d %H:%M:%S %Z', time.localtime(until))})"
        elif launch.outcome is Outcome.OUTAGE or resets_at is not None:
            until = now + back_off if now - since < PATIENCE else None
            message += "" if until else " (still failing after an hour)"
        remedy = f"{fix} && {self.reporter.resume}" if fix else self.reporter.resume
        blocker = Blocker(str(launch.outcome), message, remedy, until)
        self._holds[launch.worker] = _Hold(blocker, now, since, back_off)
        self.reporter.tell("waiting", text=message)

    def _is_held(self, worker: str) -> bool:
        hold = self._holds.get(worker)
        return hold is not None and (hold.blocker.until is None or hold.made <= self.clock.now() < hold.blocker.until)


def _breaks_the_run_of_failures(launch: Launch, last: _Hold, now: float) -> bool:
    """Whether the worker did real work since its last failure, or was long left untried."""
    worked = launch.usage.output_tokens > 0 and now - launch.started > LONGEST_BACK_OFF
    return worked or launch.started - (last.blocker.until or now) > LONGEST_BACK_OFF
