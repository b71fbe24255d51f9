"""The lanes that this one needs. It starts from their work, and ships no further than they have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from inspan.lane.planning.plan import Plan
from inspan.lane.report import Repair, Report, Setback
from inspan.workspace import MergeRefused, Repository
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.proving import Proving


async def stacked(plan: Plan, after: Sequence[Report], proving: Proving) -> Plan:
    """The plan, starting from the work of `after` unless the base has all of it."""
    repository = proving.site.repository
    results = [it.merged or it.head or plan.start for it in after]
    if all([await repository.contains(plan.start, it) for it in results]):
        return plan
    floor, *others = await commits.independent(repository, results)
    conflicting = []
    for commit in others:
        try:
            tree = await commits.tree_of(repository, await proving.combine(commit, floor))
        except MergeRefused:
            conflicting.append(commit)
        else:
            floor = await commits.commit(repository, tree, [floor, commit], "Merge the changes that the next one needs")
    return replace(plan, start=await proving.site.hold(floor), floor=floor, conflicting=conflicting)


@dataclass(frozen=True)
class Stack:
    repository: Repository
    plan: Plan
    after: Sequence[Report]

    async def under(self, commit: str) -> list[Report]:
        """Those that are not merged, and whose work `commit` would bring along."""
        beyond = await self._beyond_the_base(commit)
        return [it for it in self.after if not it.merged and beyond & {old.commit for old in it.revisions}]

    async def floor_of(self, commit: str, fork_point: str) -> str:
        """Where the lane's own change begins, given the last commit of the base that it has."""
        if not self.plan.floor:
            return fork_point
        beyond, in_floor = await self._beyond_the_base(commit), await self._beyond_the_base(self.plan.floor)
        for floor in (*(it.head for it in self.after if it.head not in in_floor), self.plan.floor):
            if floor in beyond and await self.repository.contains(floor, fork_point):
                return floor
        return fork_point

    def is_floor(self, commit: str) -> bool:
        return commit in (self.plan.floor, *(it.head for it in self.after))

    def owner_of(self, branch: str) -> Report | None:
        """The lane whose pull request is from that branch."""
        return next((it for it in self.after if it.pr and it.pr.branch == branch), None)

    async def require_current(self, commit: str) -> None:
        """Raises `Setback` if `commit` stands on a round of another lane that has since been replaced."""
        beyond = await self._beyond_the_base(commit)
        for it in self.after:
            old = next((old.commit for old in reversed(it.revisions) if old.commit in beyond), None)
            if old and it.head and not await self.repository.contains(it.head, old):
                why = f"the work that this change stands on, {it.title!r}, has changed from {old:.12} to {it.head:.12}"
                raise Setback(Repair("stack", [why], merge=[it.head], instead_of=old), why)

    async def _beyond_the_base(self, commit: str) -> set[str]:
        if not self.plan.floor:
            return set()
        return set((await self.repository.git("rev-list", commit, f"^{self.plan.base_tip}", "--")).split())
