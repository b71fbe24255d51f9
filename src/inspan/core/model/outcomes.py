"""How a launch can end, what that spends, and what follows."""

from __future__ import annotations

from enum import Enum, StrEnum, auto


class Outcome(StrEnum):
    ACCEPTED = auto()
    MISSING = auto()
    REJECTED = auto()
    PROBLEM = auto()
    CRASHED = auto()
    TIMEOUT = auto()
    STALLED = auto()
    LOST = auto()
    CAPPED = auto()
    OUTAGE = auto()
    BLOCKED = auto()
    CANCELLED = auto()
    INTERRUPTED = auto()


class Effect(Enum):
    FINISHES = auto()
    SPENDS_ATTEMPT = auto()
    SPENDS_RETRY = auto()
    FAILS_JOB = auto()
    HOLDS_WORKER = auto()
    NONE = auto()


EFFECTS = {
    Outcome.ACCEPTED: Effect.FINISHES,
    Outcome.MISSING: Effect.SPENDS_ATTEMPT,
    Outcome.REJECTED: Effect.SPENDS_ATTEMPT,
    Outcome.PROBLEM: Effect.FAILS_JOB,
    Outcome.CRASHED: Effect.SPENDS_RETRY,
    Outcome.TIMEOUT: Effect.SPENDS_RETRY,
    Outcome.STALLED: Effect.SPENDS_RETRY,
    Outcome.LOST: Effect.SPENDS_RETRY,
    Outcome.CAPPED: Effect.FAILS_JOB,
    Outcome.OUTAGE: Effect.HOLDS_WORKER,
    Outcome.BLOCKED: Effect.HOLDS_WORKER,
    Outcome.CANCELLED: Effect.NONE,
    Outcome.INTERRUPTED: Effect.NONE,
}
"""The usual effect of each outcome. Two verdicts override it: a cap that was the run's own `Budget` has no effect
on the job, and `Reject(final=True)` fails it."""
