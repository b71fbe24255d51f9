"""Ordinary code whose value is recorded."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any

from inspan.core.engine import Engine
from inspan.core.model.errors import BadCall, Blocker
from inspan.core.model.values import annotation, digest, from_json, to_json

MAX_VALUE_CHARS = 64 * 2**20


async def run_step(engine: Engine, name: str, function: Callable[..., Any], args: Sequence[object]) -> Any:
    if not callable(function):
        raise BadCall(f"step {name!r} needs a function and then its arguments, as in run.step(name, fn, a, b)")
    try:
        key = digest(json.loads(to_json(args)))
    except ValueError as error:
        raise BadCall(f"step {name!r}: its arguments must have a JSON form, since they identify it: {error}") from None
    kind = _returns(function)
    if (recorded := engine.ledger.fact("step", name, key)) is not None:
        try:
            return from_json(recorded, kind)
        except ValueError as error:
            message = f"the recorded value of step {name!r} no longer fits its return annotation: {error}"
            await engine.motion.suspend(Blocker("changed", message, engine.command("resume", "--redo", name)))
    value = await engine.user_code(function, *args)
    try:
        recorded = to_json(value, kind)
        if len(recorded) > MAX_VALUE_CHARS:
            raise ValueError(f"it is over {MAX_VALUE_CHARS // 2**20} MiB; write a file and return its path")
        value = from_json(recorded, kind)
    except ValueError as error:
        raise BadCall(f"step {name!r}: its value must have a JSON form and fit its annotation: {error}") from None
    engine.ledger.add_fact("step", name, key, recorded)
    engine.ledger.commit()
    engine.tell("step", name)
    return value


def _returns(function: Callable[..., Any]) -> Any:
    if isinstance(function, type):
        return Any
    try:
        written = inspect.signature(function).return_annotation
    except ValueError:  # A built-in, such as time.time.
        return Any
    return annotation(function, written)
