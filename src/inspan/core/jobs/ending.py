"""What an ended launch's process and output show: its outcome, or else that it has left a candidate."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias

from inspan.core.model.budget import Usage
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Effect, Outcome
from inspan.core.model.text import excerpt
from inspan.core.model.worker import Reader, Report
from inspan.core.seams.launcher import Exit
from inspan.core.store.records import Launch

Verdict: TypeAlias = tuple[Outcome, str]
StopCause: TypeAlias = Literal["cancelled", "unwanted", "lingered", "budget", "day", "told"]
_QUOTED_CHARS = 4000
STEPPED_IN = "a person stepped in"
_SPENT = {"budget": "the run's budget ran out", "day": "the day's limit on cost was reached"}
_LIMITS = {"timeout": "it ran past its timeout", "stalled": "it showed no sign of work for too long"}


class Ending(NamedTuple):
    exit: Exit
    report: Report
    usage: Usage
    verdict: Verdict | None
    """None for a candidate."""
    met_a_limit: bool = False
    """Whether it was stopped for the run's budget or the day's."""

    @classmethod
    def of_worker(
        cls, launch: Launch, folder: LaunchFolder, exit: Exit, reader: Reader, stopped: StopCause | None
    ) -> Ending:
        report = reader.report(exit.code)
        return cls(
            exit, report, reader.usage, _classify(launch, folder, exit, reader, report, stopped), stopped in _SPENT
        )

    @classmethod
    def of_person(cls, launch: Launch, exit: Exit, reader: Reader) -> Ending:
        """However it ended, they say what is to become of it."""
        left = reader.report(None)
        report = Report("ok", text=left.text, native=left.native or launch.fork)
        return cls(exit, report, reader.usage, (Outcome.BLOCKED, exit.detail) if exit.end == "blocked" else None)

    @classmethod
    def of_unknown_worker(cls, launch: Launch, exit: Exit, stopped: StopCause | None) -> Ending | None:
        """None if it may hold a result, which a pass that has its worker can read."""
        if exit.end == "exited" and stopped != "unwanted":
            return None
        reason = f"no job asked for it, and {launch.worker} cannot be made from its name"
        return cls(exit, Report("crashed"), Usage(), (Outcome.CANCELLED, reason))


def counted(launch: Launch, reported: Usage) -> Usage:
    """A launch that was turned away before any work spends nothing. One that reports no cost has its stated price."""
    if launch.effect is Effect.HOLDS_WORKER and not (reported.tokens or launch.usage.launches):
        return Usage()
    cost = launch.usage.cost if reported.cost is None else reported.cost
    return replace(reported, launches=1, cost=cost, unpriced=int(cost is None))


def _classify(
    launch: Launch, folder: LaunchFolder, exit: Exit, reader: Reader, report: Report, stopped: StopCause | None
) -> Verdict | None:
    """None means a candidate. A finished stream counts even if its process had to be ended."""
    if exit.end in ("blocked", "lost"):
        return Outcome(exit.end), exit.detail
    if folder.problem.is_file():
        return Outcome.PROBLEM, excerpt(folder.problem, _QUOTED_CHARS).strip() or "the worker gave no reason"
    if report.status == "ok":
        return None
    if exit.end == "stopped" and stopped in _SPENT:
        return Outcome.CAPPED, _SPENT[stopped]
    if exit.end == "stopped" and stopped == "told":
        return Outcome.INTERRUPTED, STEPPED_IN
    # A stop that an earlier controller asked for is a cancellation too.
    if exit.end == "stopped" and stopped != "lingered" and (stopped or launch.adopted):
        return Outcome.CANCELLED, "it was stopped"
    if report.status != "crashed":
        return Outcome(report.status), report.reason
    if exit.end in _LIMITS:
        return Outcome(exit.end), _LIMITS[exit.end] + (f" ({exit.detail})" if exit.detail else "")
    reason = "its keeper was told to stop" if exit.end == "stopped" and not stopped else report.reason
    errors = "" if "stderr" in reader.streams else excerpt(folder.stderr, _QUOTED_CHARS).strip()
    return Outcome.CRASHED, f"{reason}: {errors}" if errors else reason
