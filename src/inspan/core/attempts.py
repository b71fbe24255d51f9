"""The main loop: takes one job through launches until a result is accepted or none can be."""

from __future__ import annotations

from inspan.core import verdicts
from inspan.core.assignment import Assignment
from inspan.core.dispatch import dispatch
from inspan.core.engine import Engine
from inspan.core.flights import Flight, Flights
from inspan.core.jobs.identity import Pins, revision_of
from inspan.core.model.budget import Usage
from inspan.core.model.errors import JobFailed
from inspan.core.model.job import Job
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import Result
from inspan.core.store.records import Launch


class Attempts:
    __slots__ = ("_engine", "_flight", "_flights", "_pins", "_work", "job", "name")

    def __init__(self, engine: Engine, flights: Flights, pins: Pins, name: str, job: Job) -> None:
        self.name = name
        self.job = job
        self._engine = engine
        self._flights = flights
        self._pins = pins
        self._work: Assignment | None = None
        self._flight: Flight | None = None

    async def result(self) -> Result:
        work = await self.look_up()
        while True:
            if self._flight:
                await self._await_landing(work, self._flight)
            last = work.last
            if last and last.outcome is Outcome.ACCEPTED:
                self._engine.tell("reused", self.name)
                return await verdicts.recall(work, last)
            if last and last.outcome is None:
                if result := await verdicts.judge(work, last):
                    return result
            elif last and (reason := work.failure) is not None:
                raise self._failed(work, last, reason)
            else:
                self._flight = await dispatch(work, self._flights)

    async def look_up(self) -> Assignment:
        """Find this job's record, and its launch if one is still running. Launches nothing."""
        if self._work:
            return self._work
        engine = self._engine
        inputs = await self._pins.inputs(self.name, self.job)
        revision = revision_of(engine, self.name, self.job, inputs)
        self._flight = await self._flights.claim(self.name, revision.id)
        launches = engine.past.take_launches(revision.id)
        work = Assignment(engine, self.name, self.job, revision.id, inputs, launches, revision.failed)
        if self._flight:
            adopted = self._flight.launch
            work.launches = [*(launch for launch in launches if launch.id != adopted.id), adopted]
            self._flight.hand_over(work.workers)
            engine.tell("adopted", self.name, adopted.worker, attempt=adopted.attempt)
        elif engine.setup.recheck and work.last:
            await verdicts.reopen(work, work.last)
        self._work = work
        return work

    def send_back(self, reason: str, *, final: bool) -> None:
        """Reject the accepted candidate, at the next commit."""
        assert self._work and self._work.last
        verdicts.settle(self._work, self._work.last, Outcome.REJECTED, reason, final=final)

    async def withdraw(self) -> None:
        """Stop an adopted launch that is no longer wanted."""
        if self._flight:
            await self._flight.cancel()

    async def _await_landing(self, work: Assignment, flight: Flight) -> None:
        await flight.landed()
        self._flight = None
        if self._engine.halted:
            await self._engine.motion.suspend(self._engine.halted)
        if flight.launch.ended is None:  # It never started.
            work.launches.remove(flight.launch)
        elif flight.launch.outcome:
            self._engine.ledger.commit()

    def _failed(self, work: Assignment, last: Launch, reason: str) -> JobFailed:
        assert last.outcome
        work.mark_failed(reason)
        self._engine.commit_soon()
        self._engine.tell("failed", self.name, reason, outcome=last.outcome)
        ids = tuple(launch.id for launch in work.launches)
        usage = sum((launch.usage for launch in work.launches), Usage())
        return JobFailed(self.name, reason, last.outcome, ids, last.message or "", usage, last.ended or 0)
