"""Whether a head may go back to the builder: for a round, or for a repair. If not, a person is named."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from typing import NoReturn

from inspan import Run, runs
from inspan._secrets import start_of
from inspan.lane.branches import Branches, Moved
from inspan.lane.history import History
from inspan.lane.report import Repair, Setback
from inspan.lane.spec import Lane, may_build
from inspan.lane.steps import Steps
from inspan.runs.shipped import descriptor_of


@dataclass(frozen=True)
class Bounds:
    run: Run
    spec: Lane
    history: History
    steps: Steps
    branches: Branches

    def setback_for(self, findings: list[str]) -> Setback | None:
        """A repair that does not pass is followed by another repair, and uses no round."""
        if (repair := self.history.head.repair) and repair.kind != "message":
            return Setback(Repair("review", findings), self._not_passed(findings))
        return None

    async def send_back(self, findings: list[str], setback: Setback | None) -> Moved | None:
        """Stops the lane if it may not build again, unless someone has put a new head on the branch since."""
        return await self.steps.do(f"send-back-{self.history.number}", self._send_back, findings, setback)

    async def _send_back(self, findings: list[str], setback: Setback | None) -> Moved | None:
        if moved := await self.branches.moved():
            return moved
        spec, history, branch = self.spec, self.history, self.branches.remote_branch
        failed = self._not_passed(findings)
        if history.head.screening.in_history:
            history.fail(f"{failed}\nRewrite {branch} without the secret.")
        if setback:
            if setback.repair.merge and setback.repair.kind != "stack":  # Or it would bring dropped commits back.
                await self.branches.require_all_reviewed(setback.repair.merge[0], remote=bool(history.report.pr))
            if not may_build(spec) or history.repairs >= spec.repairs:
                await self._leave_to_a_person(setback)
            self.run.say(f"repair {history.repairs + 1} of {spec.repairs}: {setback.why.splitlines()[0]}")
        elif not may_build(spec):
            history.fail(f"{failed}\nPut a fix on {branch}: without --fix no builder is launched.")
        elif history.rounds >= spec.rounds:
            spent = f"That was round {history.rounds} of {spec.rounds}. Allow more, or amend the commit on {branch}."
            history.fail(f"{failed}\n{spent}", self._allow("--rounds", history.rounds + 1))
        await self.branches.restore_own()
        return None

    async def _leave_to_a_person(self, setback: Setback) -> NoReturn:
        spec, repair, report = self.spec, setback.repair, self.history.report
        lines, more = [setback.why], None
        if not may_build(spec):
            lines.append("Without --fix no builder is launched.")
        elif spec.repairs:
            lines.append(f"The lane has used its repairs, {self.history.repairs} of {spec.repairs}.")
            more = self._allow("--repairs", self.history.repairs + 1)
        if repair.merge:
            theirs = repair.merge[0] if report.pr or repair.kind == "stack" else report.base
            merge = await self.branches.by_hand("merge", theirs)
            lines.append(f"Run `{merge}`, mend the files there and commit; the new head is reviewed again.")
        await self.run.block(repair.kind, "\n".join(lines), more)

    def _not_passed(self, findings: list[str]) -> str:
        listed = "".join(f"\n- {start_of(finding, 2000)}" for finding in findings[:20])
        return f"commit {self.history.head.commit:.12} did not pass:{listed}"

    def _allow(self, flag: str, number: int) -> str | None:
        """None in a user's own workflow, whose code sets the bounds."""
        stored = runs.find(self.run.folder)
        ref = f"{stored.ref}/{self.run.prefix}".removesuffix("/")
        return f"inspan lane allow {shlex.quote(ref)} {flag} {number}" if descriptor_of(stored.settings.flow) else None
