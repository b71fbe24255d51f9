"""What a job's launches so far allow next. Derived from the ledger alone, so a restart refills nothing."""

from __future__ import annotations

from dataclasses import dataclass

from inspan.core.job import Job
from inspan.core.outcomes import Effect, Outcome
from inspan.core.records import Launch


@dataclass(slots=True)
class History:
    launches: list[Launch]

    @property
    def last(self) -> Launch | None:
        return self.launches[-1] if self.launches else None

    @property
    def rejections(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.effect is Effect.SPENDS_ATTEMPT]

    @property
    def faults(self) -> int:
        return sum(launch.effect is Effect.SPENDS_RETRY for launch in self.launches)

    def failure(self, job: Job) -> str | None:
        """Why the job may not launch again, under the limits that it has now."""
        last = self.last
        if last is None:
            return None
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
