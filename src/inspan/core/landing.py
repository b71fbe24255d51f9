"""Decides from what code observed whether an ended launch is a candidate, and if not, its outcome."""

from __future__ import annotations

from typing import Literal, TypeAlias

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.model.text import excerpt
from inspan.core.model.worker import Report
from inspan.core.seams.launcher import Exit

StopCause: TypeAlias = Literal["cancelled", "lingered", "budget"]

MESSAGE_IN_LEDGER = 2**16
"""A longer final message stays in a file."""
_REASON_CHARS = 4000

_LIMITS = {
    "timeout": (Outcome.TIMEOUT, "it ran past its timeout"),
    "stalled": (Outcome.STALLED, "it printed nothing for too long"),
}


def classify(
    folder: LaunchFolder, exit: Exit, report: Report, stopped: StopCause | None, *, quote_stderr: bool
) -> tuple[Outcome, str] | None:
    """None means a candidate. A finished stream counts even if its process had to be ended."""
    if exit.end == "blocked":
        return Outcome.BLOCKED, exit.detail
    if exit.end == "lost":
        return Outcome.LOST, exit.detail
    if folder.problem.is_file():
        return Outcome.PROBLEM, excerpt(folder.problem, _REASON_CHARS).strip() or "the worker gave no reason"
    if report.status == "ok":
        return None
    if exit.end == "stopped" and stopped == "budget":
        return Outcome.CAPPED, "the run's budget ran out"
    if exit.end == "stopped" and stopped == "cancelled":
        return Outcome.CANCELLED, "it was stopped"
    if report.status != "crashed":
        return Outcome(report.status), report.reason
    if exit.end in _LIMITS:
        return _LIMITS[exit.end]
    reason = "its keeper was told to stop" if exit.end == "stopped" and not stopped else report.reason
    errors = excerpt(folder.stderr, _REASON_CHARS).strip() if quote_stderr else ""
    return Outcome.CRASHED, f"{reason}: {errors}" if errors else reason


def message_of(folder: LaunchFolder, report: Report) -> str:
    """The final message, cut to what the ledger holds."""
    return excerpt(folder.stdout, MESSAGE_IN_LEDGER) if report.text is None else report.text[:MESSAGE_IN_LEDGER]


def is_long(folder: LaunchFolder, report: Report) -> bool:
    if report.text is None:
        return folder.stdout.is_file() and folder.stdout.stat().st_size > MESSAGE_IN_LEDGER
    return len(report.text) > MESSAGE_IN_LEDGER
