"""The ledger's rows, as the rest of the core sees them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from inspan.core.model.budget import Usage
from inspan.core.model.message import Message
from inspan.core.model.outcomes import EFFECTS, Effect, Outcome
from inspan.core.model.values import Problem
from inspan.core.model.worker import Native


class Revision(NamedTuple):
    """A job as it was described at one time."""

    id: int
    current: bool
    marked: bool
    """As failed or removed."""


class Owner(NamedTuple):
    """A callback of the workflow. `key` is a step's arguments, a check's launch, or the snapshot of some siblings."""

    kind: Literal["step", "check", "siblings", "prepare"]
    name: str
    key: str


class Sent(NamedTuple):
    """A message, or a request to attach, with its address."""

    id: int
    kind: Literal["job", "scope", "attach"]
    address: str
    text: str
    now: bool
    time: float

    @property
    def message(self) -> Message:
        return Message(self.id, self.text, self.time)


@dataclass(slots=True, eq=False)
class Launch:
    """Live while `ended` is None; then a candidate while `outcome` is None; then settled."""

    id: str
    revision: int
    job: str
    worker: str
    attempt: int
    place: str
    started: float
    fork: Native | None = None
    max_turns: int | None = None
    adopted: bool = False
    ended: float | None = None
    usage: Usage = field(default_factory=Usage)
    message: str | None = ""
    """None if it is too long for the ledger: then it is the file that `sealed` lists outside `out/`."""
    native: Native | None = None
    denied: list[str] = field(default_factory=list)
    sealed: dict[str, str] = field(default_factory=dict)
    """The digest of each file that is part of the result, by its path in the launch's folder."""
    outcome: Outcome | None = None
    reason: str = ""
    final: bool = False
    """Whether the verdict fails the job at once."""
    notes: dict[str, Any] = field(default_factory=dict)
    messages: Sequence[int] = ()
    """The ids of those that no earlier launch of its revision had."""
    by_hand: bool = False
    """Whether a person ran it, in the worker's own interface."""

    @property
    def effect(self) -> Effect | None:
        if self.outcome is None:
            return None
        if self.final:
            return Effect.FAILS_JOB
        return Effect.NONE if EFFECTS[self.outcome] is Effect.FAILS_JOB else EFFECTS[self.outcome]

    @property
    def was_cut_short(self) -> bool:
        return self.effect in (Effect.SPENDS_RETRY, Effect.HOLDS_WORKER, Effect.NONE)

    def settle(self, outcome: Outcome, reason: str = "", *, final: bool | None = None) -> None:
        self.outcome = outcome
        self.reason = reason
        self.final = EFFECTS[outcome] is Effect.FAILS_JOB if final is None else final


@dataclass(frozen=True, slots=True)
class Decision:
    name: str
    digest: str
    question: str
    schema: dict[str, Any]
    show: str | None
    """The text shown, if `show` was text. Files are in the run's `decisions/DIGEST/`."""
    answer: str | None = None
    """As JSON."""


class Refusal(NamedTuple):
    """Of the latest answer that a decision did not take."""

    answer: str
    problems: list[Problem]
    """None at all if the answer was to something that is no longer shown."""
    asked_again: str
    """The digest of the decision that is open in its place."""
