"""A job's launches so far, and what they allow next. All of it is in the ledger, so a restart refills nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import takewhile
from pathlib import Path

from inspan.core.model.job import Content, Job
from inspan.core.model.message import Message
from inspan.core.model.outcomes import EFFECTS, Effect, Outcome
from inspan.core.model.result import Result
from inspan.core.store.records import Launch, Sent

_SPENDING = (Effect.SPENDS_ATTEMPT, Effect.SPENDS_RETRY)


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
    inbox: Callable[[], list[Sent]]
    """All that has been sent to it, up to now."""
    revision: int = 0
    inputs: Mapping[str, Content] = field(default_factory=dict)
    """With each path pinned."""
    launches: list[Launch] = field(default_factory=list)
    why_new: str = "it has not run"
    result: Result | None = None

    @property
    def workdir(self) -> Path:
        return self.job.stand_in.path if self.job.stand_in else self.named_workdir

    @property
    def next(self) -> Next:
        if (last := self.last) is None:
            return Next.LAUNCH
        if last.outcome is None:
            return Next.WAIT if last.ended is None else Next.JUDGE
        if last.outcome is Outcome.ACCEPTED:
            # A job with a result is sent nothing, so this came just before the verdict. Its scope's may be any later.
            return Next.JUDGE if any(it.kind != "scope" for it in self.unheard) else Next.RETURN
        return Next.LAUNCH if self.failure is None or self.unheard else Next.FAIL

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
    def unheard(self) -> list[Sent]:
        return self.new_to(self.last)

    @property
    def heard(self) -> tuple[Message, ...]:
        unheard = self.unheard
        return tuple(it.message for it in self.inbox() if it.kind != "attach" and it not in unheard)

    def new_to(self, launch: Launch | None) -> list[Sent]:
        """What neither that launch nor an earlier one has had."""
        if not (sent := self.inbox()) or launch is None:
            return sent
        had = {number for it in self.launches[: self.launches.index(launch) + 1] for number in it.messages}
        return [it for it in sent if it.id not in had]

    @property
    def continued(self) -> list[Launch]:
        """The launches whose work the next one takes up, because a person has stepped in. A fault passes nothing on."""
        unspent = takewhile(lambda it: it.outcome and EFFECTS[it.outcome] not in _SPENDING, reversed(self.launches))
        launches = list(unspent)[::-1]
        stepped_in = self.unheard or any(it.messages or it.outcome is Outcome.INTERRUPTED for it in launches)
        return launches if stepped_in else []

    @property
    def failure(self) -> str | None:
        """Why the job may not launch again, under the limits that it has now. They count anew once it is revived."""
        since = 0
        for index, launch in enumerate(self.launches):
            if launch.messages and index and _failure(self.launches[since:index], self.job) is not None:
                since = index
        return _failure(self.launches[since:], self.job)


def _failure(launches: Sequence[Launch], job: Job) -> str | None:
    last, effects = launches[-1], [launch.effect for launch in launches]
    if last.effect is Effect.FAILS_JOB and not _cap_was_raised(last, job):
        return last.reason
    if (rejections := effects.count(Effect.SPENDS_ATTEMPT)) >= job.attempts:
        return f"{last.reason} (attempt {rejections} of {job.attempts})"
    if effects.count(Effect.SPENDS_RETRY) > job.retries:
        return f"{last.reason} (after {job.retries} {'retry' if job.retries == 1 else 'retries'})"
    return None


def _cap_was_raised(launch: Launch, job: Job) -> bool:
    if launch.outcome is not Outcome.CAPPED or launch.max_turns is None:
        return False
    return job.max_turns is None or job.max_turns > launch.max_turns
