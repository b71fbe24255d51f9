"""What the page of a run and its report both show."""

from __future__ import annotations

import os
import time
from collections import Counter
from typing import Any

from inspan import runs
from inspan.runs.shipped import Json, descriptor_of
from inspan.web.files import File
from inspan.web.timeline import label_of

_LATEST = 200


def overview(run: runs.StoredRun) -> dict[str, Any]:
    status, args = run.status(), run.settings.args
    controlled = run.has_controller
    alive = controlled or run.has_live_launch
    for job in status["jobs"]:
        is_open = job["launches"] and job["state"] in ("running", "checking", "pending")
        if is_open and label_of(job["launches"][-1], controlled=controlled) == "unsettled":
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
        **_own_view(run, status, args),
        "args": args,
        "steps": run.steps()[-_LATEST:],
        "journal": run.journal()[-_LATEST:],
    }


def _own_view(run: runs.StoredRun, status: Json, args: Json) -> dict[str, Any]:
    """What a shipped workflow's template needs besides the report. Only files inside the run are attached."""
    report, shipped = status["value"], descriptor_of(status["flow"])
    if not (report and shipped and shipped.stages):
        return {"view": None, "attached": {}}
    named = {path: File.inside(run.folder, os.path.relpath(path, run.folder)) for path in shipped.files(report)}
    return {
        "view": shipped.name,
        "stages": shipped.stages(report, args, status["state"]),
        "attached": {path: file for path, file in named.items() if file},
    }
