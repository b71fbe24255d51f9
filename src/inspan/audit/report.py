"""The audit's report. It is plain JSON, and the `value` of an audit's run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypedDict, cast, get_args

VERSION = 1

Severity: TypeAlias = Literal["critical", "high", "medium", "low"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The worst first."""


class Verification(TypedDict):
    command: str
    passed: bool
    output: str


class Review(TypedDict):
    verdict: Literal["pass", "fail"]
    findings: list[str]


class Regression(TypedDict):
    """What the verify command did with the repair's tests, and without the rest of it."""

    proven: bool
    reason: str | None
    """Why that proves nothing."""
    tests: list[str]
    output: str


class Commit(TypedDict):
    id: str | None
    reason: str | None
    """Why there is none."""


class Repair(TypedDict):
    status: Literal["running", "verified", "unverified", "failed", "stale"]
    reason: str | None
    """Why it failed, was not tried, or is unverified although there is a command."""
    summary: str
    """The worker's own account, which proves nothing."""
    changed_files: list[str]
    diff: str
    verify: Verification | None
    regression: Regression | None
    review: Review | None
    commit: Commit | None
    patch: str | None
    """The file that holds a failed repair's changes."""
    kept: list[str]
    """Files in which the user's folder has a failed repair's edits, as after a `--recheck` that it failed."""


class Finding(TypedDict):
    number: int
    title: str
    severity: Severity
    file: str
    line: int
    end: list[int] | None
    """The evidence's last line, and the column after that line's end."""
    evidence: str
    anchors: dict[str, int]
    """Digests of the evidence's lines, alone and with their neighbours, and how often the file had each."""
    repair: Repair | None


class Skipped(TypedDict):
    file: str
    reason: str


class Unread(TypedDict):
    """A reader that failed."""

    job: str
    reason: str
    files: list[str]


class Report(TypedDict):
    kind: Literal["audit"]
    version: int
    workspace: str
    paths: list[str]
    focus: str | None
    since: str | None
    status: Literal["running", "succeeded", "failed"]
    error: str | None
    files_read: int | None
    """None until its readers have ended."""
    skipped: list[Skipped]
    unread: list[Unread]
    findings: list[Finding]
    """The worst first."""


def unfinished() -> Repair:
    return Repair(
        status="running", reason=None, summary="", changed_files=[], diff="",
        verify=None, regression=None, review=None, commit=None, patch=None, kept=[],
    )  # fmt: skip


def completed(stored: Mapping[str, Any]) -> Report:
    """With the fields that the release which stored it did not have."""
    findings = [
        {"number": number, "end": None, "anchors": {}, **it, "repair": it["repair"] and unfinished() | it["repair"]}
        for number, it in enumerate(stored["findings"], 1)
    ]
    added: dict[str, Any] = {"since": None, "files_read": None, "skipped": [], "unread": []}
    return cast(Report, {**added, **stored, "findings": findings})


def is_repaired(finding: Finding) -> bool:
    return finding["repair"] is not None and finding["repair"]["status"] in ("verified", "unverified")


def is_read(report: Report) -> bool:
    """Whether every reader was accepted, so that the findings' numbers are final."""
    if report["files_read"] is None:
        return report["status"] == "succeeded" or any(finding["repair"] for finding in report["findings"])
    return not report["unread"]
