"""A launch to its row in the ledger, and back."""

from __future__ import annotations

import json
from typing import Any

from inspan.core.model.budget import Usage
from inspan.core.model.outcomes import Outcome
from inspan.core.model.text import storable
from inspan.core.store.origin import Origin
from inspan.core.store.records import Launch

_OUTCOMES = {outcome.value: outcome for outcome in Outcome}


def columns_of(launch: Launch, origin: Origin) -> dict[str, object]:
    return {
        "id": launch.id,
        "revision": launch.revision,
        "worker": storable(launch.worker),
        "attempt": launch.attempt,
        "place": storable(launch.place),
        "started": launch.started,
        "fork": _dump(launch.fork),
        "max_turns": launch.max_turns,
        "adopted": launch.adopted,
        "ended": launch.ended,
        "counted": launch.usage.launches,
        "input_tokens": launch.usage.input_tokens,
        "output_tokens": launch.usage.output_tokens,
        "cost": launch.usage.cost,
        "estimated": launch.usage.estimated,
        "turns": launch.usage.turns,
        "context_tokens": launch.usage.context_tokens,
        "message": launch.message and storable(launch.message),
        "native": _dump(launch.native),
        "denied": _dump(launch.denied),
        "sealed": _dump(launch.sealed),
        "outcome": launch.outcome and launch.outcome.value,
        "reason": storable(launch.reason),
        "final": launch.final,
        "notes": origin.stored(json.dumps(launch.notes)) if launch.notes else None,
        "messages": _dump(launch.messages),
        "by_hand": launch.by_hand,
    }


def launch_of(row: Any, origin: Origin) -> Launch:
    """By position, since a replay does this for every job. The ledger selects them in the order of the fields."""
    fork, max_turns, adopted, ended, counted, inputs, outputs, cost, estimated, turns, context = row[7:18]
    message, native, denied, sealed, outcome, reason, final, notes, messages, by_hand = row[18:]
    usage = Usage(counted, inputs, outputs, cost, bool(estimated), int(counted and cost is None), turns, context)
    head: tuple[str, int, str, str, int, str, float] = row[:7]
    return Launch(
        *head,
        fork and json.loads(fork),
        max_turns,
        bool(adopted),
        ended,
        usage,
        message,
        native and json.loads(native),
        json.loads(denied) if denied else [],
        json.loads(sealed) if sealed else {},
        outcome and _OUTCOMES[outcome],
        reason,
        bool(final),
        json.loads(origin.live(notes)) if notes else {},
        json.loads(messages) if messages else (),
        bool(by_hand),
    )


def _dump(value: object) -> str | None:
    return json.dumps(value) if value else None
