"""A workflow's handle on its run."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from inspect import isawaitable
from pathlib import Path
from threading import get_ident
from typing import Any, Literal, NoReturn, TypeAlias, TypeVar, overload

from inspan.core.activity import Activity, Follower
from inspan.core.callbacks import Callbacks
from inspan.core.calls import groups, shell
from inspan.core.calls.decisions import Decisions, Question
from inspan.core.calls.locks import Lock, Locks
from inspan.core.calls.steps import Steps
from inspan.core.jobs.admission import Admission
from inspan.core.jobs.history import History
from inspan.core.jobs.loop import Jobs
from inspan.core.jobs.supervisor import Supervisor
from inspan.core.mailbox import Mailbox
from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, Blocker, Fail
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import AnyWorker, Content, Job, check_name
from inspan.core.model.message import Message
from inspan.core.model.result import JobFailed, PastLaunch, Result
from inspan.core.model.text import storable
from inspan.core.model.values import to_json
from inspan.core.model.worker import Fallback, Worker, choices
from inspan.core.reporter import Reporter
from inspan.core.seams.site import Site
from inspan.core.store.ledger import Ledger

T = TypeVar("T")
Call: TypeAlias = Coroutine[Any, Any, T]


@dataclass(frozen=True)
class Parts:
    """What the scopes of one pass share. Only `Run` sees them together."""

    site: Site
    ledger: Ledger
    activity: Activity
    callbacks: Callbacks
    reporter: Reporter
    admission: Admission
    supervisor: Supervisor
    jobs: Jobs
    groups: groups.Groups
    steps: Steps
    decisions: Decisions
    locks: Locks
    commands: shell.Commands
    mailbox: Mailbox
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    thread: int = field(default_factory=get_ident)


class Run:
    """Does work and records it. On a resume the workflow runs again from the top, and recorded work returns at once."""

    def __init__(self, parts: Parts, prefix: str = "") -> None:
        self._parts = parts
        self._prefix = prefix
        self._scope = prefix.removesuffix("/")

    @property
    def id(self) -> str:
        return self._parts.site.id

    @property
    def folder(self) -> Path:
        """Where the run is stored. A workflow may keep files of its own here."""
        return self._parts.site.folder

    @property
    def workdir(self) -> Path:
        return self._parts.site.workdir

    @property
    def prefix(self) -> str:
        """What this scope puts before each name: nothing, or text that ends in a slash."""
        return self._prefix

    @property
    def usage(self) -> Usage:
        """What the whole run has spent, in launches that have ended."""
        return self._parts.admission.spent

    @property
    def worker(self) -> Worker | Fallback:
        """The worker of jobs that name none."""
        return self._on_loop(self._parts.site.default_worker)

    @property
    def local(self) -> bool:
        """Whether workers run on this machine, and so see its files."""
        return self._parts.site.launcher.local

    @property
    def dry_run(self) -> bool:
        """Whether this is `resume --dry-run`, for code that has effects outside any step."""
        return self._parts.activity.dry_run is not None

    @property
    def working(self) -> AbstractContextManager[object]:
        """`with run.working:` holds off a pause, for as long as it takes."""
        return self._parts.activity.working()

    def if_blocked(self, release: Callable[[], None]) -> AbstractContextManager[object]:
        """Calls `release` if `run.block`, or a command that cannot run, suspends this branch inside the block."""
        return self._parts.activity.if_suspended(release)

    def confines(self, worker: AnyWorker | None = None) -> bool:
        """Whether its launches are in the sandbox, where `access="read"` stops the writes of any worker.

        With no worker, whether the run's commands are.
        """
        return all(self._parts.site.policy_for(choice, None) for choice in (choices(worker) if worker else [None]))

    def scope(self, prefix: str) -> Run:
        """The same run, with `prefix/` before each name."""
        check_name(prefix)
        return Run(self._parts, f"{self._prefix}{storable(prefix)}/")

    def do(self, job: Job, *, messages_after: int | None = None) -> Call[Result]:
        """The job's accepted result. Raises `JobFailed`. With `messages_after`, it gets this scope's later messages."""
        result = self._parts.jobs.result
        return self._call("do", getattr(job, "name", ""), lambda: result(self._history(job, messages_after)))

    @overload
    def all(
        self, jobs: Iterable[Job], check: groups.SiblingCheck | None = None, keep_going: Literal[False] = False
    ) -> Call[list[Result]]: ...
    @overload
    def all(
        self, jobs: Iterable[Job], check: groups.SiblingCheck | None = None, *, keep_going: bool
    ) -> Call[list[Result | JobFailed]]: ...
    def all(self, jobs: Iterable[Job], check: groups.SiblingCheck | None = None, keep_going: bool = False) -> Any:
        """Results in the order given. Lets every job finish, then raises the first failure.

        With `keep_going`, a `JobFailed` stands in that job's place. `check` gets a mapping of name to result once
        every job has one, and may raise `Reject({name: reason})` to send some back.
        """
        return self._call("all", "", lambda: self._parts.groups.all(self._histories(jobs), check, keep_going))

    def first(self, name: str, jobs: Iterable[Job]) -> Call[Result]:
        """The first result to be accepted. The other jobs are stopped, and never launched again."""
        return self._call("first", name, lambda: self._parts.groups.first(self._claim(name), self._histories(jobs)))

    @overload
    def gather(self, *branches: Awaitable[T], keep_going: Literal[False] = False) -> Call[list[T]]: ...
    @overload
    def gather(self, *branches: Awaitable[T], keep_going: bool) -> Call[list[T | JobFailed | Fail]]: ...
    def gather(self, *branches: Awaitable[Any], keep_going: bool = False) -> Any:
        """As `all`, for any coroutines. With `keep_going`, a `JobFailed` or a `Fail` stands in its branch's place."""
        if not all(map(isawaitable, branches)):
            raise BadCall("run.gather takes coroutines, as in run.gather(f(a), f(b)) or run.gather(*map(f, items))")
        return self._call("gather", "", lambda: groups.gather(branches, (JobFailed, Fail) if keep_going else ()))

    @overload
    def step(self, name: str, fn: Callable[..., Awaitable[T]], *args: object) -> Call[T]: ...
    @overload
    def step(self, name: str, fn: Callable[..., T], *args: object) -> Call[T]: ...
    def step(self, name: str, fn: Callable[..., Any], *args: Any) -> Any:
        """Run `fn(*args)` at least once and record its value, which passes through JSON and its return annotation."""
        return self._call("step", name, lambda: self._parts.steps.run(self._claim(name), fn, args))

    def decide(
        self, name: str, question: str, show: str | Mapping[str, Content] | None = None, returns: Any = bool
    ) -> Call[Any]:
        """Await it for a person's answer. It is asked again if the question or `show` changes."""
        ask = self._parts.decisions.ask
        return Question(self._call("decide", name, lambda: ask(self._claim(name), question, show, returns)))

    def reason(self, name: str) -> str:
        """What the person gave as the reason for their answer to that decision, once `decide` has returned it."""
        return self._parts.decisions.reasons.get(self._prefix + storable(name), "")

    def listen(self, refusal: str | None = None) -> None:
        """Have `inspan tell` send this scope what names no job. With a `refusal`, it says that and sends nothing."""
        self._on_loop(lambda: self._parts.ledger.listen(self._scope, refusal))
        self._on_loop(self._parts.ledger.commit)

    def messages(self, after: int = 0) -> list[Message]:
        """Those sent to this scope, with an id above `after`. It reads live state: keep what you take in a step."""
        return self._on_loop(lambda: self._parts.mailbox.read(self._scope, after))

    def listening(self, after: int = 0) -> AbstractAsyncContextManager[None]:
        """`async with run.listening(after):` is cancelled, and raises `Told`, once `messages(after)` has any."""
        return self._parts.mailbox.listening(self._scope, after)

    def until_told(self) -> Call[None]:
        """For a scope whose work has ended: waits for a message to it, or to one of its jobs, that nothing has had."""
        return self._call("until_told", "", lambda: self._parts.mailbox.until_unread(self._prefix))

    def rewind(self) -> None:
        """Let this scope's code, once it has ended, run again in this pass. Recorded work returns as on a resume."""
        parts = self._parts
        if names := parts.callbacks.free(self._prefix):
            parts.mailbox.reopen_failed(self._prefix)
            parts.jobs.identity.read_again(names)

    def exec(
        self,
        command: str | Sequence[str],
        *,
        name: str | None = None,
        workdir: Path | None = None,
        timeout: float | None = 1800,
        env: Mapping[str, str] | None = None,
        sandbox: bool = True,
    ) -> Call[shell.Completed]:
        """Run a command on this machine, under a keeper. With a `name` it is recorded, as a step is.

        `sandbox=False` is for one that needs your credentials and runs nothing that a worker wrote, such as a push.
        """
        script, variables, opened = shell.script_of(command), dict(env or {}), () if sandbox else None

        async def ran(*_: object) -> Any:
            return await self._parts.commands.run(script, self.workdir / (workdir or ""), timeout, variables, opened)

        async def completed() -> shell.Completed:
            terms = script, workdir, variables, timeout
            code, output = await (ran() if name is None else self._parts.steps.run(self._claim(name), ran, terms))
            return shell.Completed(code, output, script, timeout)

        return self._call("exec", name or script, completed)

    def lock(self, name: str, *, shared: bool = False, wait: bool = True) -> Lock:
        """`async with run.lock(name):` takes a turn among all tasks and runs. Without `wait`, raises `LockBusy`."""
        check_name(name)
        return Lock(self._parts.locks, storable(name), self._scope, shared, wait)

    def block(self, kind: str, message: str, next: str | None = None) -> Call[NoReturn]:
        """Suspend this branch for a cause that a person must clear. `next` is the remedy: by default, a resume."""
        blocker = Blocker(kind, message, next or self._parts.reporter.resume)
        return self._call("block", kind, lambda: self._parts.activity.suspend(blocker))

    def command(self, verb: str, *words: str) -> str:
        """The quoted command line `inspan VERB RUN WORDS...` for this run, to name in a remedy."""
        return self._parts.reporter.command(verb, *words)

    def say(self, text: str) -> None:
        """Show a line of progress."""
        self._on_loop(lambda: self._parts.reporter.tell("note", self._scope, text))

    def report(self, value: object) -> None:
        """Set what `status` shows for this scope. The run's own is its `value`, until the workflow returns one."""
        try:
            encoded = json.loads(to_json(value))
        except ValueError as error:
            raise BadCall(f"a workflow's value must have a JSON form: {error}") from None
        self._on_loop(lambda: self._parts.ledger.put_report(self._scope, encoded))
        if follower := self._parts.activity.follower.get():
            self._on_loop(lambda: follower.on_report(value))

    def following(
        self, *, on_report: Callable[[Any], None], on_wait: Callable[[list[Blocker]], None]
    ) -> AbstractContextManager[None]:
        """In this block, hear of each `report`, and of each change in the blockers that its calls wait for."""
        return self._parts.activity.followed_by(Follower(on_report, on_wait))

    def launches(self, name: str) -> list[PastLaunch]:
        """The ended launches of the job or scope of that name, oldest first, those of earlier revisions too."""
        self._on_loop(self._parts.ledger.commit)
        return [
            PastLaunch(
                it.id, it.job, it.outcome, it.reason, it.started, it.ended, it.usage,
                LaunchFolder.of(self.folder, it.id).path, it.notes,
            )
            for it in self._on_loop(lambda: self._parts.ledger.outlines(self._prefix + storable(name), notes=True))
            if it.ended is not None
        ]  # fmt: skip

    def _call(self, method: str, subject: object, work: Callable[[], Awaitable[T]]) -> Call[T]:
        """If it is never awaited, the callback or the workflow that made it fails."""
        callbacks, coroutine = self._parts.callbacks, self._begin(work)
        callbacks.unawaited[work] = callbacks.owners, coroutine, method, subject
        return coroutine

    async def _begin(self, work: Callable[[], Awaitable[T]]) -> T:
        parts = self._parts
        parts.callbacks.unawaited.pop(work, None)
        if parts.supervisor.abandoned and not parts.activity.halted:
            await parts.supervisor.stop_abandoned()
        shell.current.set(parts.commands)
        return await parts.activity.call(work)

    def _on_loop(self, work: Callable[[], T]) -> T:
        """The parts belong to one thread, and a sync step or check runs in another."""

        async def there() -> T:
            return work()

        parts = self._parts
        return work() if get_ident() == parts.thread else asyncio.run_coroutine_threadsafe(there(), parts.loop).result()

    def _histories(self, jobs: Iterable[Job]) -> list[History]:
        if not isinstance(jobs, Iterable):
            raise BadCall(f"expected a list of jobs, not {type(jobs).__name__}; for one job, use run.do")
        return [self._history(job) for job in jobs]

    def _history(self, job: Job, messages_after: int | None = None) -> History:
        if not isinstance(job, Job):
            raise BadCall(f"expected a Job(name, prompt), not {job!r:.80}")
        name, workdir = self._claim(job.name), self._parts.site.workdir
        inbox = partial(self._parts.mailbox.for_job, name, self._scope, messages_after)
        return History(name, job, workdir / job.workdir if job.workdir else workdir, inbox)

    def _claim(self, name: str) -> str:
        check_name(name)
        self._parts.callbacks.claim(full_name := self._prefix + storable(name))
        return full_name
