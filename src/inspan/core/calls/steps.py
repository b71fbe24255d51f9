"""Ordinary code whose value is recorded."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from typing import Any

from inspan.core.activity import Activity
from inspan.core.callbacks import Callbacks
from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.values import annotation, digest, from_json, signature, to_json
from inspan.core.reporter import Reporter
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Owner

MAX_VALUE_CHARS = 64 * 2**20


class Steps:
    def __init__(self, ledger: Ledger, activity: Activity, callbacks: Callbacks, reporter: Reporter) -> None:
        self._ledger = ledger
        self._activity = activity
        self._callbacks = callbacks
        self._reporter = reporter

    async def run(self, name: str, function: Callable[..., Any], args: Sequence[object]) -> Any:
        ledger = self._ledger
        if not callable(function):
            raise BadCall(f"step {name!r} needs a function and then its arguments, as in run.step(name, fn, a, b)")
        try:
            key = digest(json.loads(ledger.origin.stored(to_json(args))))
        except ValueError as error:
            raise BadCall(f"step {name!r}: its arguments must have a JSON form, as they identify it: {error}") from None
        kind = _returns(function)
        if (recorded := ledger.fact("step", name, key)) is not None:
            try:
                return from_json(ledger.origin.live(recorded), kind)
            except ValueError as error:
                message = f"the recorded value of step {name!r} no longer fits its return annotation: {error}"
                await self._activity.suspend(Blocker("changed", message, self._reporter.redo(name)))
        why = "its arguments changed" if ledger.has_step(name) else "it is not recorded"
        await self._activity.before("step", name, why)
        value = await self._callbacks.call(Owner("step", name, key), function, *args)
        try:
            recorded = to_json(value, kind)
            if len(recorded) > MAX_VALUE_CHARS:
                raise ValueError(f"it is over {MAX_VALUE_CHARS // 2**20} MiB; write a file and return its path")
            value = from_json(recorded, kind)
        except ValueError as error:
            raise BadCall(f"step {name!r}: its value must have a JSON form and fit its annotation: {error}") from None
        ledger.add_fact("step", name, key, ledger.origin.stored(recorded))
        ledger.commit()
        self._reporter.tell("step", name)
        return value


def _returns(function: Callable[..., Any]) -> Any:
    if isinstance(function, type):
        return Any
    try:
        written = signature(function).return_annotation
    except ValueError:  # A built-in, such as time.time.
        return Any
    return annotation(function, written)
