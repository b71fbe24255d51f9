"""What the template of a lane needs besides the lane's report."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspan.lane import Lane
from inspan.web.files import File

_HANDED_OFF = 20


def stages(report: Mapping[str, Any], spec: Lane, run_state: str) -> list[tuple[str, str]]:
    """Each stage that this lane has, in order, with its state. The stage that it is at has the run's."""
    wanted = {
        "build": not spec.adopts or spec.fix,
        "verify": True,
        "review": True,
        "commit": spec.until != "commit",
        "approve": spec.approve,
        "pr": spec.uses_github and spec.until != "commit",
    }
    names = [*(name for name, has in wanted.items() if has and name != spec.until), spec.until]
    at = names.index(report["stage"]) if report["stage"] in names else len(names)
    states = ["done" if index < at else run_state if index == at else "pending" for index in range(len(names))]
    shown = list(zip(names, states, strict=True))
    if spec.adopts:  # Nothing was built, unless a fix was.
        built = report["stage"] == "build" or any(each["origin"] == "built" for each in report["revisions"])
        return [("adopt", "done"), *(stage for stage in shown if built or stage[0] != "build")]
    return shown


def attached(report: Mapping[str, Any], run_folder: Path) -> dict[str, File]:
    """The diffs and handoff files that the report names, by path, as far as they are inside the run."""
    revisions = report["revisions"]
    paths = [path for each in revisions for path in (each["diff"], *list(each["files"].values())[:_HANDED_OFF])]
    return {path: file for path in paths if (file := File.inside(run_folder, os.path.relpath(path, run_folder)))}
