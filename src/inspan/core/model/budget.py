"""What is spent, and how much may be."""

from __future__ import annotations

import math
from dataclasses import dataclass

from inspan.core.model.errors import BadCall


@dataclass(frozen=True, slots=True)
class Usage:
    """The spending of one launch, or the sum of several."""

    launches: int = 0
    input_tokens: int = 0
    """Cached input included."""
    output_tokens: int = 0
    cost: float | None = None
    """US dollars, summed over the launches whose cost is known. None if there is no such launch."""
    estimated: bool = False
    """Whether some of `cost` comes from a price list and not from the harness."""
    unpriced: int = 0
    """How many of `launches` are missing from `cost`."""
    turns: int = 0
    """Model requests, where the harness shows them."""
    context_tokens: int = 0
    """The input of the latest model request, where the harness shows it."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, later: Usage) -> Usage:
        costs = [cost for cost in (self.cost, later.cost) if cost is not None]
        return Usage(
            launches=self.launches + later.launches,
            input_tokens=self.input_tokens + later.input_tokens,
            output_tokens=self.output_tokens + later.output_tokens,
            cost=round(sum(costs), 10) if costs else None,
            estimated=self.estimated or later.estimated,
            unpriced=self.unpriced + later.unpriced,
            turns=self.turns + later.turns,
            context_tokens=later.context_tokens or self.context_tokens,
        )


@dataclass(frozen=True, slots=True)
class Budget:
    """Limits for a whole run, across restarts and harnesses. None is no limit; `cost` is in US dollars."""

    launches: int | None = None
    cost: float | None = None
    tokens: int | None = None

    def __post_init__(self) -> None:
        for name, limit in (("launches", self.launches), ("cost", self.cost), ("tokens", self.tokens)):
            if limit is not None and not (isinstance(limit, int | float) and 0 <= limit < math.inf):
                raise BadCall(f"a budget's {name} must be a number, 0 or more, not {limit!r}")
