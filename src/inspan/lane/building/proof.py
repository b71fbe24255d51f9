"""What code finds out about a commit before a reviewer is paid: screening, the user's hooks, and verify."""

from __future__ import annotations

from dataclasses import dataclass, replace

from inspan import Reject, Run, SetupFailed
from inspan.lane.heads.branches import Branches
from inspan.lane.heads.history import History
from inspan.lane.heads.steps import Steps
from inspan.lane.planning import trial
from inspan.lane.planning.plan import Plan
from inspan.lane.report import Revision, Trial, Verification
from inspan.lane.spec import Lane
from inspan.lane.wording.messages import OWN_MESSAGE
from inspan.lane.wording.prompts import IF_ALREADY_DONE
from inspan.workspace.changes import listed
from inspan.workspace.checkouts import commits
from inspan.workspace.checkouts.proving import HookRefused, Proof, Proving
from inspan.workspace.checkouts.submodules import SubmoduleError


@dataclass(frozen=True)
class Prover:
    run: Run
    spec: Lane
    plan: Plan
    history: History
    steps: Steps
    branches: Branches
    proving: Proving

    async def try_base(self) -> None:
        """Before a builder is paid under other commands than those that the lane began with."""

        async def tried(*_: object) -> Trial:
            return await trial.try_out(self.spec, self.proving, base, task=plan.task, or_else=report.head)

        plan, report = self.plan, self.history.report
        base = plan.floor or plan.base_tip
        if not (report.trial and trial.is_current(report.trial, self.spec)):
            report.trial = await self.run.step("trial", tried, base, *self._commands)
            self.history.publish()

    async def breaks(self, base: str) -> str | None:
        """How verify fails on that commit of the base alone, if it passed on the base that the lane began with."""
        tried = self.history.report.trial
        if not (tried and tried.passed and trial.is_current(tried, self.spec)):
            return None
        try:
            return (await self._verify(base)).failure
        except (SetupFailed, SubmoduleError) as error:
            return str(error)

    async def verify_head(self) -> list[str]:
        """Unless its build has proved it with these commands. Returns a failure, or screening's, as a finding."""
        head = self.history.head
        if head.screening.refusal:
            return [head.screening.refusal]

        async def verified() -> Verification:
            try:
                proof = await self._verify(head.commit)
            except (SetupFailed, SubmoduleError) as error:
                return trial.verification(self.spec, str(error))
            return trial.verification(self.spec, proof.failure, proof.ran.output)

        if not (head.verify and trial.is_current(head.verify, self.spec)):
            self.history.enter("verify")
            name = f"verify-{self.history.number}"
            head.verify = await self.steps.do(name, verified, terms=self._commands)
        return [] if head.verify.passed else [_finding(head.verify.output)]

    async def commit(self, tree: str, parents: list[str], message: str, *, start: str, already_done: bool) -> Revision:
        """A builder's files as a commit that has passed, and is on no branch yet. Raises `Reject`.

        If verify rewrites files, as a formatter does, those become the commit, which must then pass untouched.
        `already_done` is the builder's word that the task needs no change.
        """
        try:
            revision, proof = await self._commit(tree, parents, message, start, already_done)
            if proof.rewritten:
                rewritten = listed(proof.rewritten)
                self.run.say(f"verify rewrote {rewritten}; taking that into the commit")
                revision, proof = await self._commit(proof.tree, parents, message, start, already_done)
                revision.screening.notices.append(f"has what the verify command itself rewrote in: {rewritten}")
        except (SetupFailed, SubmoduleError) as error:
            raise Reject(_finding(str(error))) from None
        except HookRefused as refusal:
            raise Reject(
                f"the project's commit hooks refused the commit:\n{refusal}\n\nIf it is the message that they object "
                f"to, write a whole one as {OWN_MESSAGE} in the output folder. This one was:\n\n{message}"
            ) from None
        if proof.failure:
            raise Reject(_finding(proof.failure))
        return replace(revision, verify=trial.verification(self.spec, None, proof.ran.output))

    async def _screen(self, revision: Revision, already_done: bool) -> None:
        if revision.screening.refusal and not revision.screening.in_history:  # That is for a person to mend.
            raise Reject(revision.screening.refusal)
        if revision.stat:
            return
        if not already_done:
            raise Reject(
                f"nothing was changed: the files are those of {self.plan.base}. "
                f"If your work is on another branch or in a stash, bring its files back. {IF_ALREADY_DONE}"
            )
        if not await self.branches.repository.contains(await self.branches.base_tip(), revision.commit):
            # It stands on other lanes' work, or has commits that others have seen.
            raise Reject("the builder says that the task is done already, and has left nothing to ship", final=True)

    async def _commit(
        self, tree: str, parents: list[str], message: str, start: str, already_done: bool
    ) -> tuple[Revision, Proof]:
        repository = self.branches.repository
        # Files that have not changed keep their commit, so that reviewers know that they have judged it before.
        whole = [it for it in (*parents, start) if await commits.independent(repository, [it, *parents]) == [it]]
        known = {await commits.tree_of(repository, it): it for it in whole}
        commit = known.get(tree) or await commits.commit(repository, tree, parents, message)
        revision = await self.branches.describe(await self.proving.site.hold(commit), "built")
        await self._screen(revision, already_done)
        if tree not in known:
            hooked = await self.proving.through_hooks(commit, parents, message, timeout=self.spec.timeout)
            if hooked != commit:
                revision = await self.branches.describe(await self.proving.site.hold(hooked), "built")
                await self._screen(revision, already_done)
        return revision, await self._verify(revision.commit)

    async def _verify(self, commit: str) -> Proof:
        self.run.say(f"verifying {commit:.12}")
        return await self.proving.prove(commit, self.spec.verify, timeout=self.spec.timeout)

    @property
    def _commands(self) -> list[str]:
        spec = self.spec
        return [spec.verify, spec.setup or "", *map(str, spec.copy)] if spec.setup or spec.copy else [spec.verify]


def _finding(failure: str) -> str:
    return f"in a fresh checkout of the commit, {failure}"
