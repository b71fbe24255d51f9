"""The audit's report. It is plain JSON, and the `value` of an audit's run."""

from __future__ import annotations

from typing import Literal, TypeAlias, TypedDict

VERSION = 1

Severity: TypeAlias = Literal["critical", "high", "medium", "low"]


class Verification(TypedDict):
    command: str
    passed: bool
    output: str


class Review(TypedDict):
    verdict: Literal["pass", "fail"]
    findings: list[str]


class Repair(TypedDict):
    status: Literal["running", "verified", "unverified", "failed"]
    reason: str | None
    """Why it failed."""
    summary: str
    """The worker's own account, which proves nothing."""
    changed_files: list[str]
    diff: str
    verify: Verification | None
    review: Review | None
    patch: str | None
    """The file that holds a failed repair's discarded changes."""
    kept: list[str]
    """Files that the undo of a failed repair left alone."""


class Finding(TypedDict):
    title: str
    severity: Severity
    file: str
    line: int
    evidence: str
    repair: Repair | None


class Report(TypedDict):
    kind: Literal["audit"]
    version: int
    workspace: str
    paths: list[str]
    focus: str | None
    status: Literal["running", "succeeded", "failed"]
    error: str | None
    findings: list[Finding]
    """The worst first."""
