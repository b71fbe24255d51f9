"""What every call of one pass over a workflow shares."""

from __future__ import annotations

import asyncio
import shlex
import sqlite3
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from inspect import isawaitable, iscoroutinefunction
from pathlib import Path
from typing import Any, TypeVar

from inspan.core.gate import Gate
from inspan.core.holds import Holds
from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall, Blocker, StorageError
from inspan.core.model.progress import Progress, Watcher
from inspan.core.model.worker import Fallback, Worker
from inspan.core.motion import Motion
from inspan.core.past import Past
from inspan.core.seams.clock import Clock
from inspan.core.seams.launcher import Launcher
from inspan.core.store.ledger import Ledger

T = TypeVar("T")

current: ContextVar[Engine] = ContextVar("inspan_engine")
"""Set while a check runs, so that `shell` finds its run."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What the layer above decides for one pass."""

    id: str
    ref: str
    """What to call the run on a command line: its id or its folder."""
    folder: Path
    workdir: Path
    workdir_named: bool
    """False if `workdir` is only the directory that the run was started in."""
    default_worker: Callable[[], Worker | Fallback]
    find_worker: Callable[[str], Worker | None]
    """The worker of that name, to read a launch that an earlier controller made."""
    launcher: Launcher
    commands: Launcher
    """A local launcher, for `run.exec` and `shell`."""
    concurrency: int
    budget: Budget
    wait: bool
    """Whether to sleep through usage limits and outages."""
    wait_for_answers: Callable[[], bool]
    """Whether someone is asking for decisions in place, so that the run need not pause for one."""
    recheck: bool
    max_time: float | None
    watch: Watcher | None
    clock: Clock


@dataclass(eq=False)
class Engine:
    setup: Setup
    ledger: Ledger
    motion: Motion = field(default_factory=Motion)
    names: set[str] = field(default_factory=set)
    callers: dict[asyncio.Task[Any], int] = field(default_factory=dict)
    """The tasks that are inside a call of the run."""
    halted: Blocker | None = None
    check_bug: Exception | None = None
    undecided: set[str] = field(default_factory=set)
    """Candidates whose check ended in a failed job of its own. They stay candidates, so that a replay does the same."""
    outside_write: asyncio.Event = field(default_factory=asyncio.Event)
    """Fires when another process has written to the ledger."""

    def __post_init__(self) -> None:
        setup, ledger = self.setup, self.ledger
        self.resume = self.command("resume")
        self.place = f"{setup.launcher.place}:{setup.folder}"
        self.gate = Gate(setup.concurrency, setup.budget, ledger.spent(), ledger.dearest(), self.motion, self.resume)
        self.holds = Holds(setup.clock, self.motion, self.resume, wait=setup.wait)
        self.past = Past(ledger)
        self.body = asyncio.current_task()
        self._loop = asyncio.get_running_loop()
        self._commit_timer: asyncio.TimerHandle | None = None

    def command(self, verb: str, *words: str) -> str:
        return shlex.join(["inspan", verb, self.setup.ref, *words])

    def tell(self, kind: Any, name: str = "", text: str = "", **details: Any) -> None:
        if kind in ("warning", "waiting"):
            self.ledger.note(kind, f"{name}: {text}" if name else text)
            self.commit_soon()
        if self.setup.watch:
            self.setup.watch(Progress(kind, name, text, **details))

    def claim(self, name: str) -> None:
        if name in self.names:
            raise BadCall(
                f"the name {name!r} is used twice in one run; each job, step and decision needs its own. "
                'In a loop, put the round in the name or use run.scope(f"round-{n}")'
            )
        self.names.add(name)

    def commit_soon(self) -> None:
        """For writes that a crash may lose: they ride on the next commit, and cost no sync of their own."""

        def commit() -> None:
            self._commit_timer = None
            try:
                self.ledger.commit()
            except StorageError as error:
                self.halt(self.storage_blocker(error))

        if self._commit_timer is None:
            self._commit_timer = self._loop.call_later(0.05, commit)

    def halt(self, blocker: Blocker) -> None:
        """End this pass, whatever the workflow is doing."""
        if self.halted is None:
            self.halted = blocker
            if self.body:
                self.body.cancel()

    def storage_blocker(self, error: Exception) -> Blocker:
        return Blocker("storage", str(error), self.resume)

    def detach(self) -> None:
        """The workflow's block is over: nothing may cancel its task any more."""
        self.body = None
        if self._commit_timer:
            self._commit_timer.cancel()

    async def call(self, work: Callable[..., Awaitable[T]], *args: Any) -> T:
        """Run one call of the public API. A failing disk halts the run: it is no error for a workflow to handle."""
        task = asyncio.current_task(self._loop)  # To look the loop up would cost a system call.
        assert task
        if self.halted or self.body is None:
            raise asyncio.CancelledError
        self.callers[task] = self.callers.get(task, 0) + 1
        self.motion.count_call(1)
        try:
            return await work(*args)
        except StorageError as error:
            self.halt(self.storage_blocker(error))
            await self.motion.suspend(self.storage_blocker(error))
        finally:
            self.motion.count_call(-1)
            self.callers[task] -= 1
            if not self.callers[task]:
                del self.callers[task]

    async def on_disk(self, work: Callable[..., T], *args: Any) -> T:
        """Do the run's own file work off the loop."""
        with self.motion.working, storage_errors():
            return await asyncio.to_thread(work, *args)

    async def user_code(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a step, check or `prepare`, sync or async, without blocking any other job."""
        try:
            with self.motion.callback():
                value = function(*args) if iscoroutinefunction(function) else await _in_thread(function, *args)
                return await value if isawaitable(value) else value
        except SystemExit as exit:  # asyncio would tear the loop down around the live launches.
            raise RuntimeError(f"a step, check or prepare called sys.exit({exit.code!r})") from exit


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot use the run's files: {error}") from None


async def _in_thread(function: Callable[..., T], *args: Any) -> T:
    """Not the loop's pool: its few threads would queue checks behind each other, and hold up an exit on Ctrl-C."""
    loop = asyncio.get_running_loop()
    finished: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

    def work() -> None:
        try:
            ending: tuple[Any, BaseException | None] = function(*args), None
        except BaseException as error:
            ending = None, error
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lambda: None if finished.done() else finished.set_result(ending))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    value: T
    value, error = await finished
    if error:
        raise error
    return value


async def to_the_end(task: asyncio.Future[T]) -> T:
    """Wait for clean-up that must finish, however often the waiter is cancelled meanwhile."""
    while not task.done():
        with suppress(asyncio.CancelledError):
            await asyncio.wait([task])
    return task.result()
