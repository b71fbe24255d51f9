"""The lane, from its task to its merge. Code dispatches every stage, so a resume always knows what comes next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspan import BadCall, JobFailed, Run
from inspan.lane.branches import Moved
from inspan.lane.report import LaneFailed, PullRequest, Repair, Report, Revision, Setback
from inspan.lane.spec import Lane, adopts
from inspan.lane.stages import Stages


@dataclass(frozen=True)
class _Ending:
    """How a head's time ended. It is recorded, so that an amended lane judges only its last head again."""

    head: Revision
    pr: PullRequest | None
    tips: dict[str, str]
    findings: list[str]
    moved: Moved | None
    merged: str | None
    repair: Repair | None = None


async def run_lane(run: Run, spec: Lane, /, *, after: Sequence[Report] = ()) -> Report:
    """Build or adopt one change, review it, and ship it as far as `spec.until`. For several, give each a scope.

    `after` has the reports of the lanes that it needs. It is stacked on those that are not merged.
    Raises `LaneFailed` if it is not accepted, and `JobFailed` if a builder or a reviewer gives no usable result.
    """
    if not run.local:
        raise BadCall("a lane verifies and commits on this machine, so its workers must run here; drop --temporal")
    lane = await Stages.open(run, spec, after)
    try:
        lane.history.add(await (lane.adopt() if adopts(spec) else lane.builder.build([])))
        while ending := await lane.steps.until_settled(f"head-{lane.history.number}", _judge, lane):
            _recall(lane, ending)
            if ending.merged:
                break
            moved = ending.moved
            lane.history.add(moved.revision if moved else await lane.builder.build(ending.findings, ending.repair))
    except (LaneFailed, JobFailed):
        await lane.end()
        raise
    lane.history.enter("done")
    await lane.end()
    return lane.history.report


async def _judge(lane: Stages) -> _Ending | None:
    """None if the head is shipped as far as the lane may go for now."""
    findings = await lane.prover.verify_head() or await lane.reviewers.review()
    moved, setback = None, lane.bounds.setback_for(findings) if findings else None
    if not findings:
        try:
            moved = await lane.ship()
        except Setback as raised:
            findings, setback = raised.repair.findings, raised
    if findings:
        moved = await lane.bounds.send_back(findings, setback)
    report, tips = lane.history.report, lane.branches.tips
    if moved and moved.where != "own":
        tips[moved.where] = moved.revision.commit
    if findings or moved or report.merged:
        return _Ending(
            lane.history.head, report.pr, tips, findings, moved, report.merged, setback.repair if setback else None
        )
    return None


def _recall(lane: Stages, ending: _Ending) -> None:
    report = lane.history.report
    report.revisions[-1], report.pr, report.merged = ending.head, ending.pr, ending.merged
    report.shipped = "merge" if ending.merged else None
    lane.branches.tips = ending.tips
