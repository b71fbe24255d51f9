"""A workflow's handle on its run."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, overload

from inspan.core.attempts import Attempts
from inspan.core.calls.decisions import Question, run_decision
from inspan.core.calls.groups import SiblingCheck, run_all, run_first
from inspan.core.calls.shell import Completed, run_command
from inspan.core.calls.steps import run_step
from inspan.core.engine import Engine
from inspan.core.flights import Flights
from inspan.core.jobs.identity import Pins
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker, JobFailed
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import Content, Job, check_name
from inspan.core.model.outcomes import Outcome
from inspan.core.model.result import Result
from inspan.core.model.text import storable
from inspan.core.model.values import to_json
from inspan.core.model.worker import Fallback, Worker

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class PastLaunch:
    """A launch that has ended."""

    id: str
    job: str
    outcome: Outcome | None
    """None while it is a candidate."""
    reason: str
    started: float
    ended: float
    usage: Usage
    folder: Path


class Run:
    """Does work and records it. On a resume the workflow runs again from the top, and recorded work returns at once."""

    def __init__(self, engine: Engine, flights: Flights, pins: Pins, prefix: str = "") -> None:
        self._engine = engine
        self._flights = flights
        self._pins = pins
        self._prefix = prefix

    @property
    def id(self) -> str:
        return self._engine.setup.id

    @property
    def folder(self) -> Path:
        """Where the run is stored. A workflow may keep files of its own here."""
        return self._engine.setup.folder

    @property
    def workdir(self) -> Path:
        return self._engine.setup.workdir

    @property
    def prefix(self) -> str:
        """What this scope puts before each name: nothing, or text that ends in a slash."""
        return self._prefix

    @property
    def usage(self) -> Usage:
        """What the whole run has spent, in launches that have ended."""
        return self._engine.gate.spent

    @property
    def worker(self) -> Worker | Fallback:
        """The worker of jobs that name none."""
        return self._engine.setup.default_worker()

    @property
    def local(self) -> bool:
        """Whether workers run on this machine, and so see its files."""
        return self._engine.setup.launcher.local

    @property
    def working(self) -> AbstractContextManager[None]:
        """`with run.working:` holds off a pause during slow work that is no step. Make no call of the run inside."""
        return self._engine.motion.working

    def scope(self, prefix: str) -> Run:
        """The same run, with `prefix/` before each name."""
        check_name(prefix)
        return Run(self._engine, self._flights, self._pins, f"{self._prefix}{storable(prefix)}/")

    async def do(self, job: Job) -> Result:
        """The job's accepted result. Raises `JobFailed`."""
        return await self._engine.call(self._attempts(job).result)

    @overload
    async def all(
        self, jobs: Iterable[Job], check: SiblingCheck | None = None, keep_going: Literal[False] = False
    ) -> list[Result]: ...
    @overload
    async def all(
        self, jobs: Iterable[Job], check: SiblingCheck | None = None, *, keep_going: bool
    ) -> list[Result | JobFailed]: ...
    async def all(self, jobs: Iterable[Job], check: SiblingCheck | None = None, keep_going: bool = False) -> list[Any]:
        """Results in the order given. Lets every job finish, then raises the first failure.

        With `keep_going`, a `JobFailed` stands in that job's place. `check` gets a mapping of name to result once
        every job has one, and may raise `Reject({name: reason})` to send some back.
        """
        return await self._engine.call(run_all, self._engine, self._each(jobs), check, keep_going)

    async def first(self, name: str, jobs: Iterable[Job]) -> Result:
        """The first result to be accepted. The other jobs are stopped, and never launched again."""
        return await self._engine.call(run_first, self._engine, self._claim(name), self._each(jobs))

    @overload
    async def step(self, name: str, fn: Callable[..., Awaitable[T]], *args: object) -> T: ...
    @overload
    async def step(self, name: str, fn: Callable[..., T], *args: object) -> T: ...
    async def step(self, name: str, fn: Callable[..., Any], *args: Any) -> Any:
        """Run `fn(*args)` at least once and record its value, which passes through JSON and its return annotation."""
        return await self._engine.call(run_step, self._engine, self._claim(name), fn, args)

    def decide(
        self, name: str, question: str, show: str | Mapping[str, Content] | None = None, returns: Any = bool
    ) -> Coroutine[Any, Any, Any]:
        """Await it for a person's answer. It is asked again if the question or `show` changes."""
        return Question(self._engine.call(run_decision, self._engine, self._claim(name), question, show, returns))

    async def exec(
        self,
        command: str | Sequence[str],
        *,
        workdir: Path | None = None,
        timeout: float | None = 1800,
        env: Mapping[str, str] | None = None,
    ) -> Completed:
        """Run a command on this machine, under a keeper. Nothing is recorded: call it in a step or a check."""
        return await self._engine.call(
            run_command, self._engine, command, self.workdir / (workdir or ""), timeout, env or {}
        )

    async def block(self, kind: str, message: str, next: str | None = None) -> NoReturn:
        """Suspend this branch for a cause that a person must clear. `next` is the remedy: by default, a resume."""
        await self._engine.call(self._engine.motion.suspend, Blocker(kind, message, next or self._engine.resume))
        raise AssertionError("a suspended call never returns")

    def command(self, verb: str, *words: str) -> str:
        """The quoted command line `inspan VERB RUN WORDS...` for this run, to name in a remedy."""
        return self._engine.command(verb, *words)

    def say(self, text: str) -> None:
        """Show a line of progress."""
        self._engine.tell("note", self._prefix.removesuffix("/"), text)

    def report(self, value: object) -> None:
        """Set the `value` that `status` shows until the workflow returns its own. A scope's report is ignored."""
        try:
            encoded = json.loads(to_json(value))
        except ValueError as error:
            raise BadCall(f"a workflow's value must have a JSON form: {error}") from None
        if self._engine.body and not self._prefix:
            self._engine.ledger.put("value", encoded)
            self._engine.commit_soon()

    def launches(self, name: str) -> list[PastLaunch]:
        """The ended launches of the job or scope of that name, oldest first, those of earlier revisions too."""
        ledger = self._engine.ledger
        ledger.commit()
        return [
            PastLaunch(
                it.id,
                it.job,
                it.outcome,
                it.reason,
                it.started,
                it.ended,
                it.usage,
                LaunchFolder.of(self.folder, it.id).path,
            )
            for it in ledger.outlines(self._prefix + storable(name))
            if it.ended is not None
        ]

    def _each(self, jobs: Iterable[Job]) -> list[Attempts]:
        if not isinstance(jobs, Iterable):
            raise BadCall(f"expected a list of jobs, not {type(jobs).__name__}; for one job, use run.do")
        return [self._attempts(job) for job in jobs]

    def _attempts(self, job: Job) -> Attempts:
        if not isinstance(job, Job):
            raise BadCall(f"expected a Job(name, prompt), not {job!r:.80}")
        return Attempts(self._engine, self._flights, self._pins, self._claim(job.name), job)

    def _claim(self, name: str) -> str:
        check_name(name)
        full_name = self._prefix + storable(name)
        self._engine.claim(full_name)
        return full_name


def record_value(run: Run, value: object) -> None:
    """What the workflow returned. After a pause that it swallowed, that is no value of the run."""
    if not run._engine.halted:
        run.report(value)
