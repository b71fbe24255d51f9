"""The description of one lane."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from inspan import BadCall, Fallback, Worker, parse_worker

FLOW = "inspan.lane:lane"
"""The address of a stored lane's workflow."""

Until: TypeAlias = Literal["commit", "pr", "merge"]
REACH: tuple[Until, ...] = get_args(Until)

Reserved: TypeAlias = Callable[[str], str | None]
"""Given a path from the repository's top, it says why a builder must leave that alone, if it must."""

MAX_TEXT_CHARS = 1_000_000
MAX_REVIEWERS = 32
ONE_SOURCE = "a lane takes exactly one of: a task, an issue, a branch to adopt, a pull request to adopt"
_NOT_TEXT = re.compile(r"[\0\ud800-\udfff]")


@dataclass(frozen=True)
class Lane:
    """One change, and how far it may go. Its source is `task`, `issue`, `adopt` or `pr`."""

    task: str | None = None
    _: KW_ONLY
    verify: str
    """A shell command that must pass in a fresh checkout of the commit."""
    setup: str | None = None
    """A shell command that prepares each new checkout, such as `npm ci`."""
    copy: Sequence[Path] = ()
    """Files and folders that git ignores, such as `.env`, to bring into each checkout. From the repository's top."""
    issue: int | None = None
    """A GitHub issue to build. With `task`, that stands for its title and body, whatever they have become."""
    adopt: str | None = None
    """A branch to adopt."""
    pr: int | None = None
    """A pull request to adopt."""
    repo: Path | None = None
    """By default, the run's work directory."""
    base: str | None = None
    until: Until = "commit"
    github: bool = False
    """Merge through a pull request. Implied by `issue`, `pr` and `until="pr"`."""
    builder: Worker | Fallback | str | None = None
    """By default, the run's worker."""
    reviewers: Sequence[Worker | Fallback | str] = ()
    """All must pass the commit. By default there is one, the run's worker."""
    rounds: int = 3
    """Reviewed builds in all."""
    repairs: int = 3
    """Builds, apart from `rounds`, for a conflict, a failure on the moved base, a red check or a review comment."""
    part_of: bool = False
    """The issue must stay open."""
    approve: bool = False
    """Ask a person before shipping."""
    fix: bool = False
    """Let a builder mend the findings on an adopted change."""
    handoff: str | None = None
    """What the author of an adopted change says of it."""
    timeout: float = 3600
    """Seconds for each launch, and for each run of `setup`, `verify` or a hook."""
    checks_timeout: float = 1800
    """Seconds to wait for a pull request's checks."""
    checks_settle: float = 30
    """Seconds for which its checks must stay as they are before a merge, since one may register late."""
    all_comments: bool = False
    """Also show the issue's comments by people without write access."""
    context: str = ""
    """Background for the builder and the reviewers, such as notes. A change to it repeats no work."""

    def __post_init__(self) -> None:
        self._check_source()
        self._check_commands()
        if self.until not in REACH:
            raise BadCall(f"until must be one of {', '.join(REACH)}, not {self.until!r}")
        if not (isinstance(self.rounds, int) and self.rounds >= 1):
            raise BadCall(f"rounds must be 1 or more, not {self.rounds!r}")
        if not (isinstance(self.repairs, int) and self.repairs >= 0):
            raise BadCall(f"repairs must be 0 or more, not {self.repairs!r}")
        if not all(0 < seconds < math.inf for seconds in (self.timeout, self.checks_timeout, self.checks_settle)):
            raise BadCall("timeout, checks_timeout and checks_settle must be a finite number of seconds, above 0")
        if isinstance(self.reviewers, str) or len(self.reviewers) > MAX_REVIEWERS:
            raise BadCall(f"reviewers must be a list of at most {MAX_REVIEWERS} workers")
        for worker in (self.builder, *self.reviewers):
            as_worker(worker)

    def _check_commands(self) -> None:
        if not _is_text(self.verify):
            raise BadCall("a lane needs a command that proves the change, such as --verify 'pytest -q'")
        if self.setup is not None and not _is_text(self.setup):
            raise BadCall("the set-up must be a command, such as --setup 'npm ci'")
        if isinstance(self.copy, str | Path) or not all(_is_text(str(path)) for path in self.copy):
            raise BadCall("copy must be a list of paths, such as ['.env']")

    def _check_source(self) -> None:
        builds = self.task is not None or self.issue is not None
        if builds + (self.adopt is not None) + (self.pr is not None) != 1:
            raise BadCall(ONE_SOURCE)
        for name, text in (("task", self.task), ("branch", self.adopt), ("base", self.base)):
            if text is not None and not _is_text(text):
                raise BadCall(f"the {name} must be UTF-8 text, not empty and with no NUL character")
        for name, text in (("task", self.task), ("handoff", self.handoff), ("context", self.context)):
            if text is not None and not (isinstance(text, str) and not _NOT_TEXT.search(text)):
                raise BadCall(f"the {name} must be UTF-8 text, with no NUL character")
            if len(text or "") > MAX_TEXT_CHARS:
                raise BadCall(f"a {name} can have {MAX_TEXT_CHARS:,} characters; put the rest in the repository")
        for number in (self.issue, self.pr):
            if number is not None and not (isinstance(number, int) and 0 < number < 2**31):
                raise BadCall(f"{number!r} is not the number of an issue or a pull request")
        if not adopts(self) and (self.fix or self.handoff is not None):
            raise BadCall("fix and handoff are for a lane that adopts a branch or a pull request")


def adopts(spec: Lane) -> bool:
    return spec.adopt is not None or spec.pr is not None


def may_build(spec: Lane) -> bool:
    return spec.fix or not adopts(spec)


def uses_github(spec: Lane) -> bool:
    return spec.github or spec.issue is not None or spec.pr is not None or spec.until == "pr"


def exceeds(spec: Lane, ceiling: Until) -> bool:
    """Whether it may ship further than `ceiling`."""
    return REACH.index(spec.until) > REACH.index(ceiling)


def as_worker(worker: Worker | Fallback | str | None) -> Worker | Fallback | None:
    return parse_worker(worker) if isinstance(worker, str) else worker


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and not _NOT_TEXT.search(value)
