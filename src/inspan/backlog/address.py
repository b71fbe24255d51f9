"""`RUN/TASK`: one lane of a backlog, on a command line."""

from __future__ import annotations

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


def find_lane(ref: str) -> StoredLane:
    """A run that is a lane, or a backlog's task. A whole backlog stands for the options that its tasks share."""
    from inspan.lane.stored import StoredLane, spec_from

    run, task = _find(ref)
    if (settings := run.settings).flow != FLOW:
        return StoredLane.of(run)
    from inspan.backlog.stored import grant
    from inspan.backlog.tasks import Terms

    shared = settings.args["lane"]
    if task:
        return StoredLane(
            run, Terms(shared, settings.args["granted"]).lane_of(task), partial(grant, run, task), task.scope
        )
    any_task = spec_from(shared | {"task": "Any", "verify": "any"})
    return StoredLane(run, any_task, lambda changes: run.amend(lane=shared | changes))


def row_of(run: runs.StoredRun, scope: str) -> dict[str, Any] | None:
    """That task's entry on the board."""
    return next((it for it in (run.value() or {}).get("tasks", ()) if it["scope"] == scope.removesuffix("/")), None)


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
