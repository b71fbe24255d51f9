"""Whether a head may go back to the builder: for a round, a repair or a message. If not, a person is named."""

from __future__ import annotations

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn, TypeAlias

from inspan import JobFailed, Message, Run, runs
from inspan._secrets import start_of
from inspan.lane.building.proof import Prover
from inspan.lane.heads.branches import Branches, Moved
from inspan.lane.heads.history import History
from inspan.lane.heads.steps import Steps
from inspan.lane.report import Repair, Revision, Setback
from inspan.lane.spec import Lane, may_build
from inspan.runs.shipped import descriptor_of

Sequel: TypeAlias = Moved | Repair | list[str]
"""Where the next head comes from: from someone else, from a repair, or from a round with these findings."""


@dataclass(frozen=True)
class SendingBack:
    run: Run
    spec: Lane
    history: History
    steps: Steps
    branches: Branches
    prover: Prover

    async def for_findings(self, findings: list[str]) -> Sequel:
        """A repair that does not pass is followed by another repair, and uses no round."""
        listed = "".join(f"\n- {start_of(finding, 2000)}" for finding in findings[:20])
        failed = f"commit {self.history.head.commit:.12} did not pass:{listed}"
        if (repair := self.history.head.repair) and repair.kind != "message":
            return await self.for_repair(Setback(Repair("review", findings), failed))
        return await self._unless_moved(partial(self._require_a_round, failed)) or findings

    async def for_repair(self, setback: Setback) -> Sequel:
        return await self._unless_moved(partial(self._require_a_repair, setback)) or setback.repair

    async def for_messages(self, messages: Sequence[Message]) -> Sequel:
        """A person's word needs no round or repair. The build takes the messages from the run itself."""
        head = self.history.head
        if moved := await self.steps.explaining(self.branches.moved()):
            return moved
        self.run.say(f"a message has come, so the verdicts on {head.commit:.12} are void")
        if not may_build(self.spec):
            return Moved("own", replace(head, messages=list(messages), reviews=[], approved=False, refused=None))
        await self.steps.explaining(self.branches.restore_own())
        # It may tell how to mend what stopped the merge, for which the builder needs the base.
        merge = await self.steps.explaining(self.branches.moved_base()) if self.history.report.stage == "merge" else []
        return Repair("message", _held_against(head), merge, uses=0)

    async def give_up(self, repair: Repair, failure: JobFailed) -> Revision:
        """The builder has used the last repair in vain. Gives the head that a person has made since."""
        if moved := await self.branches.moved():
            return replace(moved.revision, repair=replace(repair, uses=self.spec.repairs - self.history.repairs))
        await self.branches.take_from_the_builder()
        found = start_of(repair.findings[0], 2000)
        why = f"{failure.name} could not mend this: {found}\nIts last attempt: {start_of(failure.reason, 2000)}"
        return await self._leave_to_a_person(Setback(repair, why), self.spec.repairs)

    async def _unless_moved(self, require: Callable[[], Awaitable[None]]) -> Moved | None:
        """A lane that may not build again still goes on if someone has put a new head on its branch."""

        async def sent_back() -> Moved | None:
            if moved := await self.branches.moved():
                return moved
            if (screening := self.history.head.screening).in_history:
                self.history.fail(f"{screening.refusal}\nRewrite {self.branches.remote_branch} without the secret.")
            await require()
            await self.branches.restore_own()
            return None

        return await self.steps.do(f"send-back-{self.history.number}", sent_back)

    async def _require_a_round(self, failed: str) -> None:
        spec, history, branch = self.spec, self.history, self.branches.remote_branch
        if not may_build(spec):
            history.fail(f"{failed}\nPut a fix on {branch}: without --fix no builder is launched.")
        if history.rounds >= spec.rounds:
            spent = f"That was round {history.rounds} of {spec.rounds}. Allow more, or amend the commit on {branch}."
            history.fail(f"{failed}\n{spent}", self._allow("--rounds", history.rounds + 1))

    async def _require_a_repair(self, setback: Setback) -> None:
        spec, history, repair = self.spec, self.history, setback.repair
        if repair.merge and repair.kind != "stack":  # Or it would bring back commits that the base has dropped.
            await self.branches.require_all_reviewed(repair.merge[0], remote=bool(history.report.pr))
        if not may_build(spec) or history.repairs >= spec.repairs:
            await self._leave_to_a_person(setback, history.repairs)
        if repair.kind == "verify" and (failure := await self.prover.breaks(repair.merge[0])):
            base = history.report.base
            await self.run.block("verify", f"{base} has moved, and fails without this change too; mend it. {failure}")
        self.run.say(f"repair {history.repairs + 1} of {spec.repairs}: {setback.why.splitlines()[0]}")

    async def _leave_to_a_person(self, setback: Setback, used: int) -> NoReturn:
        spec, repair, report = self.spec, setback.repair, self.history.report
        lines, more = [setback.why], None
        if not may_build(spec):
            lines.append("Without --fix no builder is launched.")
        elif spec.repairs:
            lines.append(f"The lane has used its repairs, {used} of {spec.repairs}.")
            more = self._allow("--repairs", used + 1)
        if repair.merge:
            theirs = repair.merge[0] if report.pr or repair.kind == "stack" else report.base
            merge = await self.branches.by_hand("merge", theirs)
            lines.append(f"Run `{merge}`, mend the files there and commit; the new head is reviewed again.")
        await self.run.block(repair.kind, "\n".join(lines), more)

    def _allow(self, flag: str, number: int) -> str | None:
        """None in a user's own workflow, whose code sets the bounds."""
        stored = runs.find(self.run.folder)
        ref = f"{stored.ref}/{self.run.prefix}".removesuffix("/")
        return f"inspan lane allow {shlex.quote(ref)} {flag} {number}" if descriptor_of(stored.settings.flow) else None


def _held_against(head: Revision) -> list[str]:
    failed = [finding for review in head.reviews if review.verdict == "fail" for finding in review.findings]
    verify = head.verify.output if head.verify and not head.verify.passed else None
    return [*filter(None, (head.screening.refusal, verify, head.refused)), *failed]
