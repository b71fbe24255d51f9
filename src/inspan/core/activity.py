"""What is active in a pass and what is blocked. Everything here is counted, by the code that begins and ends it.

A run is *stuck* when a call is blocked, no work of inspan's own is active (a launch, a command, a thread, a
`run.working` block), and the workflow's code cannot go on either. That last part is known when every task begun in
the pass is inside a call of the run. Any other task, and an async step or check, may be waiting for the world or for a
blocked branch, and asyncio does not say which: so it gets the time that `Activity._grace` gives, from the last change.
"""

from __future__ import annotations

import asyncio
import gc
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeVar

from inspan._threads import in_thread
from inspan.core.fifo import Fifo
from inspan.core.model.errors import Blocker, StorageError, storage_errors
from inspan.core.model.progress import Planned

T = TypeVar("T")

GRACE = 5.0
CALLBACK_GRACE = 15.0
LONG_GRACE = 1800.0
_DISK_THREADS = 8
_SETTLING_TURNS = 20
"""Turns of the loop in which a task that has been woken, through however many futures, shows itself."""


@dataclass(frozen=True, eq=False, slots=True)
class _Work:
    is_active: bool
    """False for an async step or check, of which it is not known what it waits for."""


@dataclass(frozen=True, eq=False, slots=True)
class _Wait:
    blocker: Blocker | None
    patient: Callable[[], bool]
    internal: bool
    within: tuple[_Work, ...]


@dataclass(frozen=True)
class Follower:
    """Is told what the calls of one branch report, and what they wait for."""

    on_report: Callable[[Any], None]
    on_wait: Callable[[list[Blocker]], None]
    blockers: list[Blocker] = field(default_factory=list)


class Activity:
    def __init__(self, resume: str, dry_run: list[Planned] | None) -> None:
        self.halted: Blocker | None = None
        """Why the pass is ending. From then on, a call of the run raises `CancelledError`."""
        self.body = asyncio.current_task()
        """The task that runs the workflow, until the workflow has ended."""
        self.callers: dict[asyncio.Task[Any], int] = {}
        """The tasks that are inside calls of the run, and how deep."""
        self.gate: Callable[[str], Awaitable[None]] | None = None
        """Awaited `before` new work, with its kind."""
        self._resume = resume
        self.dry_run = dry_run
        self._loop = asyncio.get_running_loop()
        self._not_the_workflows = asyncio.all_tasks() - {self.body}
        self._work: set[_Work] = set()
        self._waits: set[_Wait] = set()
        self._within: ContextVar[tuple[_Work, ...]] = ContextVar("inspan_work", default=())
        self.follower: ContextVar[Follower | None] = ContextVar("inspan_follower", default=None)
        self._on_suspension: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("inspan_releases", default=())
        self._changed = time.monotonic()
        self._looked_for_locks, self._lock_is_held = 0.0, False
        self._disk = Fifo(_DISK_THREADS)

    async def call(self, work: Callable[..., Awaitable[T]], *args: Any) -> T:
        """Run one call of the public API. A failing disk halts the run: it is no error for a workflow to handle."""
        task = asyncio.current_task(self._loop)  # To look the loop up would cost a system call.
        assert task
        self.refuse_if_halted()
        depth = self.callers[task] = self.callers.get(task, 0) + 1
        try:
            value = await work(*args)
        except StorageError as error:
            self.halt_for(error)
            await self.suspend(None)
        finally:
            self._changed = time.monotonic()
            self.callers[task] = depth - 1
            if depth == 1:
                del self.callers[task]
        self.refuse_if_halted()
        return value

    async def before(self, kind: Any, name: str, why: str) -> None:
        """Precedes whatever is not a replay. A dry run lists it, and goes no further on this branch."""
        self.refuse_if_halted()
        if self.dry_run is not None:
            self.dry_run.append(Planned(name, kind, why))
            await self.suspend(Blocker("dry-run", "this was a dry run", self._resume))
        if self.gate:
            await self.gate(kind)

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task of inspan's own, which says for itself when it is `working`."""
        task = asyncio.create_task(coroutine)
        self._not_the_workflows.add(task)
        task.add_done_callback(self._not_the_workflows.discard)
        return task

    @contextmanager
    def working(self, *, active: bool = True) -> Iterator[None]:
        """Holds off a pause, except while a call made inside it waits. An async step or check is not `active`."""
        work, outer = _Work(active), self._within.get()
        self._work.add(work)
        self._within.set((*outer, work))
        try:
            yield
        finally:
            self._within.set(outer)
            self._work.remove(work)
            self._changed = time.monotonic()

    async def on_disk(self, work: Callable[..., T], *args: Any) -> T:
        with self.working(), storage_errors():
            async with self._disk:
                return await in_thread(work, *args)

    @contextmanager
    def blocked(
        self, blocker: Blocker | None, *, patient: Callable[[], bool] = lambda: False, internal: bool = False
    ) -> Iterator[None]:
        """Marks a wait. While it is `patient`, it keeps a stuck run's controller alive.

        An `internal` wait is for another branch, so it is a reason to pause only if nothing else is left to wait for.
        """
        wait = _Wait(blocker, patient, internal, self._within.get())
        self._waits.add(wait)
        self._changed = time.monotonic()
        try:
            with self._told_to_follower(blocker):
                yield
        finally:
            self._waits.remove(wait)
            self._changed = time.monotonic()

    @contextmanager
    def followed_by(self, follower: Follower) -> Iterator[None]:
        outer = self.follower.set(follower)
        try:
            yield
        finally:
            self.follower.reset(outer)

    @contextmanager
    def _told_to_follower(self, blocker: Blocker | None) -> Iterator[None]:
        if not (blocker and (follower := self.follower.get())):
            yield
            return
        follower.blockers.append(blocker)
        follower.on_wait([*follower.blockers])
        try:
            yield
        finally:
            follower.blockers.remove(blocker)
            if not self.halted:  # A pause clears nothing.
                follower.on_wait([*follower.blockers])

    async def suspend(self, blocker: Blocker | None) -> NoReturn:
        """Never returns, and raises nothing that a workflow would catch: the run pauses around it."""
        for release in self._on_suspension.get():
            release()
        with self.blocked(blocker):
            while True:
                await asyncio.Event().wait()

    @contextmanager
    def if_suspended(self, release: Callable[[], None]) -> Iterator[None]:
        outer = self._on_suspension.get()
        self._on_suspension.set((*outer, release))
        try:
            yield
        finally:
            self._on_suspension.set(outer)

    def queued(self) -> AbstractContextManager[None]:
        """Marks a wait behind other calls, which say for themselves whether they are blocked."""
        return self.blocked(None) if self._within.get() else nullcontext()

    async def stuck(self) -> Blocker | None:
        """If the run is stuck, the blocker to report."""
        changed, waits = self._changed, [wait for wait in self._waits if wait.blocker]
        if not waits or self._is_active():
            return None
        for _ in range(_SETTLING_TURNS):
            await asyncio.sleep(0)
        if changed != self._changed or self._is_active():
            return None
        outward = [wait for wait in waits if not wait.internal]
        in_doubt = asyncio.all_tasks() - self._not_the_workflows - self.callers.keys() or self._unblocked_work()
        if in_doubt and time.monotonic() - changed < (self._grace() if outward else math.inf):
            return None
        # The budget holds up everything. After it comes what needs a person, and then what clears soonest.
        blockers = (wait.blocker for wait in outward or waits if wait.blocker)
        return min(blockers, key=lambda it: (it.kind != "budget", it.kind == "lock", it.until or 0, it.next))

    @property
    def is_patient(self) -> bool:
        return any(wait.patient() for wait in self._waits)

    def halt(self, blocker: Blocker) -> None:
        """End this pass by cancelling the workflow, whatever it is doing. The first blocker is the one reported."""
        if self.halted is None:
            self.halted = blocker
            if self.body:
                self.body.cancel()

    def halt_for(self, error: Exception) -> None:
        self.halt(Blocker("storage", str(error), self._resume))

    def refuse_if_halted(self) -> None:
        if self.halted:
            raise asyncio.CancelledError

    def _grace(self) -> float:
        """A step or check with no waiting call in it is at work, unless it can be waiting for a workflow's own lock."""
        if not self._unblocked_work():
            return CALLBACK_GRACE if self._work else GRACE
        if time.monotonic() - max(self._changed, self._looked_for_locks) >= CALLBACK_GRACE:
            self._looked_for_locks, self._lock_is_held = time.monotonic(), _any_asyncio_lock_is_held()
        return CALLBACK_GRACE if self._lock_is_held else LONG_GRACE

    def _is_active(self) -> bool:
        return any(work.is_active for work in self._unblocked_work())

    def _unblocked_work(self) -> set[_Work]:
        return self._work.difference(*(wait.within for wait in self._waits))


def _any_asyncio_lock_is_held() -> bool:
    """asyncio keeps no list of them. This walks the heap, so it is asked only of a run that has long been quiet."""
    return any(issubclass(type(it), asyncio.Lock | asyncio.Semaphore) and it.locked() for it in gc.get_objects())
