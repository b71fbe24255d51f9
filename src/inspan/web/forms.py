"""A form made from a decision's JSON Schema, and the answer that it gives. Whether that fits is the run's to say."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from pydantic_core import from_json

from inspan.core.model.values import Problem, in_one_line
from inspan.web.routing import Mistakes

Schema: TypeAlias = Mapping[str, Any]
Kind: TypeAlias = Literal["boolean", "choice", "string", "integer", "number", "json"]

_LIMITS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "more than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "minItems": "{} or more items",
    "maxItems": "{} or fewer items",
    "pattern": "matching {}",
}
_FORMATS = {
    "date": "a date, as YYYY-MM-DD",
    "date-time": "a date and time, as YYYY-MM-DD HH:MM",
    "time": "a time, as HH:MM",
    "duration": "a duration, as HH:MM:SS",
    "uri": "a URL",
    "uuid": "a UUID",
}


@dataclass(frozen=True)
class Field:
    key: str | None
    """The property that it fills. None if it is the whole answer."""
    label: str
    hint: str
    limits: str
    kind: Kind
    choices: list[Any]
    required: bool
    nullable: bool
    default: Any
    has_format: bool
    """Such as a date's or a URL's, of which the spaces around it are no part."""
    is_one_line: bool

    @property
    def is_optional(self) -> bool:
        return self.nullable or not self.required


def fields_of(schema: Schema) -> list[Field]:
    whole = _resolved(schema, schema)
    if not whole.get("properties"):
        return [_field(None, whole, schema, required=True)]
    required = whole.get("required", ())
    return [_field(key, part, schema, required=key in required) for key, part in whole["properties"].items()]


def answer_of(schema: Schema, form: Mapping[str, str]) -> Any:
    """The form's inputs are named by their place: `0`, `1` and so on."""
    values, unread = {}, {}
    for place, field in enumerate(fields_of(schema)):
        text = form.get(str(place), "")
        text = text.strip() if field.has_format else text
        # A default is shown in its field, so whoever leaves that blank has cleared it.
        blank_counts = field.required or field.default is not None
        try:
            if text or (blank_counts and field.kind == "string" and not field.nullable):
                values[field.key] = _value(field, text)
            elif blank_counts and field.nullable:
                values[field.key] = None
            elif field.key is None:
                raise ValueError("An answer is needed")
        except ValueError as error:
            unread[str(place)] = str(error)
    if unread:
        raise Mistakes(unread)
    return values.get(None, values)


def mistakes(schema: Schema, problems: list[Problem]) -> Mistakes:
    """Each problem under its input's name."""
    inputs: dict[object, str] = {field.key: str(place) for place, field in enumerate(fields_of(schema))}
    by_input: dict[str, list[Problem]] = {}
    for place, reason in problems:
        name, within = (inputs[place[0]], place[1:]) if place and place[0] in inputs else (inputs.get(None, ""), place)
        by_input.setdefault(name, []).append(Problem(within, reason.removeprefix("Value error, ")))
    return Mistakes({name: in_one_line(found) for name, found in by_input.items()})


def _field(key: str | None, part: Schema, root: Schema, *, required: bool) -> Field:
    options = [each for each in part.get("anyOf", [part]) if each.get("type") != "null"]
    nullable = len(options) < len(part.get("anyOf", ()))
    inner = _resolved(options[0], root) if len(options) == 1 else {}
    choices = inner.get("enum", [inner["const"]] if "const" in inner else [])
    kind: Kind = "json"
    if choices:
        kind = "choice"
    elif inner.get("type") == "boolean":
        kind, choices = "boolean", [True, False]
    elif inner.get("type") in ("string", "integer", "number"):
        kind = inner["type"]
    label = "Your answer" if key is None else part.get("title", key.replace("_", " ").capitalize())
    limits = [words.format(inner[word]) for word, words in _LIMITS.items() if word in inner]
    if form := inner.get("format", ""):
        limits = [_FORMATS.get(form) or form, *(it for it in limits if form != "uri")]
    hint, default, is_one_line = part.get("description", ""), part.get("default"), bool(form) or "pattern" in inner
    return Field(
        key, label, hint, ", ".join(limits), kind, choices, required, nullable, default, form in _FORMATS, is_one_line
    )


def _resolved(part: Schema, root: Schema) -> Schema:
    found: Schema = root.get("$defs", {}).get(part.get("$ref", "").removeprefix("#/$defs/"), part)
    return found


def _value(field: Field, text: str) -> Any:
    """What is no number stays text, for the run to refuse along with every other mistake."""
    if field.choices:
        if text not in (choices := {str(place): it for place, it in enumerate(field.choices)}):
            raise ValueError("Choose one of these")
        return choices[text]
    if field.kind == "json":
        try:
            return from_json(text, allow_inf_nan=False)
        except ValueError as error:
            raise ValueError(f"This is not JSON: {error}") from None
    for number in (int, float) if field.kind != "string" else ():
        with suppress(ValueError, OverflowError):
            if math.isfinite(value := number(text)):
                return value
    return text
