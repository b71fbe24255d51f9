"""A task, the lane that it becomes, and the order of several."""

from __future__ import annotations

import heapq
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from inspan import BadCall
from inspan.lane import Lane
from inspan.lane.spec import REACH, uses_github
from inspan.lane.stored import spec_from
from inspan.lane.wording import messages

MAX_TASKS = 5000
Fields: TypeAlias = Mapping[str, Any]
"""Some fields of `Lane`, as JSON."""


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    text: str
    after: list[str] = field(default_factory=list)
    own: dict[str, Any] = field(default_factory=dict)
    """The fields of `Lane` that its front matter gives."""
    file: str | None = None
    with_its_folder: bool = False
    """It came as one of a folder's files, so a new file there is a new task."""
    issue: int | None = None
    label: str | None = None
    """By which its issue came into the backlog."""
    outside: list[str] = field(default_factory=list)
    """The open issues that block it and are not in the backlog, and open pull requests that would close it."""
    scopes: list[str] = field(default_factory=list)
    """Of each lane that it has had. An edit gives an unfinished task a new one."""
    dropped: str | None = None
    """Why it is no longer wanted."""

    @property
    def scope(self) -> str:
        return self.scopes[-1]

    @property
    def title(self) -> str:
        return messages.title(self.text)


@dataclass(frozen=True)
class Terms:
    """What a person has said of a backlog's lanes."""

    shared: Fields
    """On the command line."""
    granted: Mapping[str, Fields] = field(default_factory=dict)
    """By `lane allow` and `lane amend`, for each task's first scope."""

    def lane_of(self, task: Task) -> Lane:
        """A task's own options add to the shared ones, so they can take no check away."""
        shared, own = self.shared, task.own
        fields = {
            **shared,
            **own,
            "task": task.text,  # Of an issue too: its author may edit that before its turn comes.
            "issue": task.issue,
            **{name: _both(shared.get(name), own.get(name)) for name in ("setup", "verify")},
            **{name: _joined(shared.get(name, ()), own.get(name, ())) for name in ("copy", "reviewers")},
            **{name: shared.get(name, False) or own.get(name, False) for name in ("approve", "part_of", "github")},
            "until": min(shared["until"], own.get("until", "merge"), key=REACH.index),
        }
        try:
            lane = spec_from(fields)
        except BadCall as error:
            raise BadCall(f"task {task.name}: {error}") from None
        granted = dict(self.granted.get(task.scopes[0], {}))
        for name in granted.keys() & {"rounds", "repairs"}:
            granted[name] = max(granted[name], getattr(lane, name))
        granted["until"] = max(lane.until, granted.get("until", "commit"), key=REACH.index)
        granted["github"] = uses_github(lane) or granted.get("github", False)
        return replace(lane, **granted)


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """As given, but each after all that it needs. Refuses an unknown name and a cycle."""
    places = {task.name: place for place, task in enumerate(tasks)}
    for task in tasks:
        for name in task.after:
            if name not in places:
                raise BadCall(f"task {task.name} comes after {name!r:.200}, and {no_such_task(name, list(places))}")
    sorter = TopologicalSorter({task.name: task.after for task in tasks})
    try:
        sorter.prepare()
    except CycleError as error:
        circle = " after ".join(reversed(error.args[1]))
        raise BadCall(f"these tasks form a cycle, so none can start: {circle:.2000}; take one link out") from None
    ordered: list[Task] = []
    ready: list[int] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            heapq.heappush(ready, places[name])
        ordered.append(tasks[heapq.heappop(ready)])
        sorter.done(ordered[-1].name)
    return ordered


def no_such_task(name: str, known: Sequence[str]) -> str:
    from difflib import get_close_matches

    nearest = get_close_matches(name[:200], known, 1, cutoff=0)
    return "no task has that name" + "".join(f"; the nearest is {near!r}" for near in nearest)


def _both(shared: str | None, own: str | None) -> str | None:
    """Each in a shell of its own, so that no text of the second can undo a failure of the first."""
    if shared and own and shared != own:
        return f"sh -c {shlex.quote(shared)} && sh -c {shlex.quote(own)}"
    return shared or own


def _joined(shared: Sequence[str], own: Sequence[str]) -> list[str]:
    return [*shared, *(it for it in own if it not in shared)]
