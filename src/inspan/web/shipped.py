"""What the templates of audits and lanes need, besides the report that is the run's value."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from inspan.lane.spec import Lane, adopts, uses_github
from inspan.lane.stored import FLOW as LANE
from inspan.lane.stored import spec_from
from inspan.web.files import File

Json: TypeAlias = Mapping[str, Any]
Stages: TypeAlias = list[tuple[str, str]]
"""Names and states, in order. The stage that the run is at has the run's own state."""

_HANDED_OFF = 20
_REPAIRS = 6


def view_of(status: Json, args: dict[str, Any]) -> dict[str, Any]:
    """Chosen by the workflow's address and not by its value, which a user's own workflow can shape at will."""
    report, state = status["value"], status["state"]
    if report and status["flow"] == "inspan.audit:audit":
        return {"view": "audit", "stages": _audit_stages(report, args, state), "attached": {}}
    if report and status["flow"] == LANE:
        stages = _lane_stages(report, spec_from(args), state)
        return {"view": "lane", "stages": stages, "attached": _lane_files(report, Path(status["dir"]))}
    return {"view": None, "attached": {}}


def _audit_stages(report: Json, args: Json, run_state: str) -> Stages:
    findings = report["findings"]
    repairs = [finding["repair"] for finding in findings[: min(args.get("top", 1), _REPAIRS)] if args.get("fix")]
    has_read = report["status"] == "succeeded" or any(repairs)
    states = [repair["status"] if repair else "pending" for repair in repairs]
    return [
        ("audit", "done" if has_read else run_state),
        *((f"repair {number}", run_state if word == "running" else word) for number, word in enumerate(states, 1)),
    ]


def _lane_stages(report: Json, spec: Lane, run_state: str) -> Stages:
    has_built = any(it["origin"] == "built" for it in report["revisions"])
    has = {
        "adopt": adopts(spec),
        "build": not adopts(spec) or report["stage"] == "build" or has_built,
        "verify": True,
        "review": True,
        "commit": True,
        "approve": spec.approve,
        "pr": uses_github(spec) and spec.until != "commit",
    }
    names = [*(name for name in has if has[name] and name != spec.until), spec.until]
    at = names.index(report["stage"]) if report["stage"] in names else len(names)
    return list(zip(names, ["done"] * at + [run_state] + ["pending"] * len(names), strict=False))


def _lane_files(report: Json, run_folder: Path) -> dict[str, File]:
    """The diffs and handoff files that the report names, by path, as far as they are inside the run."""
    revisions = report["revisions"]
    paths = [path for each in revisions for path in (each["diff_file"], *list(each["files"].values())[:_HANDED_OFF])]
    return {path: file for path in paths if (file := File.inside(run_folder, os.path.relpath(path, run_folder)))}
