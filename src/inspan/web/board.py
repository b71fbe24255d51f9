"""A backlog's tasks, in the columns of a board."""

from __future__ import annotations

from inspan.runs.shipped import Json

_SHIPPED = ("merged", "pr", "committed")
_TONES = {"To do": "idle", "At work": "live", "Merge queue": "held", "Stopped": "warn", "Shipped": "good"}


def cards(tasks: list[Json], run_state: str) -> dict[str, Json]:
    """By name, each task with its `number` from 1, its `tone`, and its `place` in the queue of a live run."""
    return {
        task["name"]: {
            **task,
            "number": number,
            "tone": {"failed": "bad", "skipped": "idle"}.get(task["state"], _TONES[_column(task)]),
            "place": task["lane"]["place"] if task["lane"] and run_state == "running" else None,
        }
        for number, task in enumerate(tasks, 1)
    }


def columns(named: dict[str, Json]) -> dict[str, list[Json]]:
    """The queue is in its order, and what needs a person comes first."""
    ordered = sorted(named.values(), key=lambda it: (not it["next"], not it["place"], it["place"] or 0))
    return {column: [it for it in ordered if _column(it) == column] for column in _TONES}


def _column(task: Json) -> str:
    if task["state"] in _SHIPPED:
        return "Shipped"
    if task["next"] or task["state"] in ("failed", "skipped"):
        return "Stopped"
    if task["state"] == "merge":
        return "Merge queue"
    return "At work" if task["lane"] or task["state"] != "waiting" else "To do"
