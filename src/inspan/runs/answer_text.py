"""Reading a person's answer by the decision's schema, with none of the workflow's code at hand."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from inspan.core.model.errors import BadCall
from inspan.core.model.text import storable
from inspan.core.model.values import Problem, from_json, in_one_line

if TYPE_CHECKING:
    from jsonschema import FormatChecker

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
    if text.strip() == "null" and not problems_of(None, schema):
        return None
    for reading in _readings(text, schema):
        if not problems_of(reading, schema):
            return reading
    raise BadCall(f"the answer does not fit: {_why_not(text, schema):.2000}")


def problems_of(value: Any, schema: Mapping[str, Any], *, formats: bool = False) -> list[Problem]:
    """What a schema can tell, which leaves out validators."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match

    problems = []
    with suppress(re.error):  # pydantic's patterns are Rust's, so the workflow is left to judge.
        for error in Draft202012Validator(schema, format_checker=_formats() if formats else None).iter_errors(value):
            # Of `X | None`, what is wrong with it as an X.
            cause = best_match([it for it in error.context or () if it.validator_value != "null"] or [error])
            assert cause
            problems.append(Problem([*cause.absolute_path], f"{cause.message:.300}"))
    return problems


def _formats() -> FormatChecker:
    """By pydantic's rules, as the workflow will read them."""
    from datetime import date, datetime, time, timedelta
    from uuid import UUID

    from jsonschema import FormatChecker
    from pydantic import AnyUrl

    def fits(kind: type, value: object) -> bool:
        return not isinstance(value, str) or from_json(json.dumps(value), kind) is not None

    checker = FormatChecker(())
    kinds = {"date": date, "date-time": datetime, "time": time, "duration": timedelta, "uri": AnyUrl, "uuid": UUID}
    for name, kind in kinds.items():
        checker.checks(name, raises=ValueError)(partial(fits, kind))
    return checker


def _readings(text: str, schema: Mapping[str, Any]) -> Iterator[Any]:
    yield text
    word = text.strip().casefold()
    with suppress(ValueError):
        yield _parsed(text)
    if word in _WORDS:
        yield _WORDS[word]
    matches = [choice for choice in schema.get("enum", ()) if str(choice).casefold() == word]
    if len(matches) == 1:
        yield matches[0]


def _why_not(text: str, schema: Mapping[str, Any]) -> str:
    try:
        return in_one_line(problems_of(_parsed(text), schema))
    except ValueError as error:
        return f"it is not JSON ({error})" if "{" in text or "[" in text else in_one_line(problems_of(text, schema))


def _parsed(text: str) -> Any:
    import pydantic_core  # Unlike the standard library, it refuses NaN and bounds the nesting.

    return pydantic_core.from_json(storable(text), allow_inf_nan=False)
