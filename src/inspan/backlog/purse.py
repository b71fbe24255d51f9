"""Whether the budget would see another task through, once those that have begun are finished."""

from __future__ import annotations

from collections.abc import Collection

from inspan import Budget, Run, Usage

_FIRST_GUESS = {"launches": 1, "cost": 2.0, "tokens": 500_000}
"""Of a launch, until one has ended."""


class Purse:
    def __init__(self, run: Run, budget: Budget) -> None:
        self._run = run
        self._limits: dict[str, float] = {
            name: it for name in _FIRST_GUESS if (it := getattr(budget, name)) is not None
        }
        self._dearest = dict.fromkeys(self._limits, 0.0)

    def learn_from(self, task: Usage) -> None:
        self._dearest = {name: max(most, _of(task, name)) for name, most in self._dearest.items()}

    def covers(self, launches: int, begun: Collection[Usage]) -> bool:
        """A new task of at least that many launches. Each task is taken to be as dear as the dearest so far."""
        for name, limit in self._limits.items():
            whole = max(self._dearest[name], launches * self._per_launch(name))
            owed = sum(max(whole - _of(spent, name), self._per_launch(name)) for spent in begun)
            if round(_of(self._run.usage, name) + owed + whole, 10) > limit:
                return False
        return True

    def covers_a_launch(self) -> bool:
        usage = self._run.usage
        return all(_of(usage, name) + (self._per_launch(name) or 1e-9) <= it for name, it in self._limits.items())

    def _per_launch(self, name: str) -> float:
        usage = self._run.usage
        return _of(usage, name) / usage.launches if usage.launches else _FIRST_GUESS[name]


def _of(usage: Usage, name: str) -> float:
    return float(getattr(usage, name) or 0)
