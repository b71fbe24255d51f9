"""What the page of a run and its report both show."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from inspan import runs
from inspan.web.shipped import view_of

_LATEST = 200


def overview(run: runs.StoredRun) -> dict[str, Any]:
    status, args = run.status(), run.settings.args
    controlled = run.has_controller
    alive = controlled or run.has_live_launch
    if not alive:
        for job in status["jobs"]:
            if job["state"] in ("running", "checking"):
                job["state"] = "unsettled"
    ends = [launch["ended"] or launch["started"] for job in status["jobs"] for launch in job["launches"]]
    end = time.time() if alive else status["ended"] or max(ends, default=status["created"])
    return {
        "ref": run.ref,
        "run": status,
        "controlled": controlled,
        "alive": alive,
        "elapsed": end - status["created"],
        "job_states": dict(sorted(Counter(job["state"] for job in status["jobs"]).items())),
        **view_of(status, args),
        "args": args,
        "steps": run.steps()[-_LATEST:],
        "journal": run.journal()[-_LATEST:],
    }
