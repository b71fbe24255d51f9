"""When an audit that has run to its end has failed all the same."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from inspan import Fail, Run
from inspan.audit.report import SEVERITIES, Finding, Report, Severity, is_repaired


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


def fail_unless_repaired(run: Run, report: Report, findings: Sequence[Finding]) -> None:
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
