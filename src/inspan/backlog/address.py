"""`RUN/TASK`: one lane of a backlog, on a command line."""

from __future__ import annotations

import shlex
from functools import partial
from typing import TYPE_CHECKING, Any

from inspan import BadCall, runs
from inspan.backlog import FLOW
from inspan.runs.messages import refuse_several

if TYPE_CHECKING:
    from inspan.backlog.tasks import Task
    from inspan.lane.stored import StoredLane


def find_task(ref: str) -> tuple[runs.StoredRun, str]:
    """The run, and what the names of the task's jobs begin with: nothing for a plain `RUN`."""
    run, task = _find(ref)
    return run, f"{task.scope}/" if task else ""


def find_addressee(ref: str, job: str | None) -> tuple[runs.StoredRun, str | None, str | None]:
    """The run, scope and job of a message. A backlog knows its tasks, also those that have not begun to listen."""
    run, task = _find(ref)
    if run.settings.flow != FLOW:
        return run, None, job
    if job and not task:
        name, _, job = job.partition("/")
        task = _task_of(run, name)
    task = task or _only_open_task(run)
    if task.dropped:
        raise BadCall(f"task {task.name} is skipped, so it takes no message: {task.dropped}")
    return run, task.scope, job or None


def _only_open_task(run: runs.StoredRun) -> Task:
    from inspan.backlog.stored import tasks_of

    states = {it["scope"]: it["state"] for it in (run.value() or {}).get("tasks", ())}
    tasks = [it for it in tasks_of(run) if not it.dropped and states.get(it.scope) != "merged"]
    if len(tasks) > 1:
        named = [f"{it.name} ({states.get(it.scope, 'waiting')})" for it in tasks]
        refuse_several("tasks", named, f"inspan tell {shlex.quote(run.ref)}/TASK TEXT")
    if not tasks:
        raise BadCall(f"each task of run {run.ref} is merged or skipped, so none takes a message")
    return tasks[0]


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
    run = runs.find(owner)
    if run.settings.flow != FLOW:
        raise BadCall(f"run {run.ref} is no backlog, so it has no task {name!r:.200}; name the run alone")
    return run, _task_of(run, name)


def _task_of(run: runs.StoredRun, name: str) -> Task:
    from inspan.backlog.stored import tasks_of
    from inspan.backlog.tasks import no_such_task

    tasks = tasks_of(run)
    known = {f"{it.issue}": it for it in tasks if it.issue} | {it.scope.casefold(): it for it in tasks}
    known |= {it.name.casefold(): it for it in tasks}
    if task := known.get(name.casefold()) or known.get(name.casefold().removeprefix("#").removesuffix(".md")):
        return task
    raise BadCall(f"run {run.ref} has no {name!r:.200}: {no_such_task(name, [it.name for it in tasks])}")
