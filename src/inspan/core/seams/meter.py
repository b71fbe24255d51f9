"""The seam between one run and the spending of all the user's runs, which may have a limit for each day."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from inspan.core.model.budget import Usage
from inspan.core.model.errors import Blocker
from inspan.core.model.worker import Worker


class Charge(NamedTuple):
    """What one launch has spent so far."""

    launch: str
    worker: str
    started: float
    ended: float | None
    usage: Usage
    cut_short: bool = False
    """If so, a missing cost does not show that its worker has no price: some CLIs state it last."""


class Meter(Protocol):
    @property
    def has_limited(self) -> bool:
        """Whether there has been a limit at any time in this pass."""

    async def admit(self, worker: Worker, expected: float, charge: Charge, *, claim: bool) -> Blocker | None:
        """What is in the way of a launch that may cost `expected`. If nothing is, a `claim` enters its `charge`.

        A blocker with an `until`, or of the kind `lock`, passes by itself.
        """

    def enter(self, charge: Charge) -> None:
        """It takes the place of that launch's earlier one. Never raises."""

    def strike(self, launch: str) -> None:
        """It never started. Never raises."""

    def left(self, moment: float) -> float | None:
        """Dollars of that day's limit, or None if there is no limit. Never raises."""
