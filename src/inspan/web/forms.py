"""A form made from a decision's JSON Schema, and the answer that it gives. Whether that fits is the run's to say."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from inspan import BadCall

Schema: TypeAlias = Mapping[str, Any]
Kind: TypeAlias = Literal["boolean", "choice", "string", "integer", "number", "json"]


@dataclass(frozen=True)
class Field:
    key: str | None
    """The property that it fills. None if it is the whole answer."""
    label: str
    hint: str
    kind: Kind
    choices: list[Any]
    required: bool
    nullable: bool
    default: Any


def fields_of(schema: Schema) -> list[Field]:
    whole = _resolved(schema, schema)
    if not whole.get("properties"):
        return [_field(None, whole, schema, required=True)]
    required = whole.get("required", ())
    return [_field(key, part, schema, required=key in required) for key, part in whole["properties"].items()]


def answer_of(schema: Schema, form: Mapping[str, str]) -> str:
    """The text for `StoredRun.answer`. The form's inputs are named by their place: `0`, `1` and so on."""
    values = {}
    for place, field in enumerate(fields_of(schema)):
        text = form.get(str(place), "")
        # A default is shown in its field, so whoever leaves that blank has cleared it.
        blank_counts = field.required or field.default is not None
        # As the whole answer, `null` would be read as that word.
        blank_is_text = field.kind == "string" and (not field.nullable or field.key is None)
        if text or (blank_counts and blank_is_text):
            values[field.key] = _value(field, text)
        elif blank_counts and field.nullable:
            values[field.key] = None
        elif field.required:
            raise BadCall(f"{field.label} is needed")
    answer = values.get(None, values)
    return answer if isinstance(answer, str) else json.dumps(answer)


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
    return Field(key, label, part.get("description", ""), kind, choices, required, nullable, part.get("default"))


def _resolved(part: Schema, root: Schema) -> Schema:
    found: Schema = root.get("$defs", {}).get(part.get("$ref", "").removeprefix("#/$defs/"), part)
    return found


def _value(field: Field, text: str) -> Any:
    try:
        match field.kind:
            case "string":
                return text
            case "boolean" | "choice":
                return {str(place): choice for place, choice in enumerate(field.choices)}[text]
            case "integer":
                return int(text)
            case "number":
                return float(text)
            case "json":
                return json.loads(text)
    except (KeyError, ValueError, RecursionError):
        wanted = {"integer": "a whole number", "number": "a number", "json": "JSON"}.get(field.kind, "a choice")
        raise BadCall(f"{field.label} must be {wanted}, not {text!r:.80}") from None
