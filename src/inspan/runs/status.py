"""The JSON that says where a run stands."""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from inspan.core.calls.decisions import shown_folder
from inspan.core.model.budget import Usage
from inspan.core.model.errors import Blocker
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.outcomes import Outcome
from inspan.core.model.text import excerpt
from inspan.core.store.files import walk
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Decision, Launch
from inspan.launch import record
from inspan.launch.system import is_locked, machine_name
from inspan.runs import lock, lock_queue
from inspan.runs.allowances import LISTS
from inspan.runs.outlook import outlook
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings, opened

Json = dict[str, Any]


def full(folder: Path) -> Json:
    with opened(folder) as (ledger, settings):
        head = overview(folder, ledger, settings)
        jobs = _jobs(folder, ledger, controlled=lock.is_held(folder))
        for job in jobs:
            if (head["state"], job["state"]) == ("done", "pending"):  # As a rival of `first` that never had its turn.
                job["state"] = "cancelled"
        return {**head, "value": ledger.get("value"), "reports": ledger.reports(), "jobs": jobs}


def at_a_glance(folder: Path) -> Json:
    """The overview, with how many jobs have failed and how many launches have not ended."""
    with opened(folder) as (ledger, settings):
        head = overview(folder, ledger, settings)
        return head | {"failed_jobs": len(ledger.failed_jobs()), "unfinished": len(ledger.live_launches())}


def launches_of(folder: Path, job: str) -> list[Json]:
    """As in that job's entry of the status, without reading the others."""
    with opened(folder) as (ledger, _):
        launches = [launch for launch in ledger.outlines(job) if launch.job == job]
        revisions = [revision for revision, name, *_ in ledger.all_revisions() if name == job]
    return [launch_json(folder, it) | {"revision": revisions.index(it.revision) + 1} for it in launches]


def overview(folder: Path, ledger: Ledger, settings: Settings) -> Json:
    """The status without its value, reports and jobs."""
    head = summary(folder, ledger, settings)
    return head | outlook(folder, ledger, settings, head, alive=lock.is_held(folder))


def summary(folder: Path, ledger: Ledger, settings: Settings) -> Json:
    """The part that needs no workflow's code. Freezes the ledger, so that what is read next agrees with it."""
    alive = lock.is_held(folder)
    ledger.freeze()
    ending = ledger.get("ending")
    decisions = [decision for decision in ledger.open_decisions() if decision.answer is None]
    if alive or lock.is_held(folder):
        blocker = ledger.get("stalled")
        state = "waiting" if blocker else "running"
    elif ending:
        state, blocker = ending["state"], ending["blocker"]
        if blocker and blocker["kind"] == "decision" and not decisions:
            blocker = _until_resumed(folder, "answered", "its decisions are answered, and it has not been resumed")
    else:
        state, blocker = "orphaned", _until_resumed(folder, "orphaned", "it is unfinished, and has no controller")
    return {
        "id": settings.id,
        "state": state,
        "blocker": blocker,
        "decisions": [_decision(folder, decision) for decision in decisions],
        "locks": lock_queue.waiters(folder) if alive else [],
        "usage": _usage(ledger.spent()),
        "budget": asdict(settings.budget),
        "flow": settings.flow,
        "worker": settings.worker,
        "sandbox": _sandbox(settings),
        "workdir": settings.workdir or settings.cwd,
        "dir": str(folder),
        "created": settings.created,
        "ended": ending["time"] if ending and state not in ("running", "orphaned") else None,
    }


def _until_resumed(folder: Path, kind: str, message: str) -> Json:
    return asdict(Blocker(kind, message, f"inspan resume {shlex.quote(ref_of(folder))}"))


def _sandbox(settings: Settings) -> Json:
    lists = {name: list(getattr(settings, name)) for name in LISTS}
    return {"confines": settings.confines, "commands": settings.confine_commands, **lists}


def _jobs(folder: Path, ledger: Ledger, *, controlled: bool) -> list[Json]:
    """One entry for each name, with the launches of all its revisions."""
    launches: dict[int, list[Launch]] = defaultdict(list)
    for launch in ledger.outlines():
        launches[launch.revision].append(launch)
    by_name: dict[str, Json] = {}
    for revision, name, in_force, failure, removed in ledger.all_revisions():
        job = by_name.setdefault(name, {"name": name, "state": "pending", "revisions": 0, "launches": []})
        job["revisions"] += 1
        job["launches"] += [launch_json(folder, it) | {"revision": job["revisions"]} for it in launches[revision]]
        if removed and (in_force or job["state"] == "pending"):
            job["state"] = "removed"
        elif in_force:
            job["state"] = "failed" if failure is not None else _job_state(folder, launches[revision], controlled)
    return list(by_name.values())


def launch_json(folder: Path, launch: Launch) -> Json:
    directory = f"{folder}/launches/{launch.id}"
    return {
        "id": launch.id,
        "outcome": launch.outcome and launch.outcome.value,
        "dir": directory,
        "reason": launch.reason,
        "attempt": launch.attempt,
        "worker": launch.worker,
        "host": _host(launch, directory),
        "adopted": launch.adopted,
        "started": launch.started,
        "ended": launch.ended,
        "tokens": launch.usage.tokens,
        "cost": launch.usage.cost,
        "estimated": launch.usage.estimated,
        "denied": launch.denied,
        "by_hand": launch.by_hand,
        "messages": list(launch.messages),
    }


def steps(ledger: Ledger) -> list[Json]:
    return [
        {"name": name, "value": json.loads(ledger.origin.live(value)), "time": time}
        for name, value, time in ledger.steps()
    ]


def _usage(usage: Usage) -> Json:
    return {name: getattr(usage, name) for name in ("launches", "tokens", "cost", "estimated", "unpriced")}


def launch_state(folder: Path, launch: Launch) -> str:
    """Of the job, when no controller has seen this launch end. One on another machine is taken to be running."""
    files = LaunchFolder.of(folder, launch.id).path
    if is_locked(files / record.LOCK) or not launch.place.startswith(f"{machine_name()}:/"):
        return "running"
    with suppress(OSError):  # A resume names the cause.
        if (record.read_exit(files) or {}).get("end") == "exited":
            return "checking"
    return "pending"


def _job_state(folder: Path, launches: list[Launch], controlled: bool) -> str:
    if not launches:
        return "pending"
    last = launches[-1]
    if last.ended is None and not controlled:
        return launch_state(folder, last)
    if last.outcome is None:
        return "running" if last.ended is None else "checking"
    return last.outcome.value if last.outcome in (Outcome.ACCEPTED, Outcome.CANCELLED) else "pending"


def _host(launch: Launch, directory: str) -> str | None:
    """A local launch's place is `HOST:/FOLDER`. Any other names a cluster, and its host leaves a name in the folder."""
    host, _, rest = launch.place.partition(":")
    if rest.startswith("/"):
        return host
    return excerpt(LaunchFolder(Path(directory)).host, 300).strip() or None


def _decision(folder: Path, decision: Decision) -> Json:
    shown = shown_folder(folder, decision.digest)
    entries = walk(shown) if shown.is_dir() else ()
    return {
        "name": decision.name,
        "question": decision.question,
        "digest": decision.digest,
        "schema": decision.schema,
        "show": decision.show,
        "files": dict(sorted((name, entry.path) for name, entry in entries if entry.is_file(follow_symlinks=False))),
    }
