"""A job's launches so far, and what they allow next. All of it is in the ledger, so a restart refills nothing."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from inspan.core.model.job import Content, Job
from inspan.core.model.outcomes import Effect, Outcome
from inspan.core.model.result import Result
from inspan.core.store.records import Launch


class Next(Enum):
    LAUNCH = auto()
    WAIT = auto()
    JUDGE = auto()
    RETURN = auto()
    FAIL = auto()


@dataclass(slots=True, eq=False)
class History:
    """`Identity.look_up` fills in the fields that have defaults."""

    name: str
    """With its scope."""
    job: Job
    named_workdir: Path
    revision: int = 0
    inputs: Mapping[str, Content] = field(default_factory=dict)
    """With each path pinned."""
    launches: list[Launch] = field(default_factory=list)
    why_new: str = "it has not run"
    result: Result | None = None

    @property
    def workdir(self) -> Path:
        return self.job._stand_in.path if self.job._stand_in else self.named_workdir

    @property
    def next(self) -> Next:
        if (last := self.last) is None:
            return Next.LAUNCH
        if last.outcome is None:
            return Next.WAIT if last.ended is None else Next.JUDGE
        if last.outcome is Outcome.ACCEPTED:
            return Next.RETURN
        return Next.LAUNCH if self.failure is None else Next.FAIL

    @property
    def last(self) -> Launch | None:
        return self.launches[-1] if self.launches else None

    @property
    def rejections(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.effect is Effect.SPENDS_ATTEMPT]

    @property
    def faults(self) -> int:
        return sum(launch.effect is Effect.SPENDS_RETRY for launch in self.launches)

    @property
    def cut_short(self) -> Launch | None:
        """The latest launch that did work, if it ended with no verdict on that work."""
        worked = next((launch for launch in reversed(self.launches) if launch.usage.launches), None)
        return worked if worked and worked.effect is not Effect.SPENDS_ATTEMPT else None

    @property
    def failure(self) -> str | None:
        """Why the job may not launch again, under the limits that it has now."""
        last, job = self.launches[-1], self.job
        if last.effect is Effect.FAILS_JOB and not _cap_was_raised(last, job):
            return last.reason
        if (rejections := len(self.rejections)) >= job.attempts:
            return f"{last.reason} (attempt {rejections} of {job.attempts})"
        if self.faults > job.retries:
            return f"{last.reason} (after {job.retries} {'retry' if job.retries == 1 else 'retries'})"
        return None


def _cap_was_raised(launch: Launch, job: Job) -> bool:
    if launch.outcome is not Outcome.CAPPED or launch.max_turns is None:
        return False
    return job.max_turns is None or job.max_turns > launch.max_turns
