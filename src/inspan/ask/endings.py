"""Recording how a turn ended, or that it was abandoned or undone, and what the model must then be told."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from inspan import Fail, InspanError, PastLaunch, Run, runs
from inspan._secrets import start_of
from inspan.ask.transcript import Transcript, Turn
from inspan.ask.turn import JOB, Answer, observed
from inspan.workspace import Aside, Restored, in_place, writing
from inspan.workspace.diff import printable, some_of
from inspan.workspace.swap import InTheWay
from inspan.workspace.work import Work, launches_of

MAX_NEWS = 20
_KEPT_CHARS = 4000
"""Of a past turn's prompt, response and error. The conversation and the launches' folders hold more."""
_ENDINGS = {"failed": "failed", "max_iterations": "failed: it ran out of iterations", "interrupted": "was interrupted"}


def end(run: Run, transcript: Transcript, number: int, answer: Answer) -> None:
    turn = transcript.turns[number - 1]
    turn.prompt, turn.answer = (
        start_of(turn.prompt, _KEPT_CHARS),
        json_of(answer, launches_of(scope_of(run, number), JOB)),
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


async def abandon(run: Run, transcript: Transcript, number: int) -> None:
    # Its worker may have ended with no controller to see it. The run takes such a launch up by itself, at its start.
    while any(launch["ended"] is None for launch in runs.find(run.folder).launches()):
        await asyncio.sleep(0.05)
    answer = Answer("interrupted", error="it was stopped before its end", session=transcript.conversation)
    turn = transcript.turns[number - 1]
    if turn.verify:
        async with Aside(scope_of(run, number), JOB) as aside:
            if patch := await aside.discard():
                answer = replace(answer, error=f"{answer.error}. Its changes were not applied, and are in {patch}")
    end(run, transcript, number, await observed(scope_of(run, number), answer))


async def undo(run: Run, transcript: Transcript, number: int) -> None:
    turn, work = transcript.turns[number - 1], Work(scope_of(run, number), JOB, None)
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
    unverified = {"unverified": answer.unverified} if answer.unverified else {}
    return fields | {"usage": usage, "error": answer.error} | whole | unverified


def ending_of(turn: Turn) -> str | None:
    """How a turn went wrong, to follow the words "the turn"."""
    return _ENDINGS.get(turn.answer["status"] if turn.answer else "interrupted")


def scope_of(run: Run, number: int) -> Run:
    return run.scope(f"turn-{number}")


def _account_of_failure(number: int, turn: Turn, answer: Answer) -> str:
    facts = {
        "The request": turn.prompt,
        "The error": answer.error,
        "Your last words": answer.response,
        "Files that it left changed": ", ".join(answer.changed_files) or "none",
    }
    details = "\n".join(f"{label}: {start_of(text, _KEPT_CHARS)}" for label, text in facts.items() if text)
    return f"Turn {number} of this session {ending_of(turn)}. Do not assume it was done.\n{details}"


def _tell_model(transcript: Transcript, text: str) -> None:
    transcript.news = [*transcript.news, f"<notice>\n{text}\n</notice>"][-MAX_NEWS:]
