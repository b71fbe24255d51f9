"""The seam between `run.lock` and wherever the runs of a machine queue for their locks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol


class Obstacle(NamedTuple):
    """What a ticket waits for."""

    holder: str
    """A run, and a scope in it."""
    kind: Literal["this pass", "earlier pass", "other run", "deadlock"]
    """`earlier pass` is a launch of this run that outlived the controller which held the lock."""
    next: str


class LockQueue(Protocol):
    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        """A ticket at the end of that lock's queue. `holding` are the tickets that cannot be returned before it."""

    def obstacles(self) -> Mapping[int, Obstacle]:
        """For each ticket of this pass that must wait."""

    def tie(self, tickets: Sequence[int], launch: Path) -> None:
        """Keep the tickets in force while that launch lives, even if this controller does not."""

    def give_back(self, ticket: int) -> None: ...
