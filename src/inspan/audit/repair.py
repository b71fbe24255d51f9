"""The repair of one finding: it counts only on proof, and is otherwise undone."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from inspan import Fail, Job, JobFailed, Reject, Result, Run, parse_worker
from inspan._threads import in_thread
from inspan.audit import prompts
from inspan.audit.findings import Verdict
from inspan.audit.report import Finding, Repair, Verification
from inspan.workspace import Diff, Edits, read_only, snapshots_of


@dataclass(frozen=True)
class Repairer:
    run: Run
    workspace: Path | None
    verify: str | None
    reviewer: str | None

    async def repair(self, number: int, finding: Finding, audited: Result) -> Repair:
        name, described = f"repair/{number}", prompts.described(finding)
        edits = Edits(self.run, name, self.workspace)

        async def prepare() -> None:
            verdicts = {} if edits.undone else edits.notes.get("verdicts", {})
            await edits.prepare()
            edits.note(verdicts=verdicts)

        async def check(result: Result) -> None:
            if not (diff := await edits.candidate()):
                raise Reject("no file was changed")
            if self.verify:
                await self._verify(edits, self.verify)
            if self.reviewer:
                await self._review(edits, f"review/{number}/{result.launch}", described, diff, self.reviewer)

        # A step, so that a version that words it otherwise does not repair the finding a second time.
        prompt = await self.run.step(f"{name}/prompt", prompts.repair, described, self.verify)
        job = Job(name, prompt, after=audited, workdir=self.workspace, prepare=prepare, check=check)
        repair = unfinished()
        try:
            repair["summary"] = (await self.run.do(job)).session["turns"][-1]["reply"].strip()
            repair["status"] = "verified" if self.verify else "unverified"
        except JobFailed as failure:
            restored = await edits.undo()
            self.run.say(str(restored))
            repair |= {"status": "failed", "patch": restored.patch, "kept": restored.kept}
            repair |= {"summary": failure.text.strip(), "reason": edits.notes.get("reason", failure.reason)}
        diff = await edits.diff()
        repair |= {"changed_files": diff.paths, "diff": await in_thread(diff.text)}
        repair["verify"], repair["review"] = edits.notes.get("verify"), edits.notes.get("review")
        return repair

    async def _verify(self, edits: Edits, command: str) -> None:
        # After a crash the reviewer may still be reading, and would be blamed for the files that a second run writes.
        if (passed_on := edits.notes.get("passed_on")) and passed_on == await self._snapshot():
            return
        completed = await self.run.exec(command, workdir=self.workspace)
        verify = Verification(command=command, passed=completed.ok, output=completed.output)
        if completed.failure:
            edits.note(verify=verify, reason=completed.failure.partition("\n")[0])
            raise Reject(completed.failure)
        edits.note(verify=verify)
        if self.reviewer:
            edits.note(passed_on=await self._snapshot())

    async def _snapshot(self) -> str:
        return await in_thread(snapshots_of(self.run, self.workspace).take)

    async def _review(self, edits: Edits, name: str, finding: str, diff: Diff, reviewer: str) -> None:
        prompt = prompts.review(finding, diff.paths, await in_thread(diff.text))
        # A verdict holds for its diff. To ask again would pass any repair that met a lenient reading in the end.
        verdicts = edits.notes.get("verdicts", {})
        if (digest := hashlib.sha256(ascii(prompt).encode()).hexdigest()) not in verdicts:
            job = Job(name, prompt, worker=parse_worker(reviewer), returns=Verdict, workdir=self.workspace)
            try:
                verdicts[digest] = (await read_only(self.run, job)).value.model_dump()
            except (JobFailed, Fail) as failure:
                # No fault of the repairer's, so another attempt would not help.
                edits.note(reason=f"there is no review: {failure}")
                raise Reject(edits.notes["reason"], final=True) from None
        review = verdicts[digest]
        edits.note(review=review, verdicts=verdicts, reason="the reviewer failed it", passed_on=None)
        if review["verdict"] != "pass":
            raise Reject("\n- ".join(["a reviewer failed the changes:", *review["findings"]]))


def unfinished() -> Repair:
    return Repair(
        status="running", reason=None, summary="", changed_files=[], diff="",
        verify=None, review=None, patch=None, kept=[],
    )  # fmt: skip
