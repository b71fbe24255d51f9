"""What a lane has proved so far. As JSON, this is the `value` of its run."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from inspan import Fail, Message
from inspan.lane.spec import Until

VERSION = 1

Stage: TypeAlias = Literal["build", "verify", "review", "approve", "commit", "pr", "merge", "done"]
Origin: TypeAlias = Literal["built", "adopted", "moved"]
Cause: TypeAlias = Literal["conflict", "verify", "checks", "comments", "stack", "review", "message"]


@dataclass(frozen=True)
class Verification:
    """One run of the verify command, in a fresh checkout."""

    command: str
    passed: bool
    output: str
    """If it failed, the first line says how it ended."""
    setup: str | None = None
    copy: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trial(Verification):
    """What the user's commands said of the base."""

    hooks: str = ""
    """Why their commit hooks refused an empty commit under the lane's title, if they did."""


@dataclass(frozen=True)
class Review:
    job: str
    reviewer: str
    verdict: Literal["pass", "fail"]
    findings: list[str]


DELETES_TESTS, SKIPS_TESTS, DROPS_A_SIDE = ALARMS = ("deletes tests", "skips tests", "drops one side of a merge")
"""The headings of the notices that `status` shows too, since verify passes whatever is lost in these ways."""


@dataclass(frozen=True)
class Screening:
    """What code found in a change."""

    refusal: str | None = None
    """Why it must not ship, and what would mend it."""
    notices: list[str] = field(default_factory=list)
    """What reviewers should look at, such as a change to the tests."""
    in_history: bool = False
    """A commit has a secret, so no further commit can mend it."""


@dataclass(frozen=True)
class Repair:
    """Why a build was made that is none of the lane's rounds."""

    kind: Cause
    """`review` is for a repair that did not pass."""
    findings: list[str]
    """The evidence, as the builder is shown it."""
    merge: list[str] = field(default_factory=list)
    """The commits that code merges into the builder's files first."""
    instead_of: str | None = None
    """The commit of a lane below that they replace."""
    comments: list[str] = field(default_factory=list)
    """Those of the findings that people wrote on the pull request. They join the task."""
    answers: list[str] = field(default_factory=list)
    """Names the comments and the checks, so that each goes to a builder once."""
    uses: int = 1
    """How many of the lane's repairs it took. Each has three attempts."""


class Setback(Exception):
    """The head cannot ship as it is, for a cause that a builder may mend."""

    def __init__(self, repair: Repair, why: str) -> None:
        super().__init__(why)
        self.repair, self.why = repair, why


@dataclass(kw_only=True)
class Revision:
    """One commit that the lane has had as its head, with the evidence that is bound to it."""

    commit: str
    origin: Origin
    """`moved` is a head that someone else put on the branch."""
    since: str
    """The commit of the base that the diff starts from."""
    diff_file: Path
    stat: str
    job: str | None = None
    """The job that built it."""
    repair: Repair | None = None
    messages: list[Message] = field(default_factory=list)
    """What a person has added to the task since the head before."""
    summary: str = ""
    """The handoff: a claim of the builder or the author, like `files`."""
    files: dict[str, Path] = field(default_factory=dict)
    screening: Screening = field(default_factory=Screening)
    verify: Verification | None = None
    reviews: list[Review] = field(default_factory=list)
    approved: bool = False
    refused: str | None = None
    """If a person would not approve it: their reason, which may be empty."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    branch: str | None = None
    """On GitHub, where the name that the lane wanted may be taken."""


@dataclass(kw_only=True)
class Report:
    kind: Literal["lane"] = "lane"
    version: int = VERSION
    title: str
    task: str
    comments: str = ""
    """Those on the issue, as the builder and the reviewers were shown them."""
    repo: Path
    base: str
    branch: str
    """The lane's own branch."""
    adopted: str | None
    """The branch that it adopted."""
    issue: int | None
    part_of: bool
    verify: str
    setup: str | None = None
    trial: Trial | None = None
    until: Until
    stage: Stage
    """Where it is, or where it stopped."""
    shipped: Until | None = None
    head: str | None = None
    revisions: list[Revision] = field(default_factory=list)
    """Oldest first. Only the evidence of the last one counts."""
    pr: PullRequest | None = None
    place: int | None = None
    """In the merge queue, the clone's or GitHub's, from 1, while it is there."""
    merged: str | None = None
    """The base's commit after the merge."""
    worktree: Path | None = None
    """The builder's checkout, while it is on disk."""
    saved: list[str] = field(default_factory=list)
    """Git refs that hold work which was never committed, such as a dead builder's."""


def revision_from(stored: object) -> Revision:
    from pydantic import TypeAdapter

    return TypeAdapter(Revision).validate_python(stored)


class LaneFailed(Fail):
    """The lane ended without shipping as far as it was allowed to."""

    report: Report

    def __init__(self, message: str, next: str | None, report: Report) -> None:
        super().__init__(message, next)
        self.report = report
