"""Admits launches in the order that they ask, within the concurrency bound and the budget, on a worker that is free."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from inspan.core.activity import Activity
from inspan.core.fifo import Fifo
from inspan.core.jobs.holds import Holds
from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import Blocker
from inspan.core.model.worker import Worker
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch

FIRST_GUESS = Usage(launches=1, input_tokens=500_000, cost=2.0)
"""What a launch is taken to spend until its worker has finished one."""


@dataclass(eq=False, slots=True)
class Slot:
    worker: str
    usage: Usage = Usage()  # noqa: RUF009
    """What its launch has reported so far."""


class Admission:
    def __init__(
        self, concurrency: int, budget: Budget, ledger: Ledger, holds: Holds, activity: Activity, resume: str
    ) -> None:
        self.budget = budget
        self.spent = ledger.spent()
        self._concurrency = concurrency
        self._dearest = ledger.dearest()
        self._unpriced = {worker for worker, usage in self._dearest.items() if _is_unpriced(usage)}
        self._holds = holds
        self._activity = activity
        self._resume = resume
        self._slots: set[Slot] = set()
        self._queue = Fifo()
        self._urgent = 0
        self._freed = asyncio.Event()

    async def acquire(self, workers: Sequence[Worker], *, urgent: bool) -> tuple[Worker, Slot]:
        """The first of `workers` that is not held, and a slot, which the caller must `release`.

        An `urgent` launch goes before those that are queued.
        """
        for worker in workers if self.budget.cost is not None else ():
            if price := stated_price(worker):
                self._expect(worker.name, Usage(cost=price))
        while True:
            worker = await self._holds.pick(workers)
            await self._wait_for_room(worker.name, urgent)
            if blocker := self._cannot_count(worker):
                await self._activity.suspend(blocker)
            # Another job may have found this worker blocked while this one queued.
            if self._holds.first_free(workers) is worker:
                return worker, self.occupy(worker.name)

    async def _wait_for_room(self, worker: str, urgent: bool) -> None:
        self._urgent += urgent
        try:
            async with nullcontext() if urgent else self._queue:
                while not (room := self._has_room(worker)) or (self._urgent and not urgent):
                    if not (room or self._slots):
                        await self._activity.suspend(self._exhausted())
                    self._freed.clear()
                    await self._freed.wait()
        finally:
            if urgent:
                self._urgent -= 1
                self._freed.set()

    def _cannot_count(self, worker: Worker) -> Blocker | None:
        """Why a limit cannot hold for this worker, as its launches have shown."""
        if self.budget.cost is not None and worker.name in self._unpriced:
            message = f"{worker.name} reports tokens of a model whose price is unknown, so the cost limit cannot hold"
            return Blocker("price", message, f"{self._resume} --max-cost none --max-tokens N")
        if getattr(worker, "may_omit_usage", False) and (dearest := self._dearest.get(worker.name)):
            for name in ("cost", "tokens"):
                if getattr(self.budget, name) is not None and not getattr(dearest, name):
                    message = f"{worker.name} does not state its {name}, so that limit cannot hold"
                    return Blocker("price", message, f"{self._resume} --max-{name} none --max-launches N")
        return None

    def occupy(self, worker: str) -> Slot:
        """A slot for a launch that is running already."""
        slot = Slot(worker)
        self._slots.add(slot)
        return slot

    def release(self, slot: Slot) -> None:
        self._slots.discard(slot)
        self._freed.set()

    def count(self, launch: Launch, resets_at: float | None, fix: str | None) -> None:
        """Take in what an ended launch spent, and what it shows of its worker."""
        self.spent += launch.usage
        if _is_unpriced(launch.usage):
            self._unpriced.add(launch.worker)
        if launch.usage.input_tokens > 0 or launch.outcome is None:  # An early crash does not show what a launch costs.
            self._expect(launch.worker, launch.usage)
        self._holds.learn_from(launch, resets_at, fix)

    def _expect(self, worker: str, usage: Usage) -> None:
        self._dearest[worker] = _larger(usage, self._dearest.get(worker, Usage()))

    def expected_cost(self, worker: str) -> float:
        return self._dearest.get(worker, FIRST_GUESS).cost or 0

    def cost_left(self) -> float | None:
        return None if self.budget.cost is None else max(self.budget.cost - (self._so_far().cost or 0), 0)

    def is_overspent(self) -> bool:
        """Whether dollars or tokens have run out, counting what live launches have reported."""
        return _reached(self.budget, self._so_far(), ("cost", "tokens")) is not None

    def _so_far(self) -> Usage:
        return sum((slot.usage for slot in self._slots), self.spent)

    def _has_room(self, worker: str) -> bool:
        budget, running = self.budget, len(self._slots)
        if running >= self._concurrency or _reached(budget, self.spent):
            return False
        if budget.launches is not None and self.spent.launches + running >= budget.launches:
            return False
        if not running or (budget.cost is None and budget.tokens is None):
            return True
        # Beside others, a launch starts only if all of them can be as dear as their worker's dearest so far.
        expected = (_larger(slot.usage, self._dearest.get(slot.worker, FIRST_GUESS)) for slot in self._slots)
        total = sum(expected, self.spent + self._dearest.get(worker, FIRST_GUESS))
        return (budget.cost is None or (total.cost or 0) <= budget.cost) and (
            budget.tokens is None or total.tokens <= budget.tokens
        )

    def _exhausted(self) -> Blocker:
        name = _reached(self.budget, self.spent) or "launches"
        limit, spent = getattr(self.budget, name), getattr(self.spent, name) or 0
        amounts = f"${spent:g} of ${limit:g}" if name == "cost" else f"{spent:,} of {limit:,} {name}"
        higher = round(max(limit, spent) * 2, 2) or 1
        return Blocker("budget", f"the budget is spent: {amounts}", f"{self._resume} --max-{name} {higher}")


def stated_price(worker: Worker) -> float | None:
    return worker.reader(None).usage.cost or None


def _reached(budget: Budget, usage: Usage, names: tuple[str, ...] = ("launches", "cost", "tokens")) -> str | None:
    """The name of a limit that `usage` has reached."""
    for name in names:
        limit = getattr(budget, name)
        if limit is not None and (getattr(usage, name) or 0) >= limit:
            return name
    return None


def _is_unpriced(usage: Usage) -> bool:
    """Some CLIs name their model only in their stream, so this cannot be known before a first launch."""
    return usage.tokens > 0 and usage.cost is None


def _larger(one: Usage, other: Usage) -> Usage:
    return Usage(1, max(one.tokens, other.tokens), 0, max(one.cost or 0, other.cost or 0))
