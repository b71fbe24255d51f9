"""The user's daily limit, as one pass meets it."""

from __future__ import annotations

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from inspan.core.activity import Activity
from inspan.core.fifo import Fifo
from inspan.core.model.budget import Usage
from inspan.core.model.errors import Blocker
from inspan.core.model.worker import Worker
from inspan.core.reporter import Reporter
from inspan.core.seams.clock import Clock
from inspan.core.seams.meter import Charge, Meter
from inspan.core.store.records import Launch

_POLL = 0.2
_POLL_WHEN_SPENT = 2.0
"""The user may raise the limit meanwhile."""


@dataclass
class Day:
    meter: Meter
    clock: Clock
    activity: Activity
    reporter: Reporter
    wait: bool
    _told: set[str] = field(default_factory=set)
    _queue: Fifo = field(default_factory=Fifo)

    async def admit(
        self, launch: str, worker: Worker, stated: Usage, expected: float, *, claim: bool
    ) -> Blocker | None:
        """Wait until the limit has room for that launch. Returns a blocker that no wait would clear."""

        async def ask() -> Blocker | None:
            charge = Charge(launch, worker.name, self.clock.now(), None, stated)
            return await self.meter.admit(worker, expected, charge, claim=claim)

        async with AsyncExitStack() as turn:
            with self.activity.queued():
                await turn.enter_async_context(self._queue)
            with self.activity.working():
                blocker = await ask()
            while (met := blocker) and (met.until or met.kind == "lock"):
                if met.message not in self._told:
                    self._told.add(met.message)
                    self.reporter.tell("waiting", text=met.message)
                with self.activity.blocked(met, patient=(lambda: self.wait) if met.until else lambda: True):
                    while blocker == met:
                        await (self.clock.sleep(_POLL_WHEN_SPENT) if met.until else asyncio.sleep(_POLL))
                        blocker = await ask()
            return blocker

    def count(self, launch: Launch, usage: Usage) -> None:
        self.meter.enter(Charge(launch.id, launch.worker, launch.started, launch.ended, usage, launch.was_cut_short))

    def is_spent(self, launch: Launch) -> bool:
        """The day on which that launch began."""
        return self.meter.left(launch.started) == 0
