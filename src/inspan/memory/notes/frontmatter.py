"""The block between `---` lines at the top of a note: YAML in IWE and Obsidian, flat `key: value` in OpenClerk."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

MAX_CHARS = 100_000
OPENING = re.compile(r"\ufeff?---\r?\n\w+:")

_BLOCK = re.compile(r"---[ \t]*\r?\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\r?\n|\Z)", re.DOTALL | re.MULTILINE)
_SCALAR = r""""[^"\\]*"|'[^']*'|[^\s"'\[{|>&*!#].*"""
_FIELD = re.compile(rf"(\w[\w .-]*):(?:[ \t]+(?:({_SCALAR})|\[([^\[\]{{}}\"']*)\]))?")
_COMMENT = re.compile(r"[ \t]#[ \t]")
_ITEM = re.compile(rf" *-(?: +({_SCALAR}))?")


class BadFrontMatter(ValueError):
    pass


def split(text: str) -> tuple[str, str]:
    """The front matter with its fences and any byte order mark, and the body. Together they are `text`."""
    start = int(text.startswith("\ufeff"))
    block = _BLOCK.match(text, start)
    end = block.end() if block else start
    return text[:end], text[end:]


def inside(head: str) -> str:
    """What is between the fences."""
    block = _BLOCK.search(head)
    return block[1] if block else ""


def fields(head: str) -> dict[str, Any]:
    """Fields by lower-case name. Most front matter is flat, and reading it as such is 50 times faster than as YAML."""
    flat = None if _COMMENT.search(head) else _flat(inside(head))
    return {name.lower(): value for name, value in (typed(head) if flat is None else flat).items()}


def typed(head: str) -> dict[str, Any]:
    """The fields as JSON values, as a schema sees them."""
    try:
        value = load_yaml(inside(head))
    except BadFrontMatter:
        if (value := _flat(inside(head))) is None:
            raise
    if not isinstance(value, dict | None):
        raise BadFrontMatter("it is not a list of `name: value` fields")
    return value or {}


def load_yaml(text: str) -> Any:
    """YAML as JSON values: dates stay text."""
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    class Constructor(SafeConstructor):
        pass

    if len(text) > MAX_CHARS:
        raise BadFrontMatter(f"it is over {MAX_CHARS:,} characters")
    Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    try:
        return _as_json(yaml.load(text), iter(range(MAX_CHARS)))
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        reason = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise BadFrontMatter(f"{reason} (line {mark.line + 1} of the YAML)" if mark else reason) from None


def as_text(value: object) -> str:
    return (
        "" if value is None or isinstance(value, dict | list) else str(value).encode(errors="replace").decode().strip()
    )


def as_list(value: object) -> list[str]:
    """A YAML list, or text with commas."""
    items = value if isinstance(value, list) else as_text(value).split(",")
    return [text for item in items if (text := as_text(item))]


def _as_json(value: object, allowance: Iterator[int]) -> Any:
    # Aliases let a few lines stand for billions of values.
    if next(allowance, None) is None:
        raise ValueError(f"it expands to over {MAX_CHARS:,} values")
    if isinstance(value, dict):
        return {str(name): _as_json(item, allowance) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item, allowance) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


def _flat(text: str) -> dict[str, Any] | None:
    """Lines of `name: value` and simple lists, or None if there is anything else."""
    found: dict[str, Any] = {}
    open_list = None
    for line in filter(None, map(str.rstrip, text.split("\n"))):
        if field := _FIELD.fullmatch(line):
            name, scalar, items = field.groups()
            found[name] = _unquote(scalar) if items is None else as_list(items)
            open_list = name if scalar is None and items is None else None
        elif open_list and (item := _ITEM.fullmatch(line)):
            found[open_list] = found[open_list] or []
            found[open_list].append(_unquote(item[1]))
        else:
            return None
    return found


def _unquote(scalar: str | None) -> str | None:
    if scalar is None or scalar in ("null", "~"):
        return None
    return scalar[1:-1] if scalar[0] in "\"'" else scalar
