"""Stored sessions, seen from outside their runs."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspan import BadCall, Budget, InspanError, Job, parse_worker, runs
from inspan.ask.descriptor import DESCRIPTOR
from inspan.ask.transcript import OLD_FILE, Transcript, Turn, migrate
from inspan.ask.turn import JOB
from inspan.runs import lock

_PREFIX = "ask-"


def start(workspace: Path, worker: str, options: runs.Options) -> runs.StoredRun:
    options = replace(options, workdir=workspace, worker=worker)
    # A run needs the directory that it was started in, and a session should need none but its workspace.
    session = runs.create(DESCRIPTOR.address, id=f"{_PREFIX}{os.urandom(4).hex()}", options=options, cwd=workspace)
    Transcript().save(session.folder)
    return session


def find(session_id: str, workspace: Path | None) -> runs.StoredRun:
    """The session, if it is whole and idle. Nothing is written."""
    try:
        session = runs.find(session_id)
    except BadCall:
        raise BadCall(f"there is no session {session_id!r:.100}; `inspan ask --list` lists a workspace's") from None
    settings = session.settings
    if settings.flow != DESCRIPTOR.address:
        raise BadCall(f"run {session.ref} is not a session of `inspan ask`; go on with `inspan resume {session.ref}`")
    Transcript.load(session.folder)
    if workspace and str(workspace) != settings.workdir:
        raise BadCall(f"session {session.ref} belongs to {settings.workdir}; leave out --workspace, or --resume")
    if session.has_controller or session.has_live_launch:
        raise InspanError(
            f"a turn of session {session.ref} is still at work; follow it with `inspan logs {session.ref} -f`, "
            f"or stop it with `inspan cancel {session.ref}`"
        )
    return session


def add_turn(session: runs.StoredRun, turn: Turn) -> Turn | None:
    """Record a turn, and return the one before it. The caller holds the run."""
    transcript = Transcript.load(session.folder)
    previous = transcript.turns[-1] if transcript.turns else None
    transcript.turns.append(turn)
    transcript.save(session.folder)
    return previous


def ask_undo(session: runs.StoredRun) -> int:
    """Record that the last turn still standing is to be undone, and return its number. The caller holds the run."""
    transcript = Transcript.load(session.folder)
    standing = [number for number, turn in enumerate(transcript.turns, 1) if not turn.undone]
    if not standing:
        raise BadCall(f"session {session.ref} has no turn left to undo")
    transcript.turns[standing[-1] - 1].undo_asked = True
    transcript.save(session.folder)
    return standing[-1]


def listing(workspace: Path) -> list[dict[str, Any]]:
    """The sessions of one workspace, the latest first."""
    rows = []
    for run in runs.list_runs():
        with suppress(InspanError):  # A run that cannot be read names no workspace. `inspan status` shows it.
            if run.folder.name.startswith(_PREFIX) and (settings := run.settings).flow == DESCRIPTOR.address:
                rows += [_row(run, settings.worker)] if settings.workdir == str(workspace) else []
    return sorted(rows, key=lambda row: -row["updated"])


def latest(workspace: Path) -> str:
    if not (rows := listing(workspace)):
        raise BadCall(
            f"{workspace} has no session to continue; leave out --continue, or name the folder with --workspace"
        )
    return str(rows[0]["session_id"])


def choose_worker(name: str, turn: Turn, budget: Budget, lm: str | None, sub_lm: str | None) -> str:
    """The worker `name` with those models, if it can honour the budget and all that the turn asks for."""
    harness, _, models = name.strip().partition(":")
    if (lm or sub_lm) and (harness.lower() in ("cmd", "acp") or "," in name):
        raise BadCall(f"--lm and --sub-lm set the model of one harness, and the worker is {name!r}; drop them")
    if harness.lower() == "rlm":
        model, _, sub_model = models.partition("+")
        name = "+".join([f"rlm:{lm or model}", *filter(None, [sub_lm or sub_model])])
    elif sub_lm:
        raise BadCall(f"{harness} makes no sub-queries; drop --sub-lm, or use --worker rlm:MODEL")
    elif lm:
        name = f"{harness}:{lm}"
    worker = parse_worker(name)
    job = Job(
        JOB,
        turn.prompt,
        access="read" if turn.read_only else "write",
        include=[Path(folder) for folder in turn.include],
        max_turns=turn.max_iterations,
    )
    if refusal := worker.refusal(job, budget):
        raise BadCall(f"{worker.name} cannot take this turn: {refusal}")
    return worker.name


def _row(session: runs.StoredRun, worker: str | None) -> dict[str, Any]:
    row = {"session_id": session.ref, "updated": session.folder.stat().st_mtime, "worker": worker}
    if (session.folder / OLD_FILE).exists():  # It may be huge, so it is read only this once.
        with suppress(InspanError, OSError), lock.hold(session.folder):
            migrate(session.folder)
    try:
        transcript = Transcript.load(session.folder)
    except InspanError:
        return row | {"status": "damaged", "turns": None, "prompt": ""}
    turns, row["updated"] = transcript.turns, transcript.updated
    last = turns[-1] if turns else Turn("")
    status = "undone" if last.undone else last.answer["status"] if last.answer else "interrupted"
    return row | {
        "status": "running" if session.has_controller or session.has_live_launch else status,
        "turns": len(turns),
        "prompt": turns[0].prompt[:200] if turns else "",
    }
