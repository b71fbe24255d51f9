"""The repair of one finding: it counts only on proof, and is otherwise undone."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

from inspan import Fail, Job, JobFailed, Reject, Result, Run, parse_worker
from inspan._threads import in_thread
from inspan.audit import prompts
from inspan.audit.findings import Verdict
from inspan.audit.report import Finding, Repair, Review, Verification
from inspan.workspace import Diff, Edits, read_only


@dataclass(frozen=True)
class Repairer:
    run: Run
    workspace: Path | None
    verify: str | None
    reviewer: str | None

    async def repair(self, number: int, finding: Finding, audited: Result) -> Repair:
        name, described = f"repair/{number}", prompts.described(finding)
        edits = Edits(self.run, name, self.workspace)

        async def check(result: Result) -> None:
            if not (diff := await edits.candidate()):
                raise Reject("no file was changed")
            if self.verify:
                await self._verify(result, f"{name}/verify/{result.launch}", self.verify)
            if self.reviewer:
                await self._review(result, f"review/{number}/{result.launch}", described, edits, diff)

        job = Job(
            name, prompts.repair(described, self.verify), key=[described, self.verify], after=audited,
            workdir=self.workspace, prepare=edits.prepare, check=check,
        )  # fmt: skip
        repair = unfinished()
        try:
            result = await self.run.do(job)
            notes, summary = result.notes, result.session["turns"][-1]["reply"]
            repair["status"] = "verified" if self.verify else "unverified"
        except JobFailed as failure:
            notes, summary, restored = failure.notes, failure.text, await edits.undo()
            self.run.say(str(restored))
            repair |= {"status": "failed", "reason": notes.get("reason", failure.reason)}
            repair |= {"patch": restored.patch, "kept": restored.kept}
        diff = await edits.diff()
        repair |= {"summary": summary.strip(), "changed_files": diff.paths, "diff": await self._text(diff)}
        repair |= {"verify": notes.get("verify"), "review": notes.get("review")}
        return repair

    async def _verify(self, result: Result, name: str, command: str) -> None:
        # Recorded: after a crash the reviewer may still be reading, and would be blamed for what a second run writes.
        completed = await self.run.exec(command, name=name, workdir=self.workspace)
        result.note(verify=Verification(command=command, passed=completed.ok, output=completed.output))
        if completed.failure:
            result.note(reason=completed.failure.partition("\n")[0])
            raise Reject(completed.failure)

    async def _review(self, result: Result, name: str, finding: str, edits: Edits, diff: Diff) -> None:
        subject = finding, diff.paths, await self._text(diff)
        prompt = prompts.review(*subject)
        digest = hashlib.sha256(ascii(prompt).encode()).hexdigest()
        # A verdict holds for its diff. To ask again would pass any repair that met a lenient reading in the end.
        earlier = (it.notes.get("verdicts", {}).get(digest) for it in edits.launches if it.id != result.launch)
        try:
            review = next(filter(None, earlier), None) or await self._ask_reviewer(name, prompt, subject)
        except (JobFailed, Fail) as failure:
            # No fault of the repairer's, so another attempt would not help.
            result.note(reason=(reason := f"there is no review: {failure}"))
            raise Reject(reason, final=True) from None
        result.note(review=review, verdicts={digest: review})
        if review["verdict"] != "pass":
            result.note(reason="the reviewer failed it")
            raise Reject("\n- ".join(["a reviewer failed the changes:", *review["findings"]]))

    async def _ask_reviewer(self, name: str, prompt: str, key: object) -> Review:
        job = Job(
            name, prompt, key=key, worker=parse_worker(self.reviewer or ""), returns=Verdict, workdir=self.workspace,
            check=lambda _: None,  # It has the diff in its prompt, so its verdict stands even if a tool was denied.
        )  # fmt: skip
        verdict = (await read_only(self.run, job)).value
        return Review(verdict=verdict.verdict, findings=verdict.findings)

    async def _text(self, diff: Diff) -> str:
        with self.run.working:
            return await in_thread(diff.text)


def unfinished() -> Repair:
    return Repair(
        status="running", reason=None, summary="", changed_files=[], diff="",
        verify=None, review=None, patch=None, kept=[],
    )  # fmt: skip
