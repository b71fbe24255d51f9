"""The main loop: takes one job through launches until a result is accepted or none can be."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from inspan.core import briefing, outputs
from inspan.core.budget import Usage
from inspan.core.checks import run_check
from inspan.core.engine import Engine, storage_errors
from inspan.core.errors import BadCall, Blocker, JobFailed, Reject
from inspan.core.flights import Flight, Flights, tell_settled
from inspan.core.folder import LaunchFolder
from inspan.core.gate import Slot
from inspan.core.history import History
from inspan.core.identity import Pins, revision_of
from inspan.core.job import Content, Job
from inspan.core.outcomes import Effect, Outcome
from inspan.core.records import Launch
from inspan.core.result import Result
from inspan.core.text import clip
from inspan.core.values import from_message, schema_of
from inspan.core.worker import Brief, Worker, choices

MAX_VALUE_BYTES = 32 * 2**20
MAX_REASON_CHARS = 50_000
FIRST_RETRY_DELAY = 0.25
LONGEST_RETRY_DELAY = 30.0


class Attempts:
    def __init__(self, engine: Engine, flights: Flights, pins: Pins, name: str, job: Job) -> None:
        self.name = name
        self.job = job
        self.history = History([])
        self._engine = engine
        self._flights = flights
        self._pins = pins
        self._revision: int | None = None
        self._inputs: Mapping[str, Content] = {}
        self._flight: Flight | None = None
        self._marked_failed = False

    @property
    def accepted(self) -> Launch | None:
        last = self.history.last
        return last if last and last.outcome is Outcome.ACCEPTED else None

    async def result(self) -> Result:
        await self.look_up()
        if self.accepted:
            result = await self._verified(self.accepted)
            self._engine.tell("reused", self.name)
            return result
        while True:
            if self._flight:
                await self._await_flight(self._flight)
            last = self.history.last
            if last and last.outcome is None:
                if candidate := await self._judge(last):
                    return candidate
            elif last and (reason := self.history.failure(self.job)) is not None:
                raise self._failure(last, reason)
            else:
                self._flight = await self._launch()

    async def look_up(self) -> None:
        """Find this job's record, and its launch if one is still running. Launches nothing."""
        if self._revision is not None:
            return
        engine = self._engine
        self._inputs = await self._pins.inputs(self.name, self.job)
        revision = revision_of(engine, self.name, self.job, self._inputs)
        self._revision, self._marked_failed = revision.id, revision.failure is not None
        self._flight = await self._flights.claim(self.name, revision.id)
        self.history = History(engine.ledger.launches(revision.id))
        if self._flight:
            adopted = self._flight.launch
            self.history = History([*(launch for launch in self.history.launches if launch.id != adopted.id), adopted])
            self._flight.hand_over(self._workers())
            engine.tell("adopted", self.name, adopted.worker, attempt=adopted.attempt)
        elif (
            engine.setup.recheck
            and (last := self.history.last)
            and last.outcome in (Outcome.ACCEPTED, Outcome.REJECTED)
        ):
            await self._reopen(last)

    def reject(self, reason: str, *, final: bool) -> None:
        """Send the accepted candidate back, at the next commit."""
        assert self.accepted
        self._settle(self.accepted, Outcome.REJECTED, reason, final=final)

    async def withdraw(self) -> None:
        """Stop an adopted launch that is no longer wanted."""
        if flight := self._flight or await self._flights.claim(self.name, self._revision):
            await flight.cancel()

    async def _await_flight(self, flight: Flight) -> None:
        await flight.landed()
        self._flight = None
        if self._engine.halted:
            await self._engine.motion.suspend(self._engine.halted)
        if flight.launch.ended is None:  # It never started.
            self.history.launches.remove(flight.launch)
        elif flight.launch.outcome:
            self._engine.ledger.commit()

    # Launching

    async def _launch(self) -> Flight:
        engine, workers = self._engine, self._workers()
        for worker in workers:
            if refusal := worker.refusal(self.job, engine.gate.budget):
                raise BadCall(f"job {self.name!r} cannot run on {worker.name}: {refusal}")
        engine.tell("queued", self.name)
        if (last := self.history.last) and last.effect is Effect.SPENDS_RETRY:
            with engine.motion.launching:
                await engine.setup.clock.sleep(
                    min(FIRST_RETRY_DELAY * 2 ** min(self.history.faults - 1, 9), LONGEST_RETRY_DELAY)
                )
        await self._flights.swept()
        while True:
            worker = await engine.holds.pick(workers)
            slot = await engine.gate.enter(worker.name)
            try:
                # Another job may have found this worker blocked while this one queued.
                if engine.holds.first_free(workers) is worker and (flight := await self._start(worker, slot)):
                    return flight
            except BaseException:
                engine.gate.leave(slot)
                raise
            engine.gate.leave(slot)
            if engine.setup.launcher.local and not self._workdir.is_dir():
                remedy = f"mkdir -p {shlex.quote(str(self._workdir))} && {engine.resume}"
                await engine.motion.suspend(Blocker("workdir", f"the work directory {self._workdir} is gone", remedy))

    async def _start(self, worker: Worker, slot: Slot) -> Flight | None:
        """None if there is no work directory to start in."""
        engine, setup, job = self._engine, self._engine.setup, self.job
        assert self._revision is not None
        if job.prepare:
            await engine.user_code(job.prepare)
        if setup.launcher.local and not self._workdir.is_dir():
            return None
        rejections = self.history.rejections
        rejected = rejections[-1] if rejections else None
        session = job.session
        # After a fault the history goes as text: the session itself may be what broke.
        forks = session and setup.launcher.local and not self.history.faults and worker.can_fork(session, self._workdir)
        fork = session["native"] if session and forks else None
        folder = LaunchFolder.of(setup.folder, os.urandom(8).hex())
        prompt = briefing.full_prompt(job, folder, rejected, forked=fork is not None)
        schema = None if job.returns is None else schema_of(job.returns)
        brief = Brief(job, prompt, folder, self._workdir, schema, fork, engine.gate.cost_left())
        invocation = worker.invoke(brief)
        inputs = {**self._inputs, **briefing.previous_files(setup.folder, rejected)}
        try:
            if any(isinstance(content, Path) for content in inputs.values()):
                await engine.on_disk(briefing.write_folder, brief, invocation, inputs)
            else:
                with storage_errors():
                    briefing.write_folder(brief, invocation, inputs)
        except BaseException:
            shutil.rmtree(folder.path, ignore_errors=True)
            raise
        launch = Launch(
            folder.id, self._revision, self.name, worker.name, len(rejections) + 1, engine.place, setup.clock.now(),
            fork=fork, max_turns=job.max_turns,
        )  # fmt: skip
        self._clear_failure()
        engine.ledger.add_launch(launch)
        engine.ledger.commit()
        self.history.launches.append(launch)
        engine.tell("launched", self.name, worker.name, attempt=launch.attempt)
        named = setup.launcher.local or setup.workdir_named or job.workdir
        process = briefing.process_for(brief, invocation, launch, self._workdir if named else None)
        return self._flights.start(launch, worker, slot, process)

    def _workers(self) -> tuple[Worker, ...]:
        return choices(self.job.worker or self._engine.setup.default_worker())

    @property
    def _workdir(self) -> Path:
        default = self._engine.setup.workdir
        return default / self.job.workdir if self.job.workdir else default

    # Judging

    async def _judge(self, launch: Launch) -> Result | None:
        """Settle a candidate. Returns its result if it is accepted."""
        engine, folder, result = self._engine, self._folder(launch), None
        files = outputs.files_of(folder, launch.sealed)
        if missing := [name for name in self.job.outputs if name not in files]:
            self._settle(launch, Outcome.MISSING, f"missing from the output folder: {', '.join(missing)}")
        else:
            try:
                result = await self._checked(launch)
                self._settle(launch, Outcome.ACCEPTED)
            except Reject as rejection:
                self._settle(launch, Outcome.REJECTED, str(rejection.reason), final=rejection.final)
        engine.ledger.commit()
        return result

    async def _checked(self, launch: Launch) -> Result:
        engine, result = self._engine, self._result(launch)
        if self.job.check:
            engine.tell("checking", self.name, attempt=launch.attempt, usage=launch.usage)
            if rejection := await run_check(engine, f"job {self.name!r}", self.job.check, result):
                raise rejection
            if launch.sealed:  # A check may tidy the files; what it leaves is the result.
                message = outputs.message_file(launch.sealed)
                launch.sealed = await engine.on_disk(outputs.seal, self._folder(launch), message)
                return self._result(launch)
        return result

    def _result(self, launch: Launch) -> Result:
        folder, value = self._folder(launch), None
        message = folder.path / str(outputs.message_file(launch.sealed)) if launch.message is None else launch.message
        if self.job.returns is not None:
            if isinstance(message, Path) and message.stat().st_size > MAX_VALUE_BYTES:
                raise Reject(f"the final message is over {MAX_VALUE_BYTES // 2**20} MiB; give a shorter one")
            try:
                text = message.read_bytes().decode(errors="replace") if isinstance(message, Path) else message
                value = from_message(text, self.job.returns)
            except ValueError as error:
                raise Reject(
                    f"the final message must be JSON that fits the schema, and nothing else: {error}"
                ) from None
        files = MappingProxyType(outputs.files_of(folder, launch.sealed) if launch.sealed else {})
        return Result(
            launch.id, value, files, launch.usage, launch.worker, self._workdir, launch.ended or 0,
            message, self.job.prompt, self.job.session, launch.native,
        )  # fmt: skip

    async def _verified(self, launch: Launch) -> Result:
        """A result from an earlier pass, if it is still what was accepted."""
        await self._require_intact(launch)
        try:
            return self._result(launch)
        except Reject as rejection:
            message = f"the accepted value of job {self.name!r} no longer fits its type: {rejection.reason}"
            await self._engine.motion.suspend(Blocker("changed", message, self._redo))

    async def _require_intact(self, launch: Launch) -> None:
        engine = self._engine
        if launch.sealed and (path := await engine.on_disk(outputs.first_changed, self._folder(launch), launch.sealed)):
            message = f"{path}, a result of job {self.name!r}, was changed or deleted after it was accepted"
            await engine.motion.suspend(Blocker("changed", message, self._redo))

    async def _reopen(self, launch: Launch) -> None:
        """Make a settled launch a candidate again, for `--recheck`."""
        if launch.outcome is Outcome.ACCEPTED:
            await self._require_intact(launch)
        elif not launch.sealed and not outputs.is_empty(self._folder(launch)):
            return  # Its files were refused, so there is nothing to check.
        launch.outcome = None

    def _settle(self, launch: Launch, outcome: Outcome, reason: str = "", *, final: bool = False) -> None:
        launch.settle(outcome, clip(reason, MAX_REASON_CHARS), final=final)
        self._clear_failure()
        self._engine.ledger.save_launch(launch)
        tell_settled(self._engine, launch)

    def _failure(self, last: Launch, reason: str) -> JobFailed:
        assert self._revision is not None and last.outcome
        self._marked_failed = True
        self._engine.ledger.set_failure(self._revision, reason)
        self._engine.commit_soon()
        self._engine.tell("failed", self.name, reason, outcome=last.outcome)
        launches = self.history.launches
        ids, usage = tuple(launch.id for launch in launches), sum((launch.usage for launch in launches), Usage())
        return JobFailed(self.name, reason, last.outcome, ids, last.message or "", usage, last.ended or 0)

    def _clear_failure(self) -> None:
        if self._marked_failed and self._revision is not None:
            self._marked_failed = False
            self._engine.ledger.set_failure(self._revision, None)

    def _folder(self, launch: Launch) -> LaunchFolder:
        return LaunchFolder.of(self._engine.setup.folder, launch.id)

    @property
    def _redo(self) -> str:
        return self._engine.command("resume", "--redo", self.name)
