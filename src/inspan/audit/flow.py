"""Audit, then repair."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from inspan import BadCall, Fail, Run, runs
from inspan.audit import scope
from inspan.audit.descriptor import DESCRIPTOR
from inspan.audit.destinations import Destinations
from inspan.audit.failing import AuditFailed, fail_if_as_bad_as, fail_unless_repaired
from inspan.audit.reading import read_all
from inspan.audit.repair import repair_all
from inspan.audit.report import SEVERITIES, VERSION, Report, Severity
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
            last_asked = await repair_all(run, workspace, report, readers, [worst, *requests])
        fail_unless_repaired(run, report, last_asked)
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


def check_options(fix: bool, top: int, terms: Terms, since: str | None, fail_on: str | None) -> None:
    if not fix and (top != 1 or terms != Terms()):
        raise BadCall("--top, --verify, --reviewer and --commit are about repairs; add --fix")
    if top < 1:
        raise BadCall("--top must be 1 or more")
    if since is not None and not since.strip():
        raise BadCall("--since is empty; give a branch, a tag or a commit, such as origin/main")
    if fail_on not in (None, *SEVERITIES):
        raise BadCall(f"--fail-on takes one of {', '.join(SEVERITIES)}, not {fail_on!r:.80}")


def _publish(run: Run, report: Report, destinations: Destinations) -> None:
    run.report(report)
    if not run.dry_run:
        destinations.write(report)
