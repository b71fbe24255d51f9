"""Admits launches in the order that they ask, within the concurrency bound and the budget."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass

from inspan.core.line import Line
from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import Blocker
from inspan.core.motion import Motion

FIRST_GUESS = Usage(launches=1, input_tokens=500_000, cost=2.0)
"""What a launch is taken to spend until its worker has finished one."""


@dataclass(eq=False, slots=True)
class Slot:
    worker: str
    usage: Usage = Usage()  # noqa: RUF009
    """What its launch has reported so far."""


class Gate:
    def __init__(
        self, concurrency: int, budget: Budget, spent: Usage, dearest: dict[str, Usage], motion: Motion, resume: str
    ) -> None:
        self.budget = budget
        self.spent = spent
        self._concurrency = concurrency
        self._dearest = dearest
        self._unpriced = {worker for worker, usage in dearest.items() if _is_unpriced(usage)}
        self._motion = motion
        self._resume = resume
        self._slots: set[Slot] = set()
        self._line = Line()
        self._freed = asyncio.Event()

    def expect(self, worker: str, price: float) -> None:
        """For a worker that states its price beforehand."""
        self._dearest[worker] = _larger(Usage(cost=price), self._dearest.get(worker, Usage()))

    async def enter(self, worker: str) -> Slot:
        async with self._line:
            while not self._has_room(worker):
                if not self._slots:
                    await self._motion.suspend(self._exhausted())
                self._freed.clear()
                await self._freed.wait()
        if self.budget.cost is not None and worker in self._unpriced:
            message = f"{worker} reports tokens of a model whose price is unknown, so the cost limit cannot hold"
            await self._motion.suspend(Blocker("price", message, f"{self._resume} --max-cost none --max-tokens N"))
        return self.occupy(worker)

    def occupy(self, worker: str) -> Slot:
        """A slot for a launch that is running already."""
        slot = Slot(worker)
        self._slots.add(slot)
        return slot

    def leave(self, slot: Slot, usage: Usage | None = None, *, typical: bool = False) -> None:
        """`typical` says that `usage` shows what this worker's launches cost, as an early crash does not."""
        self._slots.remove(slot)
        self._freed.set()
        if usage:
            self.spent += usage
            if _is_unpriced(usage):
                self._unpriced.add(slot.worker)
            if typical:
                self._dearest[slot.worker] = _larger(usage, self._dearest.get(slot.worker, Usage()))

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
