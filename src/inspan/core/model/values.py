"""Python values to JSON and back, by their types. pydantic is slow to import, so plain values do without it."""

from __future__ import annotations

import hashlib
import inspect
import json
import re
import sys
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from inspan.core.model.errors import BadCall
from inspan.core.model.result import Result

if TYPE_CHECKING:
    from pydantic import TypeAdapter

_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_PLAIN = (str, int, bool, type(None), Path)


class Problem(NamedTuple):
    place: list[str | int]
    """The keys that lead to the part of a value that is wrong."""
    reason: str


class Misfit(ValueError):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        return in_one_line(self.problems[:20])


def in_one_line(problems: Iterable[Problem]) -> str:
    return "; ".join(f"{'.'.join(map(str, place))}: {reason}" if place else reason for place, reason in problems)


def to_json(value: object, kind: Any = Any) -> str:
    """Raises ValueError if `value` is not of that type, or has no JSON."""
    if kind is not Any and not _is_plainly(value, kind):
        adapter = _adapter(kind)
        value = _explained(lambda: adapter.dump_python(adapter.validate_python(value), mode="json", by_alias=True))
    try:
        return json.dumps(value, default=_jsonable, allow_nan=False)
    except (TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def from_json(text: str, kind: Any = Any) -> Any:
    """Raises ValueError if `text` is not the JSON of that type."""
    if kind is Any or kind in _PLAIN:
        value = json.loads(text)
        if kind is Any or _is_plainly(value, kind):
            return value
        if kind is Path and isinstance(value, str):
            return Path(value)
    return _explained(lambda: _adapter(kind).validate_json(text))


def from_text(text: str, kind: Any) -> Any:
    """What a person typed, as that type: a word such as `3`, `yes` or `2031-01-05`, or else JSON."""
    if kind in (Any, str):
        return text
    if kind is Path:
        return Path(text).expanduser()
    if kind is int and text.isascii() and text.isdigit():
        return int(text)
    try:
        return _explained(lambda: _adapter(kind).validate_python(text))
    except ValueError as as_word:
        try:
            json.loads(text)
        except ValueError:
            hint = "; write it as JSON" if re.search("valid (list|tuple|set|dict)", str(as_word)) else ""
            raise ValueError(f"{as_word}{hint}") from None
        return from_json(text, kind)


def schema_of(kind: Any) -> dict[str, Any]:
    return {"type": "boolean"} if kind is bool else _schema(_Type(kind))


def signature(function: Callable[..., object]) -> inspect.Signature:
    """Since Python 3.14, asking for it evaluates the annotations, which may name what only a type checker imports."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def annotation(function: Callable[..., object], written: object) -> Any:
    """The type that one of a function's annotations means. The others are not evaluated, so they cannot fail."""
    if written is inspect.Signature.empty:
        return Any
    names = getattr(inspect.unwrap(getattr(function, "func", function)), "__globals__", {})
    try:
        return typing.get_type_hints(SimpleNamespace(__annotations__={"it": written}), names, None, True)["it"]
    except NameError as error:
        raise BadCall(f"cannot read the annotation {written!r}: {error}; define it at the top of its module") from None


def digest(value: object) -> str:
    """The same for equal values, in any process."""
    return hashlib.sha256(_canonical(value).encode()).hexdigest()[:32]


def _is_plainly(value: object, kind: Any) -> bool:
    return isinstance(value, Path) if kind is Path else type(value) is kind and kind in _PLAIN


def _jsonable(value: object) -> object:
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=to_json)  # A set's own order differs from one process to the next.
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Result):
        return {"launch": value.launch, "text": value.text, "value": value.value, "files": value.files}
    from pydantic import TypeAdapter
    from pydantic_core import to_jsonable_python

    fields = TypeAdapter(Any).dump_python(value, by_alias=True)
    return fields if isinstance(fields, dict) else to_jsonable_python(value)


def _explained(validate: Callable[[], Any]) -> Any:
    from pydantic import ValidationError

    try:
        return validate()
    except ValidationError as error:
        raise Misfit([Problem([*it["loc"]], it["msg"]) for it in error.errors()[:200]]) from None


class _Type:
    """A cache key for any annotation: some cannot be hashed, and `int | str` equals `str | int`."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind

    def __hash__(self) -> int:
        return hash(repr(self.kind))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Type) and bool(self.kind == other.kind)


def _adapter(kind: Any) -> TypeAdapter[Any]:
    return _cached_adapter(_Type(kind))


@lru_cache(maxsize=256)
def _cached_adapter(key: _Type) -> TypeAdapter[Any]:
    from pydantic import PydanticUserError, TypeAdapter

    try:
        return TypeAdapter(key.kind)
    except PydanticUserError as error:
        raise BadCall(f"pydantic cannot validate {key.kind!r}: {error.message.splitlines()[0]}") from None


@lru_cache(maxsize=256)
def _schema(key: _Type) -> dict[str, Any]:
    from pydantic import PydanticUserError

    try:
        return _cached_adapter(key).json_schema()
    except PydanticUserError as error:
        raise BadCall(f"{key.kind!r} has no JSON form: {error.message.splitlines()[0]}") from None
