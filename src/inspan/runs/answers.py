"""Reading a person's answer by the decision's schema, with none of the workflow's code at hand."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from inspan.core.errors import BadCall

MAX_ANSWER_CHARS = 10 * 2**20
_WORDS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def read_answer(text: str, schema: Mapping[str, Any]) -> Any:
    """The first reading of `text` that fits: as it is, as JSON, as yes or no, or as one of the schema's choices."""
    if len(text) > MAX_ANSWER_CHARS:
        raise BadCall(f"an answer can have at most {MAX_ANSWER_CHARS:,} characters")
    if schema == {"type": "boolean"}:
        if (word := text.strip().lower()) not in _WORDS:
            raise BadCall(f"{text!r:.80} is not an answer to this question; say yes or no")
        return _WORDS[word]
    if text.strip() == "null" and _misfit(None, schema) is None:
        return None
    readings = list(_readings(text, schema))
    for reading in readings:
        if _misfit(reading, schema) is None:
            return reading
    return checked(readings[min(1, len(readings) - 1)], schema)


def checked(value: Any, schema: Mapping[str, Any]) -> Any:
    if misfit := _misfit(value, schema):
        raise BadCall(f"the answer does not fit: {misfit:.300}. Its JSON Schema is {json.dumps(schema):.1000}")
    return value


def _readings(text: str, schema: Mapping[str, Any]) -> Iterator[Any]:
    yield text
    word = text.strip().casefold()
    with suppress(ValueError, RecursionError):
        yield json.loads(text)
    if word in _WORDS:
        yield _WORDS[word]
    matches = [choice for choice in schema.get("enum", ()) if str(choice).casefold() == word]
    if len(matches) == 1:
        yield matches[0]


def _misfit(value: Any, schema: Mapping[str, Any]) -> str | None:
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    error = best_match(Draft202012Validator(schema).iter_errors(value))
    return None if error is None else f"{error.json_path}: {error.message}".removeprefix("$: ")
