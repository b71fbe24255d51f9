"""A session is one stored run. Its workflow finishes whatever the transcript has left open."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from inspan import Fail, InspanError, PastLaunch, Run, runs
from inspan._secrets import start_of
from inspan.ask.transcript import Transcript, Turn, migrate
from inspan.ask.turn import JOB, Answer, ask, observed
from inspan.workspace import Aside, Restored, in_place, snapshots_of, writing
from inspan.workspace.diff import printable, some_of
from inspan.workspace.swap import InTheWay
from inspan.workspace.work import Work, launches_of

MAX_NEWS = 20
_KEPT_CHARS = 4000
"""Of a past turn's prompt, response and error. The conversation and the launches' folders hold more."""
_ENDINGS = {"failed": "failed", "max_iterations": "failed: it ran out of iterations", "interrupted": "was interrupted"}


async def converse(run: Run) -> dict[str, Any] | None:
    """Returns the last turn's JSON, or ends the run as that turn ended: out of budget, or failed."""
    snapshots_of(run)  # Refuses a cluster even with no turn open, because the session would keep that setting.
    if not run.dry_run:
        migrate(run.folder)
    transcript = Transcript.load(run.folder)
    for number, turn in enumerate(transcript.turns, 1):
        if turn.answer is None and (turn is not transcript.turns[-1] or turn.undo_asked):
            await _scope(run, number).step("abandon", partial(_abandon, run, transcript, number))
        if turn.answer:
            _close(run, number)
        if turn.undo_asked:
            await _scope(run, number).step("undo", partial(_undo, run, transcript, number))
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


def json_of(answer: Answer, launches: Sequence[PastLaunch] = ()) -> dict[str, Any]:
    """A turn's part of `ask --json`, in Fractal's field names."""
    usage = {
        "input_tokens": answer.usage.input_tokens,
        "output_tokens": answer.usage.output_tokens,
        "cost": answer.usage.cost,
        "duration_ms": round(1000 * sum(launch.ended - launch.started for launch in launches)),
        "iterations": answer.usage.turns,
        "context_tokens": answer.usage.context_tokens,
    }
    fields = {"status": answer.status, "response": answer.response, "changed_files": answer.changed_files}
    whole = {"response_file": str(answer.response_file)} if answer.response_file else {}
    return fields | {"usage": usage, "error": answer.error} | whole


def ending_of(turn: Turn) -> str | None:
    """How a turn went wrong, to follow the words "the turn"."""
    return _ENDINGS.get(turn.answer["status"] if turn.answer else "interrupted")


async def _take(run: Run, transcript: Transcript, number: int) -> None:
    turn, scope = transcript.turns[number - 1], _scope(run, number)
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
    await scope.step("end", partial(_end, run, transcript, number, answer))


async def _abandon(run: Run, transcript: Transcript, number: int) -> None:
    # Its worker may have ended with no controller to see it. The run takes such a launch up by itself, at its start.
    while any(launch["ended"] is None for launch in runs.find(run.folder).launches()):
        await asyncio.sleep(0.05)
    answer = Answer("interrupted", error="it was stopped before its end", session=transcript.conversation)
    turn = transcript.turns[number - 1]
    if turn.verify:
        async with Aside(_scope(run, number), JOB) as aside:
            if patch := await aside.discard():
                answer = replace(answer, error=f"{answer.error}. Its changes were not applied, and are in {patch}")
    _end(run, transcript, number, await observed(_scope(run, number), answer))


def _end(run: Run, transcript: Transcript, number: int, answer: Answer) -> None:
    turn = transcript.turns[number - 1]
    turn.prompt, turn.answer = (
        start_of(turn.prompt, _KEPT_CHARS),
        json_of(answer, launches_of(_scope(run, number), JOB)),
    )
    transcript.conversation = answer.session
    for earlier in transcript.turns[: number - 1]:
        if earlier.answer:
            earlier.answer["response"] = start_of(earlier.answer["response"], _KEPT_CHARS)
    if answer.status == "succeeded":
        transcript.news = []
    else:
        _tell_model(transcript, _account_of_failure(number, turn, answer))
    transcript.save(run.folder)


def _account_of_failure(number: int, turn: Turn, answer: Answer) -> str:
    facts = {
        "The request": turn.prompt,
        "The error": answer.error,
        "Your last words": answer.response,
        "Files that it left changed": ", ".join(answer.changed_files) or "none",
    }
    details = "\n".join(f"{label}: {start_of(text, _KEPT_CHARS)}" for label, text in facts.items() if text)
    return f"Turn {number} of this session {ending_of(turn)}. Do not assume it was done.\n{details}"


async def _undo(run: Run, transcript: Transcript, number: int) -> None:
    turn, work = transcript.turns[number - 1], Work(_scope(run, number), JOB, None)
    restored = Restored([], [], None)
    if not turn.read_only and (work.record.landed or work.record.beyond_undo):
        try:
            with writing(run):
                restored = await work.in_thread(in_place.undo, work)
        except (InspanError, InTheWay) as error:
            turn.undo_asked = False
            transcript.save(run.folder)
            if isinstance(error, InspanError):
                raise
            raise Fail(
                f"turn {number} cannot be undone, and nothing was touched: "
                f"these files changed since: {some_of(printable(error.args))}",
                next=f"put them back as the turn left them, then inspan ask --undo {run.id}",
            ) from None
        files = ", ".join(restored.paths)[:_KEPT_CHARS]
        _tell_model(transcript, f"The user undid turn {number} of this session. Its changes are gone from: {files}")
    turn.undo_asked = False
    turn.undone = {"restored": restored.paths, "kept": restored.kept, "patch": restored.patch}
    transcript.save(run.folder)


def _close(run: Run, number: int) -> None:
    """A turn that has ended is never taken up again, so a message to its job would reach nobody."""
    if not run.dry_run:
        _scope(run, number).listen(refusal=f"it has ended; go on with: inspan ask --resume {run.id} TEXT")


def _tell_model(transcript: Transcript, text: str) -> None:
    transcript.news = [*transcript.news, f"<notice>\n{text}\n</notice>"][-MAX_NEWS:]


def _scope(run: Run, number: int) -> Run:
    return run.scope(f"turn-{number}")


def _value(run: Run, answer: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "ask", "session_id": run.id, "workspace": str(run.workdir), **answer}
