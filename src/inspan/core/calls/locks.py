"""`run.lock`: turns across tasks and runs, in a way that a pause and `status` can see."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from inspan.core.activity import Activity
from inspan.core.fifo import Fifo
from inspan.core.model.errors import BadCall, Blocker, LockBusy
from inspan.core.reporter import Reporter
from inspan.core.seams.locks import LockQueue, Obstacle


class Locks:
    def __init__(self, queue: LockQueue, activity: Activity, reporter: Reporter) -> None:
        self._queue = queue
        self._activity = activity
        self._reporter = reporter
        self._held: ContextVar[tuple[int, ...]] = ContextVar("inspan_tickets", default=())
        self._waiters: dict[str, Fifo] = defaultdict(Fifo)  # Only the first for each lock asks the queue.
        self._clear: set[int] = set()
        """Tickets with no launch of an earlier pass in their way, or whose holder has adopted that launch."""
        self._moved = asyncio.Event()

    def look(self) -> None:
        self._moved.set()
        self._moved = asyncio.Event()

    def tie(self, launch: Path) -> None:
        if held := self._held.get():
            self._queue.tie(held, launch)

    def take(self, lock: Lock) -> tuple[int, Obstacle | None]:
        self._activity.gate = self._wait_for_earlier_passes
        ticket = self._queue.take(lock.name, lock.scope, shared=lock.shared, holding=self._held.get())
        self._held.set((*self._held.get(), ticket))
        lock.tickets.append(ticket)
        if (obstacle := self._queue.obstacle(ticket)) and not lock.wait:
            self.give_back(lock)
            raise LockBusy(lock.name, obstacle.holder, obstacle.next)
        return ticket, obstacle

    async def acquire(self, lock: Lock) -> None:
        ticket, obstacle = self.take(lock)
        try:
            if obstacle:
                await self._activity.call(self._wait, lock, ticket)
        except BaseException:
            self.give_back(lock)
            raise

    def give_back(self, lock: Lock) -> None:
        ticket = next((it for it in reversed(self._held.get()) if it in lock.tickets), lock.tickets[0])
        lock.tickets.remove(ticket)
        self._held.set(tuple(it for it in self._held.get() if it != ticket))
        self._queue.give_back(ticket)
        self.look()

    async def _wait(self, lock: Lock, ticket: int) -> None:
        message = f"the lock {lock.name!r} is held by a branch that waits for this one; take locks in one order"
        in_a_circle = self._queue.closes_a_circle(ticket)
        with self._activity.blocked(Blocker("lock", message, self._reporter.resume), internal=not in_a_circle):
            async with self._waiters[lock.name]:
                while obstacle := self._queue.obstacle(ticket):
                    blocker = Blocker("lock", f"the lock {lock.name!r} is held by {obstacle.holder}", obstacle.next)
                    if is_for_others := not (obstacle.is_this_pass or in_a_circle):
                        self._reporter.tell("waiting", lock.scope, blocker.message)
                    with self._activity.blocked(blocker, patient=lambda: True) if is_for_others else nullcontext():
                        while self._queue.obstacle(ticket) == obstacle:
                            await self._moved.wait()

    async def _wait_for_earlier_passes(self, kind: str) -> None:
        """A resume gets its lock at once, to adopt what runs under it. No other branch starts work meanwhile."""
        for ticket in self._held.get():
            while (
                kind != "adoption" and ticket not in self._clear and self._queue.obstacle(ticket, earlier_passes=True)
            ):
                await self._moved.wait()
            self._clear.add(ticket)


@dataclass(frozen=True)
class Lock:
    """What `run.lock` gives. Several tasks can use the same one."""

    _locks: Locks
    name: str
    scope: str
    shared: bool
    wait: bool
    tickets: list[int] = field(default_factory=list)

    async def __aenter__(self) -> None:
        await self._locks.acquire(self)

    async def __aexit__(self, *_: object) -> None:
        self._locks.give_back(self)

    def __enter__(self) -> None:
        if self.wait:
            raise BadCall("run.lock(...) needs `async with`, unless it has wait=False")
        self._locks.take(self)

    def __exit__(self, *_: object) -> None:
        self._locks.give_back(self)
