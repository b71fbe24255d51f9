"""What is active in a pass and what is blocked. Everything here is counted, by the code that begins and ends it.

A run is *stuck* when a call is blocked, no work of inspan's own is active (a launch, a command, a thread, a
`run.working` block), and the workflow's code cannot go on either. That last part is known when every task begun in
the pass is inside a call of the run. Any other task may be waiting for the world, or for a lock that a blocked branch
holds, and asyncio does not say which: so it gets `GRACE` seconds from the last change, or `CALLBACK_GRACE` while an
async step or check is under way.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from inspan._threads import in_thread
from inspan.core.fifo import Fifo
from inspan.core.model.errors import Blocker, StorageError, storage_errors
from inspan.core.model.progress import Planned

T = TypeVar("T")

GRACE = 5.0
CALLBACK_GRACE = 15.0
_DISK_THREADS = 8
_SETTLING_TURNS = 20
"""Turns of the loop in which a task that has been woken, through however many futures, shows itself."""


@dataclass(eq=False, slots=True)
class _Work:
    callback: asyncio.Task[Any] | None = None
    """Set for an async step or check, of which it is not known what it waits for."""


@dataclass(frozen=True, eq=False, slots=True)
class _Wait:
    blocker: Blocker | None
    patient: Callable[[], bool]
    within: tuple[_Work, ...]
    task: asyncio.Task[Any] | None


class Activity:
    def __init__(self, resume: str, dry_run: list[Planned] | None) -> None:
        self.halted: Blocker | None = None
        """Why the pass is ending. From then on, a call of the run raises `CancelledError`."""
        self.body = asyncio.current_task()
        """The task that runs the workflow, until the workflow has ended."""
        self.callers: dict[asyncio.Task[Any], int] = {}
        """The tasks that are inside calls of the run, and how deep."""
        self._resume = resume
        self.dry_run = dry_run
        self._loop = asyncio.get_running_loop()
        self._not_the_workflows = asyncio.all_tasks() - {self.body}
        self._work: set[_Work] = set()
        self._spared: set[_Work] = set()
        self._waits: set[_Wait] = set()
        self._within: ContextVar[tuple[_Work, ...]] = ContextVar("inspan_work", default=())
        self._changed = time.monotonic()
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

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task of inspan's own, which says for itself when it is `working`."""
        task = asyncio.create_task(coroutine)
        self._not_the_workflows.add(task)
        task.add_done_callback(self._not_the_workflows.discard)
        return task

    @contextmanager
    def working(self) -> Iterator[_Work]:
        """Holds off a pause, except while a call made inside it is blocked."""
        work, outer = _Work(), self._within.get()
        self._work.add(work)
        self._within.set((*outer, work))
        try:
            yield work
        finally:
            self._within.set(outer)
            self._work.remove(work)
            self._changed = time.monotonic()

    async def on_disk(self, work: Callable[..., T], *args: Any) -> T:
        with self.working(), storage_errors():
            async with self._disk:
                return await in_thread(work, *args)

    async def callback(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run an async step or check as a task of its own, so that a pause can spare it."""
        with self.working() as work:
            task = asyncio.create_task(coroutine)
            work.callback = task
            try:
                return await asyncio.shield(task)
            except asyncio.CancelledError:
                if work in self._spared:
                    return await task
                task.cancel()
                await task
                raise

    @contextmanager
    def blocked(self, blocker: Blocker | None, *, patient: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Marks a wait. A `patient` one keeps a stuck run's controller alive; one with no blocker causes no pause."""
        wait = _Wait(blocker, patient, self._within.get(), asyncio.current_task())
        if blocker:
            self._cut_off(self._spared.intersection(wait.within))
        self._waits.add(wait)
        self._changed = time.monotonic()
        try:
            yield
        finally:
            self._waits.remove(wait)
            self._changed = time.monotonic()

    async def suspend(self, blocker: Blocker | None) -> NoReturn:
        """Never returns, and raises nothing that a workflow would catch: the run pauses around it."""
        with self.blocked(blocker):
            while True:
                await asyncio.Event().wait()

    async def stuck(self) -> Blocker | None:
        """If the run is stuck, the blocker to report: one that needs a person, if there is any."""
        changed, blockers = self._changed, [wait.blocker for wait in self._waits if wait.blocker]
        if not blockers or self._is_active():
            return None
        for _ in range(_SETTLING_TURNS):
            await asyncio.sleep(0)
        grace = CALLBACK_GRACE if any(work.callback for work in self._work) else GRACE
        unknown = asyncio.all_tasks() - self._not_the_workflows if time.monotonic() - changed < grace else set()
        if unknown - self.callers.keys() or changed != self._changed or self._is_active():
            return None
        return min(blockers, key=lambda it: (it.kind != "budget", it.kind == "lock", it.until or 0, it.next))

    @property
    def is_patient(self) -> bool:
        return any(wait.patient() for wait in self._waits)

    @property
    def spared(self) -> list[asyncio.Task[Any]]:
        return [work.callback for work in self._spared if work.callback and not work.callback.done()]

    def pause(self, blocker: Blocker) -> None:
        """Halt, but spare each step and check with no blocked call in it: it goes on to its end, and is recorded."""
        spared = self._unblocked_work()
        self.halt(blocker)
        self._spared = spared

    def cancel_blocked(self) -> None:
        """Those calls that the workflow's cancellation has not reached, since a spared step may be waiting for one."""
        for wait in self._waits:
            if wait.blocker and wait.task and not wait.task.cancelling():
                wait.task.cancel()

    def halt(self, blocker: Blocker) -> None:
        """End this pass by cancelling the workflow, whatever it is doing. The first blocker is the one reported."""
        self._cut_off(self._spared)
        if self.halted is None:
            self.halted = blocker
            if self.body:
                self.body.cancel()

    def halt_for(self, error: Exception) -> None:
        self.halt(Blocker("storage", str(error), self._resume))

    def _cut_off(self, spared: set[_Work]) -> None:
        self._spared = self._spared - spared
        for work in spared:
            if work.callback:
                work.callback.cancel()

    def _is_active(self) -> bool:
        return any(not work.callback for work in self._unblocked_work())

    def _unblocked_work(self) -> set[_Work]:
        return self._work.difference(*(wait.within for wait in self._waits))

    def refuse_if_halted(self) -> None:
        if self.halted and self._spared.isdisjoint(self._within.get()):
            raise asyncio.CancelledError
