"""A job within one pass of a run, and what its launches so far allow next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from inspan.core.engine import Engine
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import Content, Job
from inspan.core.model.outcomes import Effect, Outcome
from inspan.core.model.worker import Fallback, Worker, choices
from inspan.core.store.records import Launch


@dataclass(slots=True, eq=False)
class Assignment:
    """Everything here comes from the job and the ledger alone, so a restart refills nothing."""

    engine: Engine
    name: str
    """With its scope."""
    job: Job
    revision: int
    inputs: Mapping[str, Content]
    """With each path pinned."""
    launches: list[Launch]
    marked_failed: bool

    @property
    def worker(self) -> Worker | Fallback:
        return self.job.worker or self.engine.setup.default_worker()

    @property
    def workers(self) -> tuple[Worker, ...]:
        return choices(self.worker)

    @property
    def workdir(self) -> Path:
        default = self.engine.setup.workdir
        return default / self.job.workdir if self.job.workdir else default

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
    def failure(self) -> str | None:
        """Why the job may not launch again, under the limits that it has now."""
        last, job = self.last, self.job
        if last is None:
            return None
        if last.effect is Effect.FAILS_JOB and not _cap_was_raised(last, job):
            return last.reason
        if (rejections := len(self.rejections)) >= job.attempts:
            return f"{last.reason} (attempt {rejections} of {job.attempts})"
        if self.faults > job.retries:
            return f"{last.reason} (after {job.retries} {'retry' if job.retries == 1 else 'retries'})"
        return None

    def folder_of(self, launch: Launch) -> LaunchFolder:
        return LaunchFolder.of(self.engine.setup.folder, launch.id)

    def mark_failed(self, reason: str | None) -> None:
        """For `status` and `--redo-failed`, which do not know the job's limits."""
        if reason is not None or self.marked_failed:
            self.marked_failed = reason is not None
            self.engine.ledger.set_failure(self.revision, reason)


def _cap_was_raised(launch: Launch, job: Job) -> bool:
    if launch.outcome is not Outcome.CAPPED or launch.max_turns is None:
        return False
    return job.max_turns is None or job.max_turns > launch.max_turns
