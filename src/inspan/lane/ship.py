"""Taking a reviewed head as far as the lane may go.

Each stage is one recorded step, whose value is what it did or that the head had moved. So a replay takes the same way
through the lane as the first pass, however far `allow` has since extended it.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from inspan.lane import pull_merge, pulls
from inspan.lane.report import PullRequest
from inspan.lane.spec import Until, uses_github
from inspan.lane.state import Moved, State
from inspan.workspace import GitError


@dataclass(frozen=True)
class Shipped:
    moved: Moved | None = None
    pr: PullRequest | None = None
    merged: str | None = None
    approved: bool = False


async def ship(lane: State) -> Moved | None:
    """None once the head is shipped."""
    spec, report = lane.spec, lane.report
    stages: dict[Until, Callable[[State], Awaitable[Shipped]]] = {"commit": _leave_on_branch}
    if uses_github(spec) and spec.until != "commit":
        stages["pr"] = _open_pull_request
    if spec.until == "merge":
        stages["merge"] = _merge_pull_request if uses_github(spec) else _merge_locally
    approval = _Approval(lane)
    for stage, act in stages.items():
        lane.enter(stage)
        shipped = await _ship_stage(lane, stage, act, approval)
        if shipped.moved:
            return shipped.moved
        if shipped.pr:
            report.pr, lane.tips["remote"] = shipped.pr, lane.head.commit
        report.shipped, report.merged = stage, shipped.merged
        lane.head.approved |= shipped.approved
    return None


class _Approval:
    """Asks at most once in a pass, and only when a stage is about to act."""

    def __init__(self, lane: State) -> None:
        self._lane = lane
        self.given = False

    async def ask(self) -> None:
        lane, head = self._lane, self._lane.head
        name = "approve" if lane.number == 1 else f"approve-{lane.number}"
        action = {"commit": "Accept {}", "pr": "Open a pull request with {}", "merge": "Merge {}"}[lane.spec.until]
        question = f"{action.format(head.commit[:12])} for {lane.plan.base}? {lane.plan.title} ({head.stat})"
        lane.enter("approve")
        if not await lane.run.decide(name, question, show={"commit": head.commit, "change.diff": head.diff_file}):
            again = lane.run.command("resume", "--redo", lane.run.prefix + name)
            lane.fail(f"commit {head.commit:.12} was not approved; it stays on {lane.tree.branch}", again)
        self.given = True


async def _ship_stage(
    lane: State, stage: Until, act: Callable[[State], Awaitable[Shipped]], approval: _Approval
) -> Shipped:
    asks = lane.spec.approve and (stage != "commit" or lane.spec.until == "commit")

    async def shipped() -> Shipped:
        if asks and not approval.given:
            if moved := await lane.moved():
                return Shipped(moved)
            await approval.ask()
            lane.enter(stage)
        if moved := await lane.moved():
            return Shipped(moved)
        return replace(await act(lane), approved=approval.given)

    return await lane.step(f"ship-{lane.number}/{stage}", shipped)


async def _leave_on_branch(lane: State) -> Shipped:
    repository, adopted, commit = lane.repository, lane.plan.adopted, lane.head.commit
    if await repository.tip(lane.tree.branch) is None:
        await lane.tree.reset(commit)
    if adopted and "local" in lane.tips and commit in lane.built and not await repository.checkout_of(adopted):
        with suppress(GitError):  # It only fast-forwards. The fixes are on the lane's own branch in any case.
            await repository.fetch(".", f"{commit}:refs/heads/{adopted}")
    return Shipped()


async def _merge_locally(lane: State) -> Shipped:
    await pulls.require_issue_stays_open(lane, None)
    await lane.require_all_reviewed(await lane.base_tip(), remote=False)
    merged = await lane.tree.merge(lane.head.commit, reverify=lane.spec.verify, timeout=lane.spec.timeout)
    return Shipped(merged=merged)


async def _open_pull_request(lane: State) -> Shipped:
    pull = await pulls.publish(lane)
    return Shipped(pr=PullRequest(pull.number, pull.url, pull.branch))


async def _merge_pull_request(lane: State) -> Shipped:
    ending = await pull_merge.merge(lane)
    return Shipped(ending) if isinstance(ending, Moved) else Shipped(merged=ending)
