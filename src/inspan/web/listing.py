"""The list of runs."""

from __future__ import annotations

from collections import Counter
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from inspan import InspanError, runs
from inspan.runs.status import at_a_glance
from inspan.web import inbox
from inspan.web.rendering import page
from inspan.web.routing import Slice, is_sought

_PAGE = 100
_GROUPS = {
    "Needs you": ("waiting", "exhausted", "orphaned", "failed"),
    "Under way": ("running",),
    "Finished": ("done", "cancelled"),
}
_GROUP_OF = {state: group for group, states in _GROUPS.items() for state in states}


def show(request: Request) -> Response:
    every = sorted(map(_entry, runs.list_runs()), key=_urgency)
    state, project = request.query_params.get("state"), request.query_params.get("project")
    found = (run for run in every if is_sought(request, _words(run)))
    of_project = [run for run in found if not project or run["workdir"] == project]
    counts = Counter(run["state"] for run in of_project)
    return page(
        request,
        "runs.html",
        runs=Slice.of([run for run in of_project if not state or run["state"] == state], request, _PAGE),
        states={name: counts[name] for name in _GROUP_OF if counts[name] or name == state},
        projects=sorted({run["workdir"] for run in every} - {""}),
        total=len(every),
        home=str(runs.home()),
        candidates=inbox.waiting(request),
    )


def _entry(run: runs.StoredRun) -> dict[str, Any]:
    try:
        summary = at_a_glance(run.folder)
    except InspanError as error:  # One damaged ledger must not hide the other runs.
        summary = dict.fromkeys(("usage", "created", "flow")) | {
            "workdir": "",
            "title": "",
            "decisions": [],
            "failed_jobs": 0,
        }
        summary |= {"state": "failed", "blocker": {"message": str(error)}}
    # A run can have a question open while its other jobs go on, or be asleep until a usage limit ends by itself.
    asleep = summary["state"] == "waiting" and summary["blocker"].get("until") and run.has_controller
    group = "Needs you" if summary["decisions"] else "Under way" if asleep else _GROUP_OF[summary["state"]]
    return summary | {"ref": run.ref, "group": group}


def _words(run: dict[str, Any]) -> str:
    questions = (it["question"] for it in run["decisions"])
    return " ".join((run["ref"], run["workdir"], run["title"], (run["blocker"] or {}).get("message", ""), *questions))


def _urgency(run: dict[str, Any]) -> tuple[int, bool, bool, float]:
    return list(_GROUPS).index(run["group"]), not run["decisions"], run["state"] == "failed", -(run["created"] or 0)
