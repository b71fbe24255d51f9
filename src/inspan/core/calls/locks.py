"""`run.lock`: turns across tasks and runs, in a way that a pause and `status` can see."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from inspan.core.activity import Activity
from inspan.core.model.errors import BadCall, Blocker, LockBusy
from inspan.core.reporter import Reporter
from inspan.core.seams.locks import LockQueue, Obstacle


class Locks:
    def __init__(self, queue: LockQueue, activity: Activity, reporter: Reporter) -> None:
        self._queue = queue
        self._activity = activity
        self._reporter = reporter
        self._held: ContextVar[tuple[int, ...]] = ContextVar("inspan_tickets", default=())
        self._obstacles: Mapping[int, Obstacle] = {}
        self._moved = asyncio.Event()

    def look(self) -> None:
        """Wake the waiters if anything ahead of them has changed."""
        if self._obstacles and self._obstacles != (now := self._queue.obstacles()):
            self._obstacles = now
            self._moved.set()
            self._moved = asyncio.Event()

    def tie(self, launch: Path) -> None:
        if held := self._held.get():
            self._queue.tie(held, launch)

    def take(self, lock: Lock) -> int:
        self.look()
        ticket = self._queue.take(lock.name, lock.scope, shared=lock.shared, holding=self._held.get())
        self._held.set((*self._held.get(), ticket))
        lock.tickets.append(ticket)
        if obstacle := self._queue.obstacles().get(ticket):
            self._obstacles = {**self._obstacles, ticket: obstacle}
            if not lock.wait and obstacle.kind != "earlier pass":
                self.give_back(lock)
                raise LockBusy(lock.name, obstacle.holder, obstacle.next)
        return ticket

    async def acquire(self, lock: Lock) -> None:
        ticket = self.take(lock)
        try:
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
        while lock.wait and (obstacle := self._obstacles.get(ticket)):
            message = f"the lock {lock.name!r} is held by {obstacle.holder}"
            if stuck := obstacle.kind == "deadlock":
                message += ", which is itself waiting for this branch; take locks in one order, and each once"
            # Behind a holder of this pass, it is for that holder to say whether the run can move.
            blocker = None if obstacle.kind == "this pass" else Blocker("lock", message, obstacle.next)
            if blocker:
                self._reporter.tell("waiting", lock.scope, message)
            with self._activity.blocked(blocker, patient=lambda: bool(blocker) and not stuck):  # noqa: B023
                while self._obstacles.get(ticket) == obstacle:
                    await self._moved.wait()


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
