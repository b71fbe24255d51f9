"""Giving a person's answer to a run.

Only the workflow has the type's validators, and knows what it would show now. So an answer in the ledger is an offer
until a controller takes it, or leaves a refusal in its place.
"""

from __future__ import annotations

import json
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspan.core.model.errors import BadCall
from inspan.core.model.text import storable
from inspan.core.model.values import Problem, in_one_line
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Decision, Refusal
from inspan.runs import lock, messages
from inspan.runs.answer_text import problems_of
from inspan.runs.places import ref_of
from inspan.runs.settings import opened

REPLAY_SECONDS = 60
"""How long to wait for a controller that was started for an answer. It may have other work to do first."""
_POLL = 0.05


class Refused(BadCall):
    """The question stays open."""

    def __init__(self, name: str, problems: list[Problem]) -> None:
        super().__init__(f"the answer to {name!r} is refused: {in_one_line(problems)}")
        self.problems = problems


class Outdated(BadCall):
    """The question is no longer as its reader saw it."""


@dataclass(frozen=True)
class Offer:
    folder: Path
    decision: Decision
    answer: str

    def wait(self, seconds: float = math.inf) -> bool:
        """Whether a controller has taken it. False as soon as there is none. Raises `Refused` or `Outdated`."""
        name, deadline = self.decision.name, time.monotonic() + seconds
        with opened(self.folder) as (ledger, _):
            while True:
                is_controlled = lock.is_held(self.folder)  # Asked first: a controller may judge, and then leave.
                if ledger.offered(name) != (self.decision.digest, self.answer):
                    break
                if not is_controlled or time.monotonic() >= deadline:
                    return False
                if lock.is_held_by_this_thread(self.folder):  # It can look only once this call has returned.
                    return True
                time.sleep(_POLL)
            if ledger.answer_to(name, self.decision.digest) == self.answer:
                return True
            refusal = ledger.refusal(name)
            if refusal and refusal.answer == self.answer and refusal.problems:
                raise Refused(name, refusal.problems)
            raise _outdated(self.folder, ledger, name, self.decision.digest)


def offer(folder: Path, name: str, digest: str | None, read: Callable[[Decision], Any], reason: str = "") -> Offer:
    """Record what `read` gives for the open decision. With `digest`, only if that is still what the decision shows."""
    reason = messages.checked(reason, "a reason")
    with opened(folder) as (ledger, settings):
        decision = _open_decision(folder, ledger, name, digest)
        value, has_judge = read(decision), settings.flow is not None or lock.is_held(folder)
        # A program's run cannot be resumed from here, so the schema is all there is to go by.
        if not has_judge and (problems := problems_of(value, decision.schema, formats=True)):
            raise Refused(name, problems)
        ledger.answer(name, decision.digest, answer := json.dumps(value), reason)
        if not ledger.commit():
            raise _outdated(folder, ledger, name, decision.digest)
        ledger.note("answer", f"{name}: {answer:.1000}" + (reason and f" ({reason:.1000})"))
        ledger.commit()
    return Offer(folder, decision, answer)


def last_refusal(folder: Path, name: str, digest: str) -> Refusal | None:
    """Why the open decision is asked again, if it is."""
    with opened(folder) as (ledger, _):
        refusal = ledger.refusal(name)
    return refusal if refusal and refusal.asked_again == digest else None


def why_closed(folder: Path, name: str, digest: str | None) -> Outdated:
    with opened(folder) as (ledger, _):
        return _outdated(folder, ledger, name, digest)


def in_words(answer: str) -> str:
    """Of an answer's JSON."""
    return {"true": "yes", "false": "no"}.get(answer) or f"{json.dumps(json.loads(answer), ensure_ascii=False):.300}"


def _open_decision(folder: Path, ledger: Ledger, name: str, digest: str | None) -> Decision:
    for decision in ledger.open_decisions():
        if decision.name == name and decision.answer is None and digest in (None, decision.digest):
            return decision
    raise _outdated(folder, ledger, name, digest)


def _outdated(folder: Path, ledger: Ledger, name: str, digest: str | None) -> Outdated:
    ref, asked = ref_of(folder), [it.name for it in ledger.open_decisions() if it.answer is None]
    if name in asked:
        return Outdated(f"decision {name!r} has changed since you saw it, so your answer is refused; look at it again")
    others = f"open: {', '.join(asked)}" if asked else f"see `inspan status {ref}`"
    winner = ledger.answer_to(storable(name), storable(digest)) if digest else ledger.last_answer(storable(name))
    since = f": it was already answered with {in_words(winner)}" if winner else ""
    return Outdated(f"run {ref} has no open decision named {name!r:.200}{since}; {others:.1000}")
