"""Workers that cannot work just now. One launch finds out, and every job of the run then knows."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from inspan.core.model.errors import Blocker
from inspan.core.model.outcomes import Outcome
from inspan.core.model.worker import Worker
from inspan.core.motion import Motion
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


class Holds:
    """Holds last for one controller: a resume tries every worker afresh, since a person may have logged in."""

    def __init__(self, clock: Clock, motion: Motion, resume: str, *, wait: bool) -> None:
        self._clock = clock
        self._motion = motion
        self._resume = resume
        self._wait = wait
        self._holds: dict[str, _Hold] = {}

    def first_free(self, workers: Sequence[Worker]) -> Worker | None:
        return next((worker for worker in workers if not self._is_held(worker.name)), None)

    async def pick(self, workers: Sequence[Worker]) -> Worker:
        while (worker := self.first_free(workers)) is None:
            blockers = [self._holds[worker.name].blocker for worker in workers]
            soonest = min(blockers, key=lambda blocker: (blocker.until is None, blocker.until))
            if soonest.until is None:
                await self._motion.suspend(soonest)
            with self._motion.blocked(soonest, patient=lambda: self._wait):
                await self._clock.sleep_until(soonest.until)
        return worker

    def release(self, launch: Launch) -> None:
        """A launch that got through ends its worker's run of failures, unless it began before the last of them."""
        if (hold := self._holds.get(launch.worker)) and launch.started >= hold.made:
            del self._holds[launch.worker]

    def hold(self, launch: Launch, resets_at: float | None, fix: str | None) -> Blocker | None:
        """Returns the new blocker, or None if this launch only met a trouble that was already known."""
        now = self._clock.now()
        last = self._holds.get(launch.worker)
        if last and launch.started < last.made and launch.outcome is Outcome.OUTAGE:
            return None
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
        blocker = Blocker(str(launch.outcome), message, f"{fix} && {self._resume}" if fix else self._resume, until)
        self._holds[launch.worker] = _Hold(blocker, now, since, back_off)
        return blocker

    def _is_held(self, worker: str) -> bool:
        hold = self._holds.get(worker)
        return hold is not None and (hold.blocker.until is None or hold.made <= self._clock.now() < hold.blocker.until)


def _breaks_the_run_of_failures(launch: Launch, last: _Hold, now: float) -> bool:
    """Whether the worker did real work since its last failure, or was long left untried."""
    worked = launch.usage.output_tokens > 0 and now - launch.started > LONGEST_BACK_OFF
    return worked or launch.started - (last.blocker.until or now) > LONGEST_BACK_OFF
