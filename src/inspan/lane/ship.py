"""Taking a reviewed head as far as the lane may go.

Each stage is one recorded step, whose value is what it did or that the head had moved. So a replay takes the same way
through the lane as the first pass, however far `allow` has since extended it.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inspan import Told
from inspan.lane import migration, pull_feedback, pull_merge, pull_queue, pulls
from inspan.lane.branches import Moved
from inspan.lane.report import PullRequest
from inspan.lane.shipment import Shipment
from inspan.lane.spec import Until, uses_github
from inspan.lane.steps import Steps
from inspan.workspace import GitError
from inspan.workspace.queue.member import Change, merge_in_turn


@dataclass(frozen=True)
class Shipped:
    moved: Moved | None = None
    pr: PullRequest | None = None
    merged: str | None = None
    approved: bool = False


async def ship(lane: Shipment, steps: Steps) -> Moved | None:
    """None once the head is shipped."""
    spec, report = lane.spec, lane.history.report
    stages: dict[Until, Callable[[Shipment], Awaitable[Shipped]]] = {"commit": _leave_on_branch}
    if uses_github(spec) and spec.until != "commit":
        stages["pr"] = _open_pull_request
    if spec.until == "merge":
        stages["merge"] = _merge_pull_request if uses_github(spec) else _merge_locally
    approval = _Approval(lane)
    await steps.explaining(lane.branches.stack.require_current(lane.history.head.commit))
    for stage, act in stages.items():
        lane.history.enter(stage)
        shipped = await _ship_stage(lane, steps, stage, act, approval)
        if shipped.moved:
            return shipped.moved
        if shipped.pr:
            report.pr, lane.branches.tips["remote"] = shipped.pr, lane.history.head.commit
        report.shipped, report.merged = stage, shipped.merged
        lane.history.head.approved |= shipped.approved
    if report.merged:
        return None
    shipped = await steps.listening(_follow_up, lane)
    report.merged = shipped.merged
    return shipped.moved


class _Approval:
    """Asks at most once in a pass, and only when a stage is about to act."""

    def __init__(self, lane: Shipment) -> None:
        self._lane = lane
        self.given = False

    async def ask(self) -> None:
        lane, head = self._lane, self._lane.history.head
        name = "approve" if lane.history.number == 1 else f"approve-{lane.history.number}"
        action = {"commit": "Accept {}", "pr": "Open a pull request with {}", "merge": "Merge {}"}[lane.spec.until]
        question = f"{action.format(head.commit[:12])} for {lane.plan.base}? {lane.plan.title} ({head.stat})"
        lane.history.enter("approve")
        texts = {} if migration.was_asked_before(lane.run, lane.history.number) else await pulls.texts_to_publish(lane)
        show: dict[str, str | Path] = {"commit": head.commit, "change.diff": head.diff_file, **texts}
        if not await lane.run.decide(name, question, show=show):
            again = lane.run.command("resume", "--redo", lane.run.prefix + name)
            head.refused = lane.run.reason(name)
            refusal = f"commit {head.commit:.12} was not approved{head.refused and f' ({head.refused})'}"
            hint = "To have it changed, say how by `inspan tell`"
            lane.history.fail(f"{refusal}; it stays on {lane.branches.own}. {hint}", again)
        self.given = True


async def _ship_stage(
    lane: Shipment, steps: Steps, stage: Until, act: Callable[[Shipment], Awaitable[Shipped]], approval: _Approval
) -> Shipped:
    asks = lane.spec.approve and (stage != "commit" or lane.spec.until == "commit")

    async def shipped() -> Shipped:
        if below := await lane.branches.stack.holding_back(lane.history.head.commit, stage):
            names = ", ".join(it.branch for it in below)
            await lane.run.block("base", f"it is stacked on {names}, which must first be allowed until {stage} too")
        if asks and not approval.given:
            if moved := await lane.branches.moved():
                return Shipped(moved)
            await approval.ask()
            lane.history.enter(stage)
        if moved := await lane.branches.moved():
            return Shipped(moved)
        return replace(await act(lane), approved=approval.given)

    try:
        return await steps.do(f"ship-{lane.history.number}/{stage}", shipped)
    except Told:
        if stage == "merge" and (merged := await steps.explaining(_call_off_the_merge(lane))):
            return Shipped(merged=merged, approved=approval.given)
        raise


async def _call_off_the_merge(lane: Shipment) -> str | None:
    """The merge commit, if it is too late."""
    if uses_github(lane.spec):
        return await pull_queue.call_off(lane)
    tip = await lane.branches.base_tip()
    return tip if await lane.branches.repository.contains(tip, lane.history.head.commit) else None


async def _follow_up(lane: Shipment) -> Shipped:
    if lane.history.report.shipped != "pr" or lane.history.head.commit in lane.pushed:
        return Shipped()
    ending = await pull_feedback.follow_up(lane)
    return Shipped(ending) if isinstance(ending, Moved) else Shipped(merged=ending)


async def _leave_on_branch(lane: Shipment) -> Shipped:
    repository, adopted, commit = lane.branches.repository, lane.plan.adopted, lane.history.head.commit
    await lane.branches.restore_own()
    if (
        adopted
        and "local" in lane.branches.tips
        and commit in lane.history.built
        and not await repository.checkout_of(adopted)
    ):
        with suppress(GitError):  # It only fast-forwards. The fixes are on the lane's own branch in any case.
            await repository.fetch(".", f"{commit}:refs/heads/{adopted}")
    return Shipped()


async def _merge_locally(lane: Shipment) -> Shipped:
    await pulls.require_issue_stays_open(lane, None)

    def show_place(place: int | None) -> None:
        lane.history.report.place = place
        lane.history.publish()

    change = Change(lane.history.head.commit, lane.spec.verify, lane.spec.timeout, through_hooks=True)
    admit = partial(lane.branches.require_all_reviewed, remote=False)
    merged = await merge_in_turn(lane.proving, change, admit=admit, show_place=show_place)
    return Shipped(merged=merged)


async def _open_pull_request(lane: Shipment) -> Shipped:
    pull = await pulls.publish(lane)
    return Shipped(pr=PullRequest(pull.number, pull.url, pull.branch))


async def _merge_pull_request(lane: Shipment) -> Shipped:
    ending = await pull_merge.merge(lane)
    return Shipped(ending) if isinstance(ending, Moved) else Shipped(merged=ending)
