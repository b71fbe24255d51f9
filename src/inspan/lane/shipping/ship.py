"""Taking a reviewed head as far as the lane may go.

Each stage is one recorded step, whose value is what it did or that the head had moved. So a replay takes the same way
through the lane as the first pass, however far `allow` has since extended it.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from inspan import Told
from inspan.lane.heads.branches import Moved
from inspan.lane.heads.steps import Steps
from inspan.lane.report import PullRequest
from inspan.lane.shipping import pull_feedback, pull_merge, pull_queue, pulls
from inspan.lane.shipping.approval import Approval
from inspan.lane.shipping.shipment import Shipment
from inspan.lane.spec import Until, uses_github
from inspan.workspace import GitError
from inspan.workspace.queue.member import Change, merge_in_turn


@dataclass(frozen=True)
class Shipped:
    moved: Moved | None = None
    pr: PullRequest | None = None
    merged: str | None = None
    approved: bool = False


async def ship(lane: Shipment, steps: Steps) -> Moved | None:
    """None once the head is shipped. Raises `Setback`, and `Told` unless the message comes too late."""
    approval, report = Approval(lane), lane.history.report
    try:
        return await _ship(lane, steps, approval)
    except Told:
        approval.recall_refusal()
        report.merged = await steps.explaining(_call_off_the_merge(lane))
        if not report.merged:
            raise
        lane.history.head.approved |= approval.given
        return None


async def _ship(lane: Shipment, steps: Steps, approval: Approval) -> Moved | None:
    spec, report = lane.spec, lane.history.report
    if not lane.history.head.stat:
        return await steps.listening(_end_with_no_change, lane)
    stages: dict[Until, Callable[[Shipment], Awaitable[Shipped]]] = {"commit": _leave_on_branch}
    if uses_github(spec) and spec.until != "commit":
        stages["pr"] = _open_pull_request
    if spec.until == "merge":
        stages["merge"] = _merge_pull_request if uses_github(spec) else _merge_locally
    await steps.explaining(lane.branches.stack.require_current(lane.history.head.commit))
    for stage, act in stages.items():
        lane.history.enter(stage)
        shipped = await _ship_stage(lane, steps, stage, act, approval)
        if shipped.moved:
            return shipped.moved
        _take_note(lane, stage, shipped)
    if report.merged:
        return None
    earlier = None if "pr" in stages else await steps.until_settled(_step(lane, "pr"), _only_if_recorded)
    if earlier and earlier.pr:
        _take_note(lane, "pr", earlier)  # Less authority than on an earlier pass takes no pull request back.
    lane.history.publish()  # What follows may block it, and its pull request must be known by then.
    shipped = await steps.listening(_follow_up, lane)
    report.merged = shipped.merged
    if not (shipped.merged or shipped.moved) and (messages := lane.run.messages(lane.history.heard)):
        raise Told(messages)  # It came as the last stage ended, and no next one will hear it.
    return shipped.moved


async def _ship_stage(
    lane: Shipment, steps: Steps, stage: Until, act: Callable[[Shipment], Awaitable[Shipped]], approval: Approval
) -> Shipped:
    asks = lane.spec.approve and (stage != "commit" or lane.spec.until == "commit")

    async def shipped() -> Shipped:
        await lane.branches.require_those_below_at(stage)
        if asks and not approval.given:
            if moved := await lane.branches.moved():
                return Shipped(moved)
            await approval.ask()
            lane.history.enter(stage)
        if moved := await lane.branches.moved():
            return Shipped(moved)
        return replace(await act(lane), approved=approval.given)

    return await steps.do(_step(lane, stage), shipped)


def _step(lane: Shipment, stage: Until) -> str:
    return f"ship-{lane.history.number}/{stage}"


async def _only_if_recorded() -> Shipped | None:
    return None


def _take_note(lane: Shipment, stage: Until, shipped: Shipped) -> None:
    report, head = lane.history.report, lane.history.head
    if shipped.pr:
        report.pr, lane.branches.tips["remote"] = shipped.pr, head.commit
    report.shipped, report.merged = stage, shipped.merged
    head.approved |= shipped.approved


async def _end_with_no_change(lane: Shipment) -> Moved | None:
    """The head is a commit of the base, and its reviewers have found the task done there."""
    if moved := await lane.branches.moved():
        return moved
    report = lane.history.report
    report.merged = report.head
    closing = f"; close issue #{report.issue} yourself" if report.issue and not report.part_of else ""
    lane.run.say(f"{report.base} already does what the task asks, so nothing is changed{closing}")
    return None


async def _call_off_the_merge(lane: Shipment) -> str | None:
    """The merge commit, if it is too late."""
    if lane.history.report.pr:
        return await pull_queue.call_off(lane)
    repository = lane.branches.repository
    async with lane.run.lock(repository.lock_name("merge")):  # Another lane may be landing it.
        tip = await lane.branches.base_tip()
    return tip if await repository.contains(tip, lane.history.head.commit) else None


async def _follow_up(lane: Shipment) -> Shipped:
    if lane.spec.until != "pr" or lane.history.head.commit in lane.pushed:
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
    change = Change(lane.history.head.commit, lane.spec.verify, lane.spec.timeout, through_hooks=True)
    admit = partial(lane.branches.require_all_reviewed, remote=False)
    merge = partial(merge_in_turn, lane.proving, change, admit=admit, show_place=lane.history.show_place)
    return Shipped(merged=await lane.precedence.queue(merge))


async def _open_pull_request(lane: Shipment) -> Shipped:
    pull = await pulls.publish(lane)
    return Shipped(pr=PullRequest(pull.number, pull.url, pull.branch))


async def _merge_pull_request(lane: Shipment) -> Shipped:
    ending = await pull_merge.merge(lane)
    return Shipped(ending) if isinstance(ending, Moved) else Shipped(merged=ending)
