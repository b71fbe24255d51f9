"""Putting a lane's parts together, and the short stages that have no file of their own."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from inspan import BadCall, Run
from inspan._secrets import start_of
from inspan.lane import migration
from inspan.lane.building.build import Builder
from inspan.lane.building.proof import Prover
from inspan.lane.building.review import Reviewers
from inspan.lane.building.sending_back import SendingBack
from inspan.lane.heads.branches import Branches
from inspan.lane.heads.history import History
from inspan.lane.heads.steps import Steps
from inspan.lane.planning import trial
from inspan.lane.planning.claims import Claims
from inspan.lane.planning.plan import Plan, make_plan, tidy
from inspan.lane.planning.stack import Stack, stacked
from inspan.lane.report import Report, Revision
from inspan.lane.shipping.precedence import Precedence
from inspan.lane.shipping.ship import ship
from inspan.lane.shipping.shipment import Shipment
from inspan.lane.spec import Lane, Reserved, adopts, may_build
from inspan.workspace import GitError, Repository
from inspan.workspace.checkouts.site import Site
from inspan.workspace.checkouts.working import Working
from inspan.workspace.worktrees import open_site


class Stages:
    def __init__(
        self,
        run: Run,
        spec: Lane,
        plan: Plan,
        site: Site,
        claims: Claims,
        after: Sequence[Report],
        reserved: Reserved | None,
    ) -> None:
        self._run, self._spec, self._plan, self._site = run, spec, plan, site
        working = self._working = Working(site, plan.start)
        proving = trial.proving_for(run, spec, site)
        history = self.history = History(run, spec, plan, site)
        branches = self.branches = Branches(run, plan, history, working, Stack(site.repository, plan, after), reserved)
        steps = self.steps = Steps(run, history, branches, claims, [*plan.claims, f"branch {site.branch}"])
        self.prover = Prover(run, spec, plan, history, steps, branches, proving)
        self.back = SendingBack(run, spec, history, steps, branches, self.prover)
        self.builder = Builder(run, spec, history, steps, branches, working, self.prover, self.back)
        self.reviewers = Reviewers(run, spec, history, steps, proving)
        self.precedence = Precedence(run, spec, history, site.repository)
        self.ship = partial(ship, Shipment(run, spec, plan, history, branches, proving, self.precedence), steps)

    @classmethod
    async def open(cls, run: Run, spec: Lane, after: Sequence[Report], reserved: Reserved | None) -> Stages:
        repository = await Repository.open(run.workdir / (spec.repo or ""))
        claims = Claims(run, repository)
        source = (spec.task, spec.issue, spec.adopt, spec.pr, spec.base, spec.part_of)
        plan = await run.step("plan", partial(_plan_and_try, run, spec, repository, claims, after), *source)
        site, _ = await open_site(run, repository, plan.base, plan.start)
        stages = cls(run, spec, plan, site, claims, after, reserved)
        if plan.trial is None:  # Release 0.1.0 made the plan.
            await migration.upgrade(run, stages._working, plan.start)
        stages.history.publish()
        return stages

    async def adopt(self) -> Revision:
        return await self.steps.do("adopted", self._adopt, listens=False)

    async def end(self) -> None:
        """Let go of the claims, remove what is no longer needed, and publish the last report."""
        report, working, released = self.history.report, self._working, self.steps.subjects
        if report.stage == "done" and not (report.merged or adopts(self._spec) or self._run.prefix):
            # `allow` may still ship this change, so no other lane may take it up, nor build the same again.
            released = self._plan.claims if self._plan.part_of else []
        if self._run.dry_run:
            return
        if report.merged:
            self._run.listen(refusal="it is merged; start a new lane")
            for message in self._run.messages(self.history.heard):
                self._run.say(f"the change was merged before this message came: {start_of(message.text, 200)}")
        with self._run.working, suppress(GitError):
            if working.job:  # A builder may go on there, and git would save none of its ignored files.
                await self._site.remove_throwaways()
                await working.save()
                await self._site.let_go()
            elif not await working.close():
                self._run.say(f"{working.checkout.path} is kept, because it holds work that git cannot save")
            if report.merged:
                await working.delete_branch(self.history.head.commit)
        with self._run.working:
            report.saved = await self._site.saved()
        await self.steps.claims.release(released)
        self.history.publish()

    async def _adopt(self) -> Revision:
        plan = self._plan
        revision = await self.branches.describe(plan.start, "adopted")
        if not revision.stat:
            self.history.fail(f"{plan.adopted} changes no file of {plan.base}, so there is nothing to review")
        await self._working.open()
        self._run.say(f"adopted {plan.adopted} at {revision.commit:.12}")
        return replace(revision, summary=tidy(self._spec.handoff or ""))


async def _plan_and_try(
    run: Run, spec: Lane, repository: Repository, claims: Claims, after: Sequence[Report], *source: object
) -> Plan:
    """One step, so that a lane which is refused has recorded nothing, and can be taken back."""
    if not spec.reviewers or (may_build(spec) and spec.builder is None):
        _ = run.worker  # If there is none, say so before a branch is made and a build is paid for.
    plan = await make_plan(spec, repository, claims, run.say)
    site = Site.of(run, repository, plan.base)
    try:
        proving, adopted = trial.proving_for(run, spec, site), plan.start if plan.adopted else None
        plan = plan if adopted else await stacked(plan, after, proving)
        base = plan.floor or plan.base_tip
        return replace(plan, trial=await trial.try_out(spec, proving, base, task=plan.task, or_else=adopted))
    except BadCall:
        await (site.remove_throwaways() if site.checkout().checkout.exists else site.remove())
        raise
