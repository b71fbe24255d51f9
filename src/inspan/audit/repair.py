"""The repair of each finding. It is made and judged aside, and reaches the user's folder only on proof."""

from __future__ import annotations

import hashlib
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan import Completed, Fail, InspanError, Job, JobFailed, Outcome, Reject, Result, Run, parse_worker
from inspan._secrets import masked, start_of
from inspan._threads import in_thread
from inspan.audit import prompts, regression, scope
from inspan.audit.findings import Verdict, why_stale
from inspan.audit.report import Commit, Finding, Repair, Report, Review, Verification, unfinished
from inspan.audit.requests import Request, Terms, mark
from inspan.workspace import Aside, Conflict, committing, snapshots_of
from inspan.workspace.diff import some_of

_OWN_MESSAGE = "commit-message.txt"
_MESSAGE_CHARS = 20_000


async def repair_all(
    run: Run, workspace: Path | None, report: Report, readers: Mapping[int, Result], requests: Sequence[Request]
) -> list[Finding]:
    """Each finding under the terms of the last request that names it. Returns the findings of the last request."""
    findings, folder = {(it["number"], mark(it)): it for it in report["findings"]}, Path(report["workspace"])
    last_to_name = {named: request for request in requests for named in request.findings.items()}
    for index, request in enumerate(requests):
        chosen = [findings[it] for it in request.findings.items() if it in findings and last_to_name[it] is request]
        stale = await _stale(run, f"evidence/{index}", request, findings, folder) if index else {}
        for finding in chosen:
            reason = stale.get(finding["number"])
            finding["repair"] = unfinished() | {"status": "stale" if reason else "running", "reason": reason}
        for finding in (it for it in chosen if it["number"] not in stale):
            run.report(report)
            finding["repair"] = await _repair(run, workspace, finding, request.terms, readers[finding["number"]])
    return chosen


async def _stale(
    run: Run, name: str, request: Request, findings: Mapping[tuple[int, str], Finding], folder: Path
) -> dict[int, str]:
    """Asked once, and before the request's first repair, which may well touch the evidence of its second."""

    def reasons(named: list[tuple[int, str]]) -> dict[int, str]:
        return {it[0]: reason for it in named if (reason := why_stale(findings[it], folder))}

    return await run.step(name, reasons, [it for it in request.findings.items() if it in findings])


async def _repair(run: Run, workspace: Path | None, finding: Finding, terms: Terms, reader: Result) -> Repair:
    async with Aside(run, f"repair/{finding['number']}", workspace) as work:
        return await _Repairer(run, workspace, finding, terms, work).repair(reader)


@dataclass(frozen=True)
class _Repairer:
    run: Run
    workspace: Path | None
    finding: Finding
    terms: Terms
    work: Aside

    async def repair(self, reader: Result) -> Repair:
        described, verify, work = prompts.described(self.finding), self.terms.verify, self.work
        job = Job(
            self._name("repair"), prompts.repair(described, verify), key=[described, verify], after=reader,
            workdir=self.workspace, check=self._check,
        )  # fmt: skip
        repair = unfinished()
        try:
            result = await work.do(job)
            notes, summary = result.notes, result.session["turns"][-1]["reply"]
            await self.run.step(self._name("repair", "digests"), self._apply, result.launch)
            repair["status"] = "verified" if verify and not work.unverified else "unverified"
            if work.unverified:
                repair["reason"] = f"verify has not seen your latest changes to {some_of(work.unverified)}"
            if work.reverified is not None:
                notes = {**notes, "verify": self._verification(True, work.reverified)}
            if self.terms.commit:
                message = notes.get("message") or self._message()
                repair["commit"] = await self.run.step(self._name("commit"), self._commit, result.launch, message)
        except JobFailed as failure:
            notes, summary = failure.notes, failure.text
            repair |= {"status": "failed", "reason": notes.get("reason", failure.reason)}
            patch = await work.discard()  # None is written of edits that were applied.
            repair |= {"patch": patch if patch and Path(patch).exists() else None, "kept": work.in_folder}
        except Conflict as conflict:
            repair |= {"status": "failed", "reason": str(conflict), "patch": f"{conflict.kept}/changes.patch"}
            if conflict.failed:
                repair["reason"] = str(conflict).partition("\n")[0]
                notes = {**notes, "verify": self._verification(False, conflict.failed.output)}
        changed_files, diff = await self._diff()
        repair |= {"summary": work.at_home(summary).strip(), "changed_files": changed_files, "diff": diff}
        repair |= {"verify": notes.get("verify"), "regression": notes.get("regression"), "review": notes.get("review")}
        return repair

    async def _check(self, result: Result) -> None:
        is_recheck = any(it.id == result.launch and it.outcome is Outcome.ACCEPTED for it in self.work.launches)
        try:
            await self._judge(result)
        except Reject as rejection:
            # Another attempt would begin on top of this one, which is in the user's folder by now.
            raise Reject(rejection.reason, final=rejection.final or is_recheck) from None

    async def _judge(self, result: Result) -> None:
        if not await self.work.diff():
            raise Reject("no file was changed")
        if self.terms.commit:
            await self._try_hooks(result)
        passed = await self._verify(result)
        if self.terms.reviewer:
            await self._review(result)
        if passed is None:
            return result.note(regression=regression.unproven("there is no --verify command to run a test with"))

        async def verify_with(only: list[str]) -> Completed:
            name = self._name("repair", "with-tests" if only else "before", result.launch)
            return await self.work.exec(self.terms.verify or "", name=name, only=only)

        proof = await regression.prove((await self.work.diff()).paths, self.finding["file"], passed, verify_with)
        return result.note(regression=proof | {"output": self.work.at_home(proof["output"])})

    async def _try_hooks(self, result: Result) -> None:
        """So that a formatter's edits are verified, and the worker can mend what a linter finds."""
        own = result.files.get(_OWN_MESSAGE)
        message = self._message(own.read_text("utf-8-sig", errors="replace") if own else "")
        result.note(message=message)
        refusal = await committing.try_hooks(self.work, message, name=self._name("repair", "hooks", result.launch))
        # Only once: a hook may refuse every commit on this branch, and that must not cost a good repair.
        if refusal and not any(launch.notes.get("hooks_refused") for launch in self.work.launches):
            result.note(hooks_refused=True, reason="the project's commit hooks refused it")
            raise Reject(prompts.hooks_refused(refusal, message, _OWN_MESSAGE))

    async def _verify(self, result: Result) -> str | None:
        """Returns what the command printed, if there is one."""
        if not (command := self.terms.verify):
            return None
        # Recorded: after a crash the reviewer may still be reading, and would be blamed for what a second run writes.
        completed = await self.work.exec(command, name=self._name("repair", "verify", result.launch))
        result.note(verify=self._verification(completed.ok, completed.output))
        if completed.failure:
            result.note(reason=completed.failure.partition("\n")[0])
            raise Reject(completed.failure)
        return completed.output

    def _verification(self, passed: bool, output: str) -> Verification:
        return Verification(command=self.terms.verify or "", passed=passed, output=self.work.at_home(output))

    async def _review(self, result: Result) -> None:
        subject = prompts.described(self.finding), *await self._diff()
        prompt = prompts.review(*subject)
        digest = hashlib.sha256(ascii(prompt).encode()).hexdigest()
        # A verdict holds for its diff. To ask again would pass any repair that met a lenient reading in the end.
        earlier = (it.notes.get("verdicts", {}).get(digest) for it in self.work.launches if it.id != result.launch)
        try:
            review = next(filter(None, earlier), None) or await self._ask_reviewer(result, prompt, subject)
        except (JobFailed, Fail) as failure:
            # No fault of the repairer's, so another attempt would not help.
            result.note(reason=(reason := f"there is no review: {failure}"))
            raise Reject(reason, final=True) from None
        result.note(review=review, verdicts={digest: review})
        if review["verdict"] != "pass":
            result.note(reason="the reviewer failed it")
            raise Reject("\n- ".join(["a reviewer failed the changes:", *review["findings"]]))

    async def _ask_reviewer(self, result: Result, prompt: str, key: object) -> Review:
        job = Job(
            self._name("review", result.launch), prompt, key=key, worker=parse_worker(self.terms.reviewer or ""),
            returns=Verdict, workdir=self.workspace,
            check=lambda _: None,  # It has the diff in its prompt, so its verdict stands even if a tool was denied.
        )  # fmt: skip
        verdict = (await self.work.read(job)).value
        return Review(verdict=verdict.verdict, findings=verdict.findings)

    async def _apply(self, _launch: str) -> Any:
        """Returns each file's digests before and after, by which a later call tells these edits from the user's."""
        folder, paths = snapshots_of(self.run, self.workspace).folder, (await self.work.diff()).paths
        before = scope.digests(folder, paths)
        await self.work.apply(reverify=self.terms.verify)
        if self.work.reverified is not None:  # The user was at work, perhaps in these very files since `before`.
            return {}
        after = scope.digests(folder, paths)
        return {path: (before.get(path), after.get(path)) for path in paths}

    async def _commit(self, _launch: str, message: str) -> Any:
        try:
            return Commit(id=await committing.commit(self.work, message, self.terms.verify), reason=None)
        except InspanError as error:  # Recorded, so that no later resume commits when nobody expects it.
            return Commit(id=None, reason=self.work.at_home(str(error)))

    def _message(self, own: str = "") -> str:
        # Before it is wrapped, since a secret that is split has no shape.
        title, place = masked(self.finding["title"]), masked(f"{self.finding['file']}:{self.finding['line']}")
        subject = textwrap.shorten(f"Repair: {title}", 72, placeholder="...")
        body = textwrap.fill(f"An audit found in {place}, and rated {self.finding['severity']}: {title}", 72)
        text = masked(start_of(own.strip(), _MESSAGE_CHARS)) or f"{subject}\n\n{body}"
        return f"{text}\n\nInspan-Run: {self.run.id}"

    async def _diff(self) -> tuple[list[str], str]:
        diff = await self.work.diff()
        with self.run.working:
            return diff.paths, await in_thread(diff.text)

    def _name(self, kind: str, *rest: str) -> str:
        return "/".join((kind, str(self.finding["number"]), *rest))
