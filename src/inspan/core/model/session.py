"""Conversations that a later job can continue, on any worker."""

from __future__ import annotations

from typing import Any, TypeAlias

from inspan.core.model.errors import BadCall
from inspan.core.model.text import clip

Session: TypeAlias = dict[str, Any]
"""Plain JSON, to store anywhere and pass as a job's `after`.

`version`: the format. `launch`, `worker`, `workdir`: where the last turn ran. `native`: what that worker needs to fork
its own session, or None. `turns`: a `prompt` and a `reply` for each. `omitted`: how many older turns were dropped.
"""

VERSION = 1
FULL_TURNS = 20
FULL_CHARS = 50_000
SUMMARY_TURNS = 200
SUMMARY_CHARS = 200


def check_session(session: Session) -> None:
    turns = session.get("turns")
    if not (
        session.get("version") == VERSION
        and session.keys() >= {"launch", "worker", "workdir", "native", "omitted"}
        and isinstance(turns, list)
        and all(isinstance(turn, dict) and turn.keys() >= {"prompt", "reply"} for turn in turns)
    ):
        raise BadCall("`after` is a damaged session, or one from a newer inspan; pass a Result or its `.session`")


def extend(earlier: Session | None, prompt: str, reply: str, **origin: object) -> Session:
    """The session after one more turn. Its size is bounded: old turns shrink to a summary, and the oldest go."""
    turns = [*(earlier["turns"] if earlier else ()), {"prompt": prompt, "reply": reply}]
    kept = turns[-(SUMMARY_TURNS + FULL_TURNS) :]
    return {
        "version": VERSION,
        **origin,
        "omitted": (earlier["omitted"] if earlier else 0) + len(turns) - len(kept),
        "turns": [_clipped(turn, SUMMARY_CHARS) for turn in kept[:-FULL_TURNS]]
        + [_clipped(turn, FULL_CHARS) for turn in kept[-FULL_TURNS:]],
    }


def render(session: Session) -> str:
    """The conversation as text, for a worker that cannot fork it."""
    parts = ["You are continuing a conversation. Its earlier turns follow, oldest first; the new request comes last."]
    if session["omitted"]:
        parts.append(f"({session['omitted']} older turns are left out.)")
    parts += [
        f"<earlier-turn>\n<user>\n{turn['prompt']}\n</user>\n<you>\n{turn['reply']}\n</you>\n</earlier-turn>"
        for turn in session["turns"]
    ]
    return "\n\n".join([*parts, "The new request:"])


def _clipped(turn: dict[str, str], limit: int) -> dict[str, str]:
    return {"prompt": clip(turn["prompt"], limit), "reply": clip(turn["reply"], limit)}
