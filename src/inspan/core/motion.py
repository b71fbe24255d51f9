"""Knows whether anything in a run can still move, which is when the run must not pause."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NoReturn

from inspan.core.model.errors import Blocker

TICK = 0.04
GRACE = 5.0
"""Seconds that a workflow's own sleep, thread or socket holds off a pause. Inside a step or check there is no limit."""


class Posture(Enum):
    PARKED = auto()
    """Waiting on inspan, or on another task."""
    QUEUED = auto()
    """Waiting on one of the workflow's own locks or queues."""
    MOVING = auto()


class Tally:
    """Counts the callers that are inside it."""

    def __init__(self, motion: Motion) -> None:
        self._motion = motion
        self.count = 0

    def add(self, callers: int) -> None:
        self.count += callers
        self._motion.changes += 1

    def __enter__(self) -> None:
        self.add(1)

    def __exit__(self, *_: object) -> None:
        self.add(-1)


class _Callback:
    def __init__(self, working: Tally) -> None:
        self._working = working
        self._running = False
        self._calls = 0

    def change(self, *, running: bool | None = None, calls: int = 0) -> None:
        before = self._running and not self._calls
        self._running = self._running if running is None else running
        self._calls += calls
        self._working.add((self._running and not self._calls) - before)


_callback: ContextVar[_Callback | None] = ContextVar("inspan_callback", default=None)


class Motion:
    def __init__(self) -> None:
        self.changes = 0
        self.launching = Tally(self)
        """Launches, and the waits between them."""
        self.working = Tally(self)
        """Steps, checks, commands and file work."""
        self._waits: dict[asyncio.Task[Any] | None, tuple[Blocker, Callable[[], bool]]] = {}
        self._outsiders = asyncio.all_tasks() - {asyncio.current_task()}

    @contextmanager
    def callback(self) -> Iterator[None]:
        """Marks a step, check or `prepare`. It is at work, except while it is inside a call of the run."""
        callback = _Callback(self.working)
        token = _callback.set(callback)
        callback.change(running=True)
        try:
            yield
        finally:
            callback.change(running=False)
            _callback.reset(token)

    @staticmethod
    def count_call(calls: int) -> None:
        """Tell the callback in progress, if any, that a call of the run begins (1) or ends (-1)."""
        if callback := _callback.get():
            callback.change(calls=calls)

    @contextmanager
    def blocked(self, blocker: Blocker, *, patient: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Marks a wait. While it is `patient`, it keeps the controller alive though nothing else can move."""
        task = asyncio.current_task()
        self._waits[task] = blocker, patient
        self.changes += 1
        try:
            yield
        finally:
            del self._waits[task]
            self.changes += 1

    async def suspend(self, blocker: Blocker) -> NoReturn:
        """Never returns, and raises nothing that a workflow would catch: the run pauses around it."""
        with self.blocked(blocker):
            while True:
                await asyncio.Event().wait()

    async def standstill(self) -> Blocker:
        """Wait until only blocked calls remain. Returns the blocker to report: one that needs a person, if any."""
        while True:
            await asyncio.sleep(TICK)
            if self._waits and not self.launching.count:
                await self.rest()
                if self._waits and not self.launching.count:
                    return min(self.blockers, key=lambda blocker: (blocker.kind != "budget", blocker.until or 0))

    @property
    def blockers(self) -> list[Blocker]:
        return [blocker for blocker, _ in self._waits.values()]

    @property
    def is_patient(self) -> bool:
        return any(patient() for _, patient in self._waits.values())

    async def rest(self) -> bool:
        """Wait until the workflow's own code stops advancing. Returns whether every task is surely parked."""
        seen, since, quiet = -1, 0.0, 0
        while True:
            if self.working.count or self.changes != seen:
                seen, since, quiet = self.changes, time.monotonic(), 0
            else:
                unknown = asyncio.all_tasks().difference(self._outsiders, self._waits, [asyncio.current_task()])
                postures = set(map(_posture, unknown))
                # Twice in a row, because a task that is about to be woken looks parked for one turn of the loop.
                quiet = 0 if Posture.MOVING in postures else quiet + 1
                if quiet == 2:
                    return Posture.QUEUED not in postures
                if time.monotonic() - since > GRACE:
                    return False
            await asyncio.sleep(TICK / 4 if quiet or seen != self.changes else TICK)


def _posture(task: asyncio.Task[Any]) -> Posture:
    """asyncio has no public way to ask what a task waits for, so this reads its chain of coroutines."""
    places = []
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        places.append(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}")
        coroutine = coroutine.cr_await
    caller = next((place for place in reversed(places) if not place.startswith("asyncio.")), "")
    innermost = places[-1] if places else ""
    waiter = getattr(task, "_fut_waiter", None)
    if waiter is None or waiter.done():
        # The run's own pollers wake all the time; only a real wait of the workflow's tells anything.
        return Posture.PARKED if caller.startswith(_POLLERS) else Posture.MOVING
    if caller.startswith(("inspan.core.", "inspan.launch.")):
        return Posture.PARKED
    if innermost.startswith(("asyncio.locks.acquire", "asyncio.queues.")):  # Not an Event: anyio's sockets wait on one.
        return Posture.QUEUED
    on_tasks = isinstance(waiter, asyncio.Task) or type(waiter).__name__ == "_GatheringFuture"
    return Posture.PARKED if on_tasks or innermost.startswith(_TASK_WAITS) else Posture.MOVING


_POLLERS = ("inspan.launch.", "inspan.core.flights.", "inspan.core.control.", "inspan.core.motion.")
_TASK_WAITS = ("asyncio.taskgroups.", "asyncio.tasks._wait", "asyncio.tasks.wait_for")
