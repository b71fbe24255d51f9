"""Putting a lane's parts together, and the short stages that have no file of their own."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial

from inspan import BadCall, Run
from inspan._secrets import start_of
from inspan.lane import migration, trial
from inspan.lane.branches import Branches, Moved
from inspan.lane.build import Builder
from inspan.lane.claims import Claims
from inspan.lane.history import History
from inspan.lane.plan import Plan, make_plan, tidy
from inspan.lane.proof import Prover
from inspan.lane.report import OutOfRounds, Revision
from inspan.lane.review import Reviewers
from inspan.lane.ship import ship
from inspan.lane.shipment import Shipment
from inspan.lane.spec import Lane, adopts
from inspan.lane.steps import Steps
from inspan.workspace import GitError, Repository
from inspan.workspace.checkouts.site import Site
from inspan.workspace.checkouts.working import Working
from inspan.workspace.worktrees import open_site


class Stages:
    def __init__(self, run: Run, spec: Lane, plan: Plan, site: Site, claims: Claims) -> None:
        self._run, self._spec, self._plan, self._site = run, spec, plan, site
        working = self._working = Working(site, plan.start)
        proving = trial.proving_for(run, spec, site)
        history = self.history = History(run, spec, plan, site)
        branches = self.branches = Branches(run, plan, history, working)
        steps = self.steps = Steps(run, history.report, branches, claims, [*plan.claims, f"branch {site.branch}"])
        self.prover = Prover(run, spec, plan, history, steps, branches, proving)
        self.builder = Builder(run, spec, history, steps, branches, working, self.prover)
        self.reviewers = Reviewers(run, spec, history, steps, proving)
        self.ship = partial(ship, Shipment(run, spec, plan, history, branches, proving), steps)

    @classmethod
    async def open(cls, run: Run, spec: Lane) -> Stages:
        repository = await Repository.open(run.workdir / (spec.repo or ""))
        claims = Claims(run, repository)
        source = (spec.task, spec.issue, spec.adopt, spec.pr, spec.base, spec.part_of)
        plan = await run.step("plan", partial(_plan_and_try, run, spec, repository, claims), *source)
        site, _ = await open_site(run, repository, plan.base, plan.start)
        stages = cls(run, spec, plan, site, claims)
        if plan.trial is None:  # Release 0.1.0 made the plan.
            await migration.upgrade(run, stages._working, plan.start)
        stages.history.publish()
        return stages

    async def adopt(self) -> Revision:
        return await self.steps.do("adopted", self._adopt)

    async def send_back(self, findings: list[str]) -> Moved | None:
        """Fails the lane if it may not build again, unless someone has put a new head on the branch since."""
        return await self.steps.do(f"send-back-{self.history.number}", self._send_back, findings)

    async def end(self) -> None:
        """Let go of the claims, remove what is no longer needed, and publish the last report."""
        report, working, released = self.history.report, self._working, self.steps.subjects
        if report.stage == "done" and not (report.merged or adopts(self._spec) or self._run.prefix):
            # `allow` may still ship this change, so no other lane may take it up, nor build the same again.
            released = self._plan.claims if self._plan.part_of else []
        if self._run.dry_run:
            return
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

    async def _send_back(self, findings: list[str]) -> Moved | None:
        if moved := await self.branches.moved():
            return moved
        spec, history, builds = self._spec, self.history, len(self.history.built)
        listed = "".join(f"\n- {start_of(finding, 2000)}" for finding in findings[:20])
        failed, branch = f"commit {history.head.commit:.12} did not pass", self.branches.remote_branch
        if history.head.screening.in_history:
            history.fail(f"{failed}:{listed}\nRewrite {branch} without the secret.")
        if adopts(spec) and not spec.fix:
            history.fail(f"{failed}, and without --fix no builder is launched:{listed}\nPut a fix on {branch}.")
        if builds >= spec.rounds:
            message = f"{failed}, and that was round {builds} of {spec.rounds}:{listed}"
            raise OutOfRounds(f"{message}\nAllow more rounds, or amend the commit on {branch}.", None, history.report)
        await self.branches.restore_own()
        return None


async def _plan_and_try(run: Run, spec: Lane, repository: Repository, claims: Claims, *source: object) -> Plan:
    """One step, so that a lane which is refused has recorded nothing, and can be taken back."""
    builds = spec.fix or not adopts(spec)
    if not spec.reviewers or (builds and spec.builder is None):
        _ = run.worker  # If there is none, say so before a branch is made and a build is paid for.
    plan = await make_plan(spec, repository, claims, run.say)
    site = Site.of(run, repository, plan.base)
    try:
        proving, adopted = trial.proving_for(run, spec, site), plan.start if plan.adopted else None
        return replace(plan, trial=await trial.try_out(spec, proving, plan.base_tip, task=plan.task, or_else=adopted))
    except BadCall:
        await (site.remove_throwaways() if site.checkout().checkout.exists else site.remove())
        raise
