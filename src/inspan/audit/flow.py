"""Audit, then repair."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

from inspan import BadCall, Fail, Result, Run, runs
from inspan.audit import scope
from inspan.audit.descriptor import DESCRIPTOR
from inspan.audit.destinations import Destinations
from inspan.audit.findings import why_stale
from inspan.audit.reading import read_all
from inspan.audit.repair import repair
from inspan.audit.report import SEVERITIES, VERSION, Finding, Report, Severity, is_repaired, unfinished
from inspan.audit.requests import Request, Terms, mark
from inspan.workspace import snapshots_of, writing


async def audit(
    run: Run,
    paths: Sequence[str] = (),
    *,
    workspace: Path | None = None,
    focus: str | None = None,
    since: str | None = None,
    fail_on: Severity | None = None,
    fix: bool = False,
    top: int = 1,
    verify: str | None = None,
    reviewer: str | None = None,
    commit: bool = False,
    markdown: Path | None = None,
    sarif: Path | None = None,
    requests: Sequence[Request] = (),
) -> Report:
    """Audit `paths` in `workspace` (by default the work directory), and with `fix` repair the `top` worst findings.

    The report also goes to the files `markdown` and `sarif`. Raises `AuditFailed` if the audit or a repair fails, or
    if a finding as bad as `fail_on` is left. `requests` is where `inspan audit fix` records what it was asked.
    """
    folder, terms = snapshots_of(run, workspace).folder, Terms(verify, reviewer, commit)
    check_options(fix, top, terms, since, fail_on)
    _ = run.worker  # With no worker to be had, the call fails before it has recorded anything.
    terms.check(folder, runs.find(run.folder).settings.budget)
    destinations = Destinations(markdown, sarif)
    report = Report(
        kind="audit", version=VERSION, workspace=str(folder), paths=scope.inside(folder, paths), focus=focus,
        since=since, status="running", error=None, files_read=None, skipped=[], unread=[], findings=[],
    )  # fmt: skip
    run.report(report)
    try:
        readers = await read_all(run, workspace, report, destinations)
        run.report(report)  # If the folder is busy, the findings still show.
        with writing(run, workspace) if fix or requests else nullcontext():
            worst = Request({it["number"]: mark(it) for it in report["findings"][:top] if fix}, terms)
            last_asked = await _repair_all(run, workspace, report, readers, [worst, *requests])
        _fail_unless_repaired(run, report, last_asked)
    except Fail as failure:
        report |= {"status": "failed", "error": str(failure)}
        _publish(run, report, destinations)
        raise AuditFailed(report, str(failure), failure.next) from None
    report["status"] = "succeeded"
    _publish(run, report, destinations)
    if not requests:  # Who asks for one repair is told about that one.
        fail_if_as_bad_as(
            fail_on, report, run.id if runs.find(run.folder).settings.flow == DESCRIPTOR.address else None
        )
    return report


class AuditFailed(Fail):
    """`report` holds what was found, and what became of each repair."""

    report: Report

    def __init__(self, report: Report, message: str, next: str | None) -> None:
        super().__init__(message, next=next)
        self.report = report


def fail_if_as_bad_as(severity: Severity | None, report: Report, ref: str | None) -> None:
    """`ref` names the run, if it is an audit and nothing more."""
    bad = SEVERITIES[: SEVERITIES.index(severity) + 1] if severity else ()
    if left := [str(it["number"]) for it in report["findings"] if it["severity"] in bad and not is_repaired(it)]:
        count = "1 open finding is" if len(left) == 1 else f"{len(left)} open findings are"
        message = f"--fail-on {severity}: {count} that bad, or worse"
        raise AuditFailed(report, message, ref and f"inspan audit fix {ref} {','.join(left)}")


def check_options(fix: bool, top: int, terms: Terms, since: str | None, fail_on: str | None) -> None:
    if not fix and (top != 1 or terms != Terms()):
        raise BadCall("--top, --verify, --reviewer and --commit are about repairs; add --fix")
    if top < 1:
        raise BadCall("--top must be 1 or more")
    if since is not None and not since.strip():
        raise BadCall("--since is empty; give a branch, a tag or a commit, such as origin/main")
    if fail_on not in (None, *SEVERITIES):
        raise BadCall(f"--fail-on takes one of {', '.join(SEVERITIES)}, not {fail_on!r:.80}")


async def _repair_all(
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
            finding["repair"] = await repair(run, workspace, finding, request.terms, readers[finding["number"]])
    return chosen


async def _stale(
    run: Run, name: str, request: Request, findings: Mapping[tuple[int, str], Finding], folder: Path
) -> dict[int, str]:
    """Asked once, and before the request's first repair, which may well touch the evidence of its second."""

    def reasons(named: list[tuple[int, str]]) -> dict[int, str]:
        return {it[0]: reason for it in named if (reason := why_stale(findings[it], folder))}

    return await run.step(name, reasons, [it for it in request.findings.items() if it in findings])


def _publish(run: Run, report: Report, destinations: Destinations) -> None:
    run.report(report)
    if not run.dry_run:
        destinations.write(report)


def _fail_unless_repaired(run: Run, report: Report, findings: Sequence[Finding]) -> None:
    for number, outcome in ((it["number"], it["repair"]) for it in findings if it["repair"]):
        if outcome["status"] == "stale":
            again = shlex.join(["inspan", "audit", "--workspace", report["workspace"], "--", *report["paths"]])
            raise Fail(f"finding {number} is stale: {outcome['reason']}", next=again)
        if outcome["status"] == "failed":
            redo = run.command("resume", "--redo", f"{run.prefix}repair/{number}")
            raise Fail(f"the repair of finding {number} failed: {outcome['reason']}", next=redo)
        if (commit := outcome["commit"]) and not commit["id"]:
            redo = run.command("resume", "--redo", f"{run.prefix}commit/{number}")
            raise Fail(f"finding {number} is repaired in your folder, but not committed: {commit['reason']}", next=redo)
