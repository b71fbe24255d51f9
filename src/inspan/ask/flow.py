"""A session is one stored run. Its workflow finishes whatever the transcript has left open."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from inspan import Fail, InspanError, Run
from inspan.ask.endings import abandon, end, json_of, scope_of, undo
from inspan.ask.transcript import Transcript, migrate
from inspan.ask.turn import JOB, Answer, ask, observed
from inspan.workspace import snapshots_of
from inspan.workspace.work import launches_of


async def converse(run: Run) -> dict[str, Any] | None:
    """Returns the last turn's JSON, or ends the run as that turn ended: out of budget, or failed."""
    snapshots_of(run)  # Refuses a cluster even with no turn open, because the session would keep that setting.
    if not run.dry_run:
        migrate(run.folder)
    transcript = Transcript.load(run.folder)
    for number, turn in enumerate(transcript.turns, 1):
        if turn.answer is None and (turn is not transcript.turns[-1] or turn.undo_asked):
            await scope_of(run, number).step("abandon", partial(abandon, run, transcript, number))
        if turn.answer:
            _close(run, number)
        if turn.undo_asked:
            await scope_of(run, number).step("undo", partial(undo, run, transcript, number))
    if not transcript.turns:
        return None
    last = transcript.turns[-1]
    if last.answer is None:
        await _take(run, transcript, len(transcript.turns))
        _close(run, len(transcript.turns))
    value = _value(run, last.answer or {})
    if last.undone:
        value["changed_files"] = [path for path in value["changed_files"] if path not in last.undone["restored"]]
    run.report(value)
    if value["status"] != "succeeded" and not last.undone:
        go_on = f"inspan ask --resume {run.id} -p TEXT"
        if value["status"] == "max_iterations":
            await run.block("budget", value["error"], next=go_on)
        raise Fail(value["error"], next=go_on)
    return value


async def _take(run: Run, transcript: Transcript, number: int) -> None:
    turn, scope = transcript.turns[number - 1], scope_of(run, number)
    unfinished = Answer("interrupted", error=f"the turn has not ended; `{run.command('resume')}` finishes it")
    run.report(_value(run, json_of(unfinished)))
    try:
        answer = await ask(
            scope,
            "\n\n".join([*transcript.news, turn.prompt]),
            after=transcript.conversation,
            read_only=turn.read_only,
            verify=turn.verify,
            include=[Path(folder) for folder in turn.include],
            max_iterations=turn.max_iterations,
        )
    except asyncio.CancelledError:
        with suppress(InspanError):
            run.report(_value(run, json_of(await observed(scope, unfinished), launches_of(scope, JOB))))
        raise
    await scope.step("end", partial(end, run, transcript, number, answer))


def _close(run: Run, number: int) -> None:
    """A turn that has ended is never taken up again, so a message to its job would reach nobody."""
    if not run.dry_run:
        scope_of(run, number).listen(refusal=f"it has ended; go on with: inspan ask --resume {run.id} TEXT")


def _value(run: Run, answer: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "ask", "session_id": run.id, "workspace": str(run.workdir), **answer}
