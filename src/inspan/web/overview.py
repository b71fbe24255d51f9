"""What the page of a run and its report both show."""

from __future__ import annotations

import os
import time
from collections import Counter
from typing import Any

from inspan import runs
from inspan.runs.shipped import Json, descriptor_of
from inspan.web.files import File
from inspan.web.timeline import describe

_LATEST = 200


def overview(run: runs.StoredRun) -> dict[str, Any]:
    status, controlled = run.status(), run.has_controller
    for job in status["jobs"]:
        describe(job["launches"], controlled=controlled)
        last = job["launches"][-1] if job["launches"] else {"label": None, "reason": ""}
        if job["state"] in ("running", "checking", "pending") and last["label"] == "unsettled":
            job["state"] = "unsettled"
        job["reason"] = last["reason"] if job["state"] in ("failed", "pending") else ""
    ends = [launch["until"] for job in status["jobs"] for launch in job["launches"]]
    alive = controlled or None in ends
    end = time.time() if alive else max([status["ended"] or status["created"], *ends])
    return {
        "ref": run.ref,
        "run": status,
        "controlled": controlled,
        "alive": alive,
        "elapsed": end - status["created"],
        "job_states": dict(sorted(Counter(job["state"] for job in status["jobs"]).items())),
        "unfinished": sum(launch["ended"] is None for job in status["jobs"] for launch in job["launches"]),
        **own_view(run, status),
        "args": run.settings.args,
        "messages": run.messages()[-_LATEST:],
        "steps": run.steps()[-_LATEST:],
        "journal": run.journal()[-_LATEST:],
    }


def own_view(run: runs.StoredRun, status: Json) -> dict[str, Any]:
    """What a shipped workflow's template needs besides the report. Only files inside the run are attached."""
    report, shipped = status["value"], descriptor_of(status["flow"])
    if not (report and shipped and shipped.stages):
        return {"view": None, "attached": {}}
    named = {path: File.inside(run.folder, os.path.relpath(path, run.folder)) for path in shipped.files(report)}
    return {
        "view": shipped.name,
        "stages": shipped.stages(report, run.settings.args, status["state"]),
        "attached": {path: file for path, file in named.items() if file},
    }
