"""`RUN/TASK`: one lane of a backlog, on a command line."""

from __future__ import annotations

import shlex
from functools import partial
from typing import TYPE_CHECKING, Any

from inspan import BadCall, runs
from inspan.backlog import FLOW

if TYPE_CHECKING:
    from inspan.backlog.tasks import Task
    from inspan.lane.stored import StoredLane


def find_task(ref: str) -> tuple[runs.StoredRun, str]:
    """The run, and what the names of the task's jobs begin with: nothing for a plain `RUN`."""
    run, task = _find(ref)
    return run, f"{task.scope}/" if task else ""


def find_lanes(ref: str) -> list[StoredLane]:
    """That lane; or for a whole backlog, each of its lanes that is wanted and not merged."""
    from inspan.backlog.stored import lanes_in, tasks_of
    from inspan.backlog.tasks import Terms
    from inspan.lane.stored import StoredLane

    run, task = _find(ref)
    if (settings := run.settings).flow != FLOW:
        return [StoredLane.of(run)]
    terms, reports = Terms(settings.args["lane"], settings.args["granted"]), lanes_in(run.status()["reports"])
    merged = {scope for scope, report in reports.items() if report.merged}
    tasks = tasks_of(run)
    below = {it.name: terms.lane_of(it).until for it in tasks if it.scope not in merged}

    def grant(to: Task, changes: dict[str, Any]) -> None:
        from inspan.lane.spec import REACH

        for name in to.after if task and "until" in changes else ():
            if REACH.index(below.get(name, "merge")) < REACH.index(changes["until"]):
                first = f"inspan lane allow {shlex.quote(f'{run.ref}/{name}')} --until {changes['until']}"
                raise BadCall(f"{to.name} is built on {name}, which would ship with it; first: {first}")
        granted = run.settings.args["granted"]
        run.amend(granted=granted | {to.scopes[0]: granted.get(to.scopes[0], {}) | changes})

    wanted = [task] if task else [it for it in tasks if not (it.dropped or it.scope in merged)]
    return [StoredLane(run, terms.lane_of(it), partial(grant, it), it.scope) for it in wanted]


def _find(ref: str) -> tuple[runs.StoredRun, Task | None]:
    try:
        return runs.find(ref), None
    except BadCall:
        owner, _, name = ref.removesuffix("/").rpartition("/")
        if not owner:
            raise
    from inspan.backlog.stored import tasks_of
    from inspan.backlog.tasks import no_such_task

    run = runs.find(owner)
    if run.settings.flow != FLOW:
        raise BadCall(f"run {run.ref} is no backlog, so it has no task {name!r:.200}; name the run alone")
    tasks = tasks_of(run)
    known = {f"{it.issue}": it for it in tasks if it.issue} | {it.scope.casefold(): it for it in tasks}
    known |= {it.name.casefold(): it for it in tasks}
    if task := known.get(name.casefold()) or known.get(name.casefold().removeprefix("#").removesuffix(".md")):
        return run, task
    raise BadCall(f"run {run.ref} has no {name!r:.200}: {no_such_task(name, [it.name for it in tasks])}")
