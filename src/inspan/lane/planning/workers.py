"""Workers that could not do their part, refused before a set-up is waited for or a build is paid for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby

from inspan import BadCall, Job, runs
from inspan.lane.spec import Lane, as_worker, may_build
from inspan.runs.settings import with_options
from inspan.runs.workers import default_worker


def refuse_unfit(lanes: Sequence[Lane], options: runs.Options, earlier: runs.Settings | None = None) -> None:
    """`options` are those of the call, and `earlier` the settings of the run that it goes on with."""
    settings = with_options(earlier or runs.Settings(id="", cwd=""), options)
    usual = as_worker(options.worker or settings.worker)
    with suppress(BadCall):  # The first job that needs one says that there is none.
        usual = usual or default_worker()[0]
    builders = [spec.builder for spec in lanes if may_build(spec)]
    reviewers = [named for spec in lanes for named in spec.reviewers or (None,)]
    for job, names in ((Job("build", "Build."), builders), (Job("review", "Review.", access="read"), reviewers)):
        for named, _ in groupby(names):  # Thousands of tasks may name the same.
            if (worker := as_worker(named) or usual) and (refusal := worker.refusal(job, settings.budget)):
                raise BadCall(f"{worker.name} cannot {job.name}: {refusal}")
