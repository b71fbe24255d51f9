"""The lane, from its task to its merge. Code dispatches every stage, so a resume always knows what comes next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspan import JobFailed, Run, Told
from inspan.lane.building.sending_back import Sequel
from inspan.lane.heads.branches import Moved
from inspan.lane.report import LaneFailed, PullRequest, Repair, Report, Revision, Setback
from inspan.lane.spec import Lane, Reserved, adopts
from inspan.lane.stages import Stages


@dataclass(frozen=True)
class _Ending:
    """How a head's time ended. It is recorded, so that an amended lane judges only its last head again."""

    head: Revision
    pr: PullRequest | None
    tips: dict[str, str]
    merged: str | None
    sequel: Sequel | None


async def run_lane(
    run: Run, spec: Lane, /, *, after: Sequence[Report] = (), reserved: Reserved | None = None
) -> Report:
    """Build or adopt one change, review it, and ship it as far as `spec.until`. For several, give each a scope.

    `after` has the reports of the lanes that it needs. It is stacked on those that are not merged.
    `reserved` is given each path that a builder changes, and sends the change back by returning a reason.
    Raises `LaneFailed` if it is not accepted, and `JobFailed` if a builder or a reviewer gives no usable result.
    """
    run.listen()
    lane = await Stages.open(run, spec, after, reserved)
    try:
        lane.history.add(await (lane.adopt() if adopts(spec) else lane.builder.build([])))
        with lane.precedence.until_the_lane_stops():
            await _go_from_head_to_head(lane)
    except (LaneFailed, JobFailed):
        await lane.end()
        raise
    lane.history.report.stage = "done"  # Published once it has tidied up, as a backlog never opens a merged one again.
    await lane.end()
    return lane.history.report


async def _go_from_head_to_head(lane: Stages) -> None:
    while ending := await lane.steps.until_settled(f"head-{lane.history.number}", _settle, lane):
        _recall(lane, ending)
        if (sequel := ending.sequel) is None:
            return
        if isinstance(sequel, Repair):
            await lane.precedence.take_if_due(sequel.kind)  # As the pass did that recorded this ending.
        lane.history.add(sequel.revision if isinstance(sequel, Moved) else await lane.builder.build(sequel))


async def _settle(lane: Stages) -> _Ending | None:
    """None if the head is shipped as far as the lane may go for now."""
    try:
        sequel = await _judge_and_ship(lane)
    except Told as told:
        sequel = await lane.back.for_messages(told.messages)
    report, tips = lane.history.report, lane.branches.tips
    if isinstance(sequel, Moved) and sequel.where != "own":
        tips[sequel.where] = sequel.revision.commit
    return _Ending(lane.history.head, report.pr, tips, report.merged, sequel) if sequel or report.merged else None


async def _judge_and_ship(lane: Stages) -> Sequel | None:
    if findings := await lane.prover.verify_head() or await lane.reviewers.review():
        return await lane.back.for_findings(findings)
    try:
        return await lane.ship()
    except Setback as setback:
        return await lane.back.for_repair(setback)


def _recall(lane: Stages, ending: _Ending) -> None:
    report = lane.history.report
    report.revisions[-1], report.pr, report.merged = ending.head, ending.pr, ending.merged
    report.shipped = "merge" if ending.merged else None
    lane.branches.tips = ending.tips
