"""The keywords that a schema may use. An unknown one is an error, so that a typo cannot switch a rule off."""

from __future__ import annotations

import re
from typing import Any

Schema = dict[str, Any]

_SECTIONS = {"sections": "list of section", "additionalSections": "any section", "allSections": "each section"}
_BLOCKS = {"blocks": "list of block", "additionalBlocks": "any block", "allBlocks": "each block"}
_COUNTS = {"minContains": "count", "maxContains": "count"}
_EVERYWHERE = {"description": "string", "maxTokens": "count"}
_KEYWORDS: dict[str, dict[str, str]] = {
    "document": {"$schema": "string", "$id": "string", "$defs": "mapping", "frontmatter": "free", "maxDepth": "count"}
    | _SECTIONS
    | _BLOCKS,
    "section": {"header": "text", "maxDepth": "count"} | _COUNTS | _SECTIONS | _BLOCKS,
    "block": {"type": "types", "text": "text", "target": "free", "lang": "text", "items": "item"}
    | {"minItems": "count", "maxItems": "count"}
    | _COUNTS
    | _BLOCKS,
    "item": {"text": "text"} | _BLOCKS,
    "text": {"pattern": "pattern", "const": "scalar", "enum": "list", "minLength": "count", "maxLength": "count"},
    "each section": {"header": "text", "maxDepth": "count"},
    "each block": {"text": "text"},
}
_VALUES: dict[str, Any] = {"string": str, "mapping": dict, "list": list, "scalar": str | int | float, "free": object}
_BLOCK_TYPES = ("paragraph", "bullet-list", "ordered-list", "code", "quote", "table", "rule")
_ONLY_FOR = (
    {"lang": {"code"}}
    | {keyword: {"bullet-list", "ordered-list"} for keyword in ("items", "minItems", "maxItems")}
    | {keyword: {"quote"} for keyword in _BLOCKS}
)


def prepare(schema: Schema) -> None:
    """Replace each `$ref` by what it points to, and raise ValueError for anything that is not in the grammar."""
    seen: set[tuple[int, str]] = set()

    def visit(value: Any, kind: str, where: str) -> None:
        if kind.startswith("any "):
            if not isinstance(value, bool):
                visit(value, kind.replace("any", "each"), where)
        elif kind.startswith("list of "):
            _require(isinstance(value, list), where, "must be a list")
            for number, item in enumerate(value):
                visit(item, kind.removeprefix("list of "), f"{where}/{number}")
        elif kind not in _KEYWORDS:
            _check_value(value, kind, where)
        elif (id(value), kind) not in seen:
            seen.add((id(value), kind))
            _require(isinstance(value, dict), where, "must be a mapping")
            _expand(value, schema, where)
            for keyword, item in value.items():
                inner = (_KEYWORDS[kind] | _EVERYWHERE).get(keyword, "")
                _require(bool(inner), where, f"has the unknown keyword {keyword!r}")
                visit(item, inner, f"{where}/{keyword}")
            for keyword in _ONLY_FOR.keys() & value if kind == "block" else ():
                _require(set(block_types(value)) <= _ONLY_FOR[keyword], where, f"has {keyword!r} on the wrong type")

    visit(schema, "document", "")


def block_types(schema: Schema) -> list[str]:
    types = schema.get("type", [])
    return types if isinstance(types, list) else [types]


def _check_value(value: Any, kind: str, where: str) -> None:
    if kind == "count":
        _require(type(value) is int and value >= 0, where, "must be a whole number, 0 or more")
    elif kind == "types":
        types = block_types({"type": value})
        _require(bool(types) and all(t in _BLOCK_TYPES for t in types), where, f"must be of {', '.join(_BLOCK_TYPES)}")
    elif kind == "pattern":
        try:
            re.compile(value)
        except (re.error, TypeError) as error:
            raise ValueError(f"{where} is not a regular expression: {error}") from None
    else:
        _require(isinstance(value, _VALUES[kind]), where, f"must be a {kind}")


def _expand(node: Schema, root: Schema, where: str) -> None:
    followed = []
    while (ref := node.pop("$ref", None)) is not None:
        _require(ref not in followed, where, "has a $ref that leads back to itself")
        followed.append(ref)
        path = str(ref).removeprefix(root.get("$id", ""))
        target: Any = root if path.startswith("#/") else None
        for name in path.split("/")[1:]:
            names = {str(n): item for n, item in enumerate(target)} if isinstance(target, list) else target
            target = names.get(name.replace("~1", "/").replace("~0", "~")) if isinstance(names, dict) else None
        _require(isinstance(target, dict) and target is not node, where, f"has a $ref, {ref}, to nothing in this file")
        node.update(target | node)


def _require(condition: bool, where: str, problem: str) -> None:
    if not condition:
        raise ValueError(f"{where or 'the schema'} {problem}")
