"""Audit, then repair."""

from __future__ import annotations

import json
from collections.abc import Container, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path

from inspan import BadCall, Fail, InspanError, Job, JobFailed, Reject, Result, Run, parse_worker, runs
from inspan._disk import write_private
from inspan._secrets import masked_json
from inspan.audit import formats, prompts, scope
from inspan.audit.findings import Claim, Claims, Unfounded, as_finding, confirm, rank
from inspan.audit.repair import Repairer, unfinished
from inspan.audit.report import VERSION, Finding, Report
from inspan.workspace import read_only, snapshots_of, writing


async def audit(
    run: Run,
    paths: Sequence[str] = (),
    *,
    workspace: Path | None = None,
    focus: str | None = None,
    fix: bool = False,
    top: int = 1,
    verify: str | None = None,
    reviewer: str | None = None,
    markdown: Path | None = None,
    sarif: Path | None = None,
) -> Report:
    """Audit `paths` in `workspace` (by default the work directory), and with `fix` repair the `top` worst findings.

    The report also goes to the files `markdown` and `sarif`. If the audit or a repair fails, raises `AuditFailed`.
    """
    folder = snapshots_of(run, workspace).folder
    check_options(fix=fix, top=top, verify=verify, reviewer=reviewer)
    _ = run.worker  # With no worker to be had, the call fails before it has recorded anything.
    if reviewer is not None:
        _check_reviewer(run, reviewer)
    report = Report(
        kind="audit", version=VERSION, workspace=str(folder), paths=scope.inside(folder, paths), focus=focus,
        status="running", error=None, findings=[],
    )  # fmt: skip
    run.report(report)
    try:
        with writing(run, workspace) if fix else nullcontext():
            readings = await _read_all(run, workspace, report)
            repairer = Repairer(run, workspace, verify, reviewer)
            for number, finding in enumerate(report["findings"][:top] if fix else (), 1):
                audited = next(result for result, findings in readings if finding in findings)
                finding["repair"] = unfinished()
                run.report(report)
                finding["repair"] = await repairer.repair(number, finding, audited)
        _fail_unless_repaired(run, report)
    except Fail as failure:
        report |= {"status": "failed", "error": str(failure)}
        _publish(run, report, markdown, sarif)
        raise AuditFailed(report, failure.next) from None
    report["status"] = "succeeded"
    _publish(run, report, markdown, sarif)
    return report


class AuditFailed(Fail):
    """`report` holds what was found, and what became of each repair."""

    report: Report

    def __init__(self, report: Report, next: str | None) -> None:
        super().__init__(report["error"] or "", next=next)
        self.report = report


def check_options(*, fix: bool, top: int, verify: str | None, reviewer: str | None) -> None:
    if not fix and (top != 1 or verify is not None or reviewer is not None):
        raise BadCall("--top, --verify and --reviewer are about repairs; add --fix")
    if top < 1:
        raise BadCall("--top must be 1 or more")
    if verify is not None and not verify.strip():
        raise BadCall("--verify is empty; give a command such as 'pytest -q'")
    if reviewer is not None:
        parse_worker(reviewer)


def _check_reviewer(run: Run, reviewer: str) -> None:
    """Its refusal would otherwise come once the audit and a repair are paid for."""
    job, budget = Job("review", "", access="read"), runs.find(run.folder).settings.budget
    if refusal := parse_worker(reviewer).refusal(job, budget):
        raise BadCall(f"{reviewer} cannot be the reviewer: {refusal}")


async def _read_all(run: Run, workspace: Path | None, report: Report) -> list[tuple[Result, list[Finding]]]:
    """Each reader's result and findings, which also go in the report. Raises `Fail` unless all are accepted."""
    snapshots = snapshots_of(run, workspace)
    changed: list[Fail] = []

    @cache
    def held() -> frozenset[str]:
        return frozenset(snapshots.files(snapshots.take()))

    def plan(paths: list[str], _focus: str | None) -> list[list[str]]:
        return scope.split(snapshots.folder, held(), paths)

    def check(result: Result) -> None:
        if faults := [fault for claim in result.value.findings if (fault := _fault(claim, snapshots.folder, held()))]:
            raise Reject("\n".join([*faults, "Give the whole list again, with exact quotes, or without those."]))

    def prepare() -> None:
        if changed:  # Nothing more is paid for, or let into the folder, until a person has looked.
            raise changed[0]

    async def read(name: str, files: list[str]) -> tuple[Result, list[Finding]]:
        prompt, key = prompts.audit(files, report["focus"]), [files, report["focus"]]
        job = Job(name, prompt, key=key, returns=Claims, prepare=prepare, check=check, workdir=workspace)
        try:
            result = await read_only(run, job)
        except Fail as change:
            changed.append(change)
            raise
        # A step, because a repair moves the lines.
        return result, await run.step(f"findings/{name}", lambda _: _located(result, snapshots.folder), result.launch)

    parts = await run.step("scope", plan, report["paths"], report["focus"])
    names = ["audit"] if len(parts) == 1 else [f"audit/{number}" for number in range(1, len(parts) + 1)]
    outcomes = await run.gather(*map(read, names, parts), keep_going=True)
    if changed:
        raise changed[0]
    readings = [outcome for outcome in outcomes if isinstance(outcome, tuple)]
    report["findings"] = rank(finding for _, findings in readings for finding in findings)
    for outcome in outcomes:
        if isinstance(outcome, JobFailed):
            raise Fail(f"the audit was not accepted: {outcome}", next=run.command("resume", "--redo-failed"))
    return readings


def _publish(run: Run, report: Report, markdown: Path | None, sarif: Path | None) -> None:
    run.report(report)
    if run.dry_run:
        return
    try:
        if markdown:
            write_private(Path(markdown), formats.markdown(masked_json(report)).encode(errors="backslashreplace"))
        if sarif:
            write_private(Path(sarif), json.dumps(formats.sarif(masked_json(report)), indent=2).encode() + b"\n")
    except OSError as error:
        raise InspanError(f"cannot write the report: {error}") from None


def _fault(claim: Claim, folder: Path, held: Container[str]) -> str | None:
    try:
        # No snapshot holds an ignored file, so a repair of one could be neither seen nor undone.
        if confirm(claim, folder)["file"] not in held:
            raise Unfounded(f"{claim.file} is ignored, and so outside the audit")
    except Unfounded as fault:
        return f"The finding {claim.title!r} is rejected: {fault}."
    return None


def _located(result: Result, folder: Path) -> list[Finding]:
    findings = []
    for claim in result.value.findings:
        try:
            findings.append(confirm(claim, folder))
        except Unfounded:  # The file was edited after the check had found the quote.
            findings.append(as_finding(claim, claim.file))
    return findings


def _fail_unless_repaired(run: Run, report: Report) -> None:
    for number, finding in enumerate(report["findings"], 1):
        if (repair := finding["repair"]) and repair["status"] == "failed":
            redo = run.command("resume", "--redo", f"{run.prefix}repair/{number}")
            raise Fail(f"the repair of finding {number} failed: {repair['reason']}", next=redo)
