"""The lane, from its task to its merge. Code dispatches every stage, so a resume always knows what comes next."""

from __future__ import annotations

from inspan import BadCall, JobFailed, Run
from inspan.lane.build import adopt, build, verify
from inspan.lane.claims import Claims
from inspan.lane.plan import Plan, make_plan
from inspan.lane.report import LaneFailed, OutOfRounds, Report
from inspan.lane.review import review
from inspan.lane.ship import ship
from inspan.lane.spec import Lane, adopts
from inspan.lane.state import Moved, State
from inspan.workspace import Repository, worktree


async def run_lane(run: Run, spec: Lane, /) -> Report:
    """Build or adopt one change, review it, and ship it as far as `spec.until`. For several, give each a scope.

    Raises `LaneFailed` if it is not accepted, and `JobFailed` if a builder or a reviewer gives no usable result.
    """
    if not run.local:
        raise BadCall("a lane verifies and commits on this machine, so its workers must run here; drop --temporal")
    repository = await Repository.open(run.workdir / (spec.repo or ""))
    claims = Claims(run, repository)

    async def planned(*source: object) -> Plan:
        builds = spec.fix or not adopts(spec)
        if not spec.reviewers or (builds and spec.builder is None):
            _ = run.worker  # If there is none, say so before a branch is made and a build is paid for.
        return await make_plan(spec, repository, claims, run.say)

    plan = await run.step("plan", planned, spec.task, spec.issue, spec.adopt, spec.pr, spec.base, spec.part_of)
    async with worktree(run, repo=repository.root, base=plan.base, start=plan.start, keep_branch=True) as tree:
        lane = State(run, spec, plan, tree, claims)
        try:
            await _stages(lane)
        except (LaneFailed, JobFailed):
            await lane.end()
            raise
        lane.enter("done")
        await lane.end()
    return lane.report


async def _stages(lane: State) -> None:
    await (adopt(lane) if adopts(lane.spec) else build(lane, []))
    while True:
        findings = await verify(lane) or await review(lane)
        moved = await (_send_back(lane, findings) if findings else ship(lane))
        if moved:
            lane.follow(moved)
        elif findings:
            await build(lane, findings)
        else:
            return


async def _send_back(lane: State, findings: list[str]) -> Moved | None:
    """Fails the lane if it may not build again, unless someone has put a new head on the branch since."""
    spec, builds = lane.spec, len(lane.built)

    async def sent_back() -> Moved | None:
        if moved := await lane.moved():
            return moved
        listed = "".join(f"\n- {finding:.2000}" for finding in findings[:20])
        failed = f"commit {lane.head.commit:.12} did not pass"
        remedy = f"put a fix on {lane.remote_branch}, then: {lane.run.command('resume')}"
        if adopts(spec) and not spec.fix:
            lane.fail(f"{failed}, and without --fix no builder is launched:{listed}", remedy)
        if builds >= spec.rounds:
            raise OutOfRounds(f"{failed}, and that was round {builds} of {spec.rounds}:{listed}", remedy, lane.report)
        return None

    return await lane.step(f"send-back-{lane.number}", sent_back)
