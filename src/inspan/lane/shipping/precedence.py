"""A lane that the base has twice moved away from merges next, or busy neighbours would use up its repairs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager

from inspan import Run
from inspan.lane.heads.history import History
from inspan.lane.spec import Lane, uses_github
from inspan.workspace import MergeRefused, Repository

_OF_A_MOVED_BASE = ("conflict", "verify")


class Precedence:
    def __init__(self, run: Run, spec: Lane, history: History, repository: Repository) -> None:
        self._run, self._spec, self._history = run, spec, history
        self._name = repository.lock_name(f"the next merge into {history.report.base}")
        self._holding = ExitStack()
        self._is_held = False

    @contextmanager
    def until_the_lane_stops(self) -> Iterator[None]:
        with self._holding, self._run.if_blocked(self._holding.close):
            yield

    async def queue(self, merge: Callable[[], Awaitable[str]]) -> str:
        """`merge()`, once no other lane has precedence."""
        if not self._is_held:
            async with self._run.lock(self._name, shared=True):
                pass
        try:
            return await merge()
        except MergeRefused as refusal:
            if not await self.take_if_due(refusal.kind):
                raise
        return await merge()  # So that it is repaired for the base as those ahead of it have left it.

    async def take_if_due(self, cause: str) -> bool:
        """Never for a lane that would keep the others waiting for a person, or for GitHub."""
        spec, history = self._spec, self._history
        earlier = {it.repair.kind for it in history.report.revisions if it.repair}
        has_lost_twice = cause in _OF_A_MOVED_BASE and not earlier.isdisjoint(_OF_A_MOVED_BASE)
        if self._is_held or not has_lost_twice or history.repairs >= spec.repairs or spec.approve or uses_github(spec):
            return False
        await (lock := self._run.lock(self._name)).__aenter__()
        self._holding.push(lock)
        self._holding.callback(setattr, self, "_is_held", False)
        self._is_held = True
        return True
