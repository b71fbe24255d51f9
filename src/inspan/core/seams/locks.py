"""The seam between `run.lock` and wherever the runs of a machine queue for their locks."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class Obstacle(NamedTuple):
    """What a ticket waits for."""

    holder: str
    """A run, and a scope in it."""
    is_this_pass: bool
    next: str


class LockQueue(Protocol):
    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        """A ticket at the end of that lock's queue. `holding` are the tickets that cannot be returned before it."""

    def obstacle(self, ticket: int, *, earlier_passes: bool = False) -> Obstacle | None:
        """The first ticket in its way. Those that a killed controller of this run left count only if asked for."""

    def closes_a_circle(self, ticket: int) -> bool:
        """Whether it waits, through others, for a ticket that its taker is holding."""

    def tie(self, tickets: Sequence[int], launch: Path) -> None:
        """Keep the tickets in force while that launch lives, even if this controller does not."""

    def give_back(self, ticket: int) -> None: ...
