"""Replies of bounded size, however large the run."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

from inspan import runs
from inspan._secrets import masked_json
from inspan.backlog import FLOW as BACKLOG
from inspan.backlog.address import row_of
from inspan.backlog.descriptor import result

Json: TypeAlias = dict[str, Any]

MAX_CHARS = 30_000
_LISTED_JOBS = 30
_SUMMARY = ("id", "state", "blocker", "usage", "budget", "flow", "workdir")


def encoded(reply: Json) -> str:
    """The masked JSON of `reply`. Past `MAX_CHARS`, its long texts and lists are cut until it fits, and it says so."""
    reply = masked_json(reply)
    size, fitted = 2**14, reply
    while len(text := json.dumps(fitted, ensure_ascii=False)) > MAX_CHARS:
        fitted = {name: _cut(value, size, size.bit_length()) for name, value in reply.items()} | {"truncated": True}
        size //= 2
    return text.encode(errors="replace").decode()  # JSON can carry a lone surrogate, and the transport cannot.


def _cut(value: Any, size: int, depth: int) -> Any:
    """Texts to `size` characters, and lists, objects and nesting in proportion."""
    items = size // 32
    if isinstance(value, str):
        keep = max(size, 100)
        return value if len(value) <= keep else f"{value[:keep]}[… {len(value) - keep} more characters]"
    if not isinstance(value, list | tuple | dict):
        return value
    if depth <= 0:
        return "[…]"
    if isinstance(value, dict):
        return {name[:200]: _cut(each, size, depth - 1) for name, each in list(value.items())[: max(items, 20)]}
    rest = [f"[… {len(value) - items} more]"] if len(value) > items else []
    return [_cut(each, size, depth - 1) for each in value[:items]] + rest


def summary(status: Mapping[str, Any]) -> Json:
    decisions = [{"name": each["name"], "question": each["question"]} for each in status["decisions"]]
    return {name: status[name] for name in _SUMMARY} | {"decisions": decisions}


def status(run: runs.StoredRun) -> Json:
    """The run's status with counts of its jobs, and only a few of them listed, unfinished ones first."""
    full = run.status()
    if full["flow"] == BACKLOG and full["value"]:
        tasks = sorted(map(_in_short, full["value"]["tasks"]), key=lambda it: not it["next"])
        full |= {"value": full["value"] | {"result": result(full["value"]), "tasks": tasks}, "reports": {}}
    jobs = sorted(full["jobs"], key=lambda job: {"removed": 3, "accepted": 2, "pending": 1}.get(job["state"], 0))
    return summary(full) | {
        "value": full["value"],
        "reports": full["reports"],
        "locks": full["locks"],
        "job_counts": Counter(job["state"] for job in jobs),
        "jobs": [_job(job) for job in jobs[:_LISTED_JOBS]],
    }


def task(run: runs.StoredRun, prefix: str) -> Json:
    return summary(run.summary()) | {"task": row_of(run, prefix)}


def _in_short(task: Json) -> Json:
    """A few lanes' reports would fill a reply."""
    return task | {"lane": task["lane"] and {name: task["lane"][name] for name in ("branch", "pr", "merged")}}


def launch(entry: Mapping[str, Any]) -> Json:
    return {name: entry[name] for name in ("id", "job", "attempt", "outcome", "reason", "adopted", "dir")}


def _job(job: Mapping[str, Any]) -> Json:
    outcomes = [each["outcome"] for each in job["launches"]]
    reason = job["launches"][-1]["reason"] if outcomes else ""
    return {"name": job["name"], "state": job["state"], "outcomes": outcomes, "reason": reason}
