"""What GitHub says of a pull request, and whether that allows a merge. There is no I/O here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

_GREEN = {"SUCCESS", "NEUTRAL", "SKIPPED"}
_PENDING = {"EXPECTED", "REQUESTED", "WAITING", "QUEUED", "PENDING", "IN_PROGRESS"}
_RUN_ID = re.compile(r"/actions/runs/(\d+)")
_USUAL_SETTLES = 10
_LISTED = 10


@dataclass(frozen=True, kw_only=True)
class Pull:
    id: str
    number: int
    url: str
    state: str
    """OPEN, CLOSED or MERGED."""
    title: str
    body: str
    draft: bool
    from_fork: bool
    """Whether its branch is in another repository than the one that the lane pushes to."""
    branch: str
    head: str
    base: str
    merge_state: str
    review_decision: str
    auto_merge: bool
    merged: str | None
    reviews: tuple[tuple[str, str], ...] = ()
    """The author and the state of each, oldest first."""


@dataclass(frozen=True)
class Check:
    """A check run or a commit status, required or not."""

    name: str
    state: str
    link: str = ""


@dataclass(frozen=True, kw_only=True)
class WorkflowRun:
    """It shows what its checks cannot: jobs that have not begun, a wait for approval, a file that does not parse."""

    id: int
    name: str
    path: str
    event: str
    state: str
    attempt: int = 1
    link: str = ""


@dataclass(frozen=True)
class Queue:
    enabled: bool = False
    place: int | None = None
    """The pull request's, if it is in the queue."""


@dataclass(frozen=True)
class Remark:
    """A comment or a review by someone with write access."""

    name: str
    text: str


@dataclass(frozen=True)
class Signals:
    pull: Pull
    checks: frozenset[Check] = frozenset()
    runs: frozenset[WorkflowRun] = frozenset()
    queue: Queue = Queue()
    remarks: tuple[Remark, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Expected:
    """The checks that must come, though GitHub lists none until it has registered."""

    required: frozenset[str] = frozenset()
    """By the base's rules."""
    workflows: Mapping[str, str] = field(default_factory=dict)
    """The path and name of each that this change triggers."""
    usual: frozenset[str] = frozenset()
    """What other services put on the last pull requests. They may not come this time, so they get a bounded wait."""


@dataclass(frozen=True)
class Stop:
    """No wait will mend this."""

    kind: str
    why: str
    """It follows "pull request #N"."""
    remedy: str | None = None
    """A command to run before the resume."""


@dataclass(frozen=True)
class Wait:
    what: str
    seconds: float | None = None
    """How long, if it is only time that must pass."""


def judge(signals: Signals, expected: Expected, *, quiet: float, settle: float) -> Stop | Wait | None:
    """None if it may be merged. The checks have been as they are for `quiet` seconds, and must be for `settle`."""
    pull, names = signals.pull, {check.name for check in signals.checks}
    if stop := objection(signals):
        return stop
    if pending := [check.name for check in _current(signals) if check.state in _PENDING]:
        return Wait(f"the checks: {_listed(pending)}")
    if absent := [*expected.required - names, *_unstarted(signals, expected.workflows)]:
        return Wait(f"these checks to start: {_listed(absent)}")
    if (absent := [*expected.usual - names]) and quiet < settle * _USUAL_SETTLES:
        return Wait(f"these checks, which earlier pull requests had, to start: {_listed(absent)}")
    if pull.review_decision == "REVIEW_REQUIRED":
        return Stop("protected", "needs an approving review on GitHub")
    if pull.merge_state == "UNKNOWN":  # gh would not refuse, and an administrator's merge may pass over the rules.
        return Wait("GitHub to say whether the branch's rules are met")
    if pull.merge_state == "UNSTABLE" and all(run.state in _GREEN for run in _superseded(signals.runs)):
        return Wait("a check that GitHub counts as not passed, but does not list")
    if not signals.queue.enabled:  # A queue updates the branch itself, and refuses what breaks a rule.
        if pull.merge_state == "BEHIND":
            return Stop("behind", f"must be brought up to date with {pull.base}", f"gh pr update-branch {pull.url}")
        if pull.merge_state == "BLOCKED":
            return Wait("a required check to start, or another rule of the branch, such as resolved conversations")
    return Wait("any late check to start", settle - quiet) if quiet < settle else None


def objection(signals: Signals) -> Stop | None:
    """What forbids a merge, even of a pull request that is in the queue."""
    pull = signals.pull
    if pull.draft:
        return Stop("draft", "is a draft", f"gh pr ready {pull.url}")
    if pull.merge_state == "DIRTY":
        return Stop("conflict", f"conflicts with {pull.base} on GitHub; merge {pull.base} into its branch")
    # GitHub gives a decision only where reviews are required. A later comment takes no request back.
    opinions = {who: state for who, state in pull.reviews if state not in ("COMMENTED", "PENDING")}
    objectors = [who for who, state in opinions.items() if state == "CHANGES_REQUESTED"]
    if objectors or pull.review_decision == "CHANGES_REQUESTED":
        by = f" by {_listed(objectors)}" if objectors else ""
        return Stop("protected", f"has changes requested{by}; that review must be replaced or dismissed")
    if red := red_checks(signals):
        return Stop("checks", f"has a check that is red: {told_of(red)}; run it again, or push a fix")
    return None


def red_checks(signals: Signals) -> list[Check]:
    return sorted((it for it in _current(signals) if it.state not in _GREEN | _PENDING), key=lambda it: it.name)


def told_of(checks: Iterable[Check]) -> str:
    return _listed(f"{it.name} ({it.state.lower().replace('_', ' ')}) {it.link}".strip() for it in checks)


def _current(signals: Signals) -> list[Check]:
    """The checks that count, and each run of a workflow that says more than its checks do."""
    # A commit keeps the checks of a run that a later one replaced, and those of an attempt that is being repeated.
    superseded = _superseded(signals.runs)
    repeated = {run for run in signals.runs if run.attempt > 1 and run.state in _PENDING}
    outdated = {run.id for run in superseded | repeated}
    checks = [check for check in signals.checks if _run_of(check) not in outdated]
    explained = {(_run_of(check), check.state in _PENDING) for check in checks if check.state not in _GREEN}
    runs = [run for run in signals.runs - superseded if (run.id, run.state in _PENDING) not in explained]
    return [*checks, *(Check(run.name, run.state, run.link) for run in runs)]


def _superseded(runs: frozenset[WorkflowRun]) -> set[WorkflowRun]:
    """A run that was skipped, as for a label that it does not care about, replaces none."""
    real = sorted((run for run in runs if run.state != "SKIPPED"), key=lambda run: run.id)
    latest = {(run.path, run.event): run for run in real}
    return {run for run in real if run.state not in _PENDING} - set(latest.values())


def _run_of(check: Check) -> int | None:
    return int(found[1]) if (found := _RUN_ID.search(check.link)) else None


def _unstarted(signals: Signals, workflows: Mapping[str, str]) -> list[str]:
    started = {run.path for run in signals.runs}
    return [name for path, name in workflows.items() if path not in started]


def _listed(items: Iterable[str]) -> str:
    items = sorted(set(items))
    return ", ".join(items[:_LISTED]) + (f" and {len(items) - _LISTED} more" if len(items) > _LISTED else "")
