"""The readers of an audit."""

from __future__ import annotations

from collections.abc import Container
from functools import cache, partial
from pathlib import Path
from typing import Any

from inspan import Fail, Job, JobFailed, Outcome, Reject, Result, Run
from inspan.audit import prompts, scope
from inspan.audit.destinations import Destinations
from inspan.audit.findings import Claim, Claims, Unfounded, as_finding, confirm, rank
from inspan.audit.report import Finding, Report, Skipped, Unread
from inspan.workspace import read_only
from inspan.workspace.snapshots import files_of


async def read_all(run: Run, workspace: Path | None, report: Report, destinations: Destinations) -> dict[int, Result]:
    """Fills in the report, and gives the reader of each finding by its number. Raises `Fail` if a reader fails."""
    folder = Path(report["workspace"])
    changed: list[Fail] = []

    @cache
    def held() -> frozenset[str]:
        return frozenset(file for file in files_of(folder) if not (folder / file).is_relative_to(run.folder))

    def make_plan(paths: list[str], _focus: str | None, since: str | None = None) -> Any:
        destinations.check()
        return vars(scope.plan(folder, held() - destinations.inside(folder), paths, since))

    def check(name: str, result: Result) -> None:
        if any(it.id == result.launch and it.outcome is Outcome.ACCEPTED for it in run.launches(name)):
            return  # By the time of a --recheck, a repair has removed what was quoted.
        if faults := [fault for claim in _claims(result) if (fault := _fault(claim, folder, held()))]:
            raise Reject("\n".join([*faults, "Give the whole list again, with exact quotes, or without those."]))

    def prepare() -> None:
        if changed:  # Nothing more is paid for until a person has looked.
            raise changed[0]

    async def read(name: str, files: list[str]) -> tuple[Result, list[Finding]]:
        prompt, key = prompts.audit(files, report["focus"]), [files, report["focus"]]
        job = Job(name, prompt, key=key, returns=Claims, prepare=prepare, check=partial(check, name), workdir=workspace)
        try:
            result = await read_only(run, job)
        except Fail as change:
            changed.append(change)
            raise
        # A step, because a repair moves the lines.
        return result, await run.step(f"findings/{name}", lambda _: _located(result, folder), result.launch)

    since = [report["since"]] if report["since"] else []
    plan = scope.Plan(**await run.step("scope", make_plan, report["paths"], report["focus"], *since))
    report["skipped"] = [Skipped(file=file, reason=reason) for file, reason in plan.skipped.items()]
    run.report(report)
    names = ["audit"] if len(plan.parts) == 1 else [f"audit/{number}" for number in range(1, len(plan.parts) + 1)]
    outcomes = await run.gather(*map(read, names, plan.parts), keep_going=True)
    if changed:
        raise changed[0]

    readings = [outcome for outcome in outcomes if isinstance(outcome, tuple)]
    failures = [(it, files) for it, files in zip(outcomes, plan.parts, strict=True) if isinstance(it, JobFailed)]
    report["findings"] = rank(finding for _, findings in readings for finding in findings)
    report["unread"] = [Unread(job=failure.name, reason=failure.reason, files=files) for failure, files in failures]
    report["files_read"] = sum(map(len, plan.parts)) - sum(len(files) for _, files in failures)
    if failures:
        raise Fail(f"the audit was not accepted: {failures[0][0]}", next=run.command("resume", "--redo-failed"))
    return {number: result for result, findings in readings for it in findings if (number := it.get("number"))}


def _claims(result: Result) -> list[Claim]:
    """A reader that was given a copy of the folder may name a file by its whole path there."""
    claims: list[Claim] = result.value.findings
    return [it.model_copy(update={"file": it.file.removeprefix(f"{result.workdir}/")}) for it in claims]


def _fault(claim: Claim, folder: Path, held: Container[str]) -> str | None:
    try:
        # A repair of an ignored file would be in no diff.
        if confirm(claim, folder)["file"] not in held:
            raise Unfounded(f"{claim.file} is ignored, and so outside the audit")
    except Unfounded as fault:
        return f"The finding {claim.title!r} is rejected: {fault}."
    return None


def _located(result: Result, folder: Path) -> list[Finding]:
    findings = []
    for claim in _claims(result):
        try:
            findings.append(confirm(claim, folder))
        except Unfounded:  # The file was edited after the check had found the quote.
            findings.append(as_finding(claim, claim.file))
    return findings
