"""Where a note's body departs from a schema."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from inspan.memory.schemas.grammar import Schema, block_types
from inspan.memory.schemas.outline import Part

_BYTES_PER_TOKEN = 4


def violations(part: Part, schema: Schema) -> Iterator[str]:
    problems = [
        *_text(part.text, _text_schema(schema)),
        *_text(part.lang, schema.get("lang", {})),
        *_bounds(len(part.items), schema.get("minItems"), schema.get("maxItems"), "items"),
        *_bounds(part.depth(), None, schema.get("maxDepth"), "levels of headings"),
    ]
    if "maxTokens" in schema:
        problems += _text("\n".join(each.text for each in (part, *part.below())), {"maxTokens": schema["maxTokens"]})
    yield from (_hinted(f"{_name(part)} {problem}", schema) for problem in problems)
    yield from _children(part, part.sections, schema.get("sections", []), schema.get("additionalSections", True))
    yield from _children(part, part.blocks, schema.get("blocks", []), schema.get("additionalBlocks", True))
    for item in part.items if "items" in schema else ():
        yield from violations(item, schema["items"])
    for each in part.below() if schema.keys() & {"allSections", "allBlocks"} else ():
        yield from violations(each, schema.get("allSections" if each.type == "section" else "allBlocks", {}))


def _children(parent: Part, children: list[Part], entries: list[Schema], additional: bool | Schema) -> Iterator[str]:
    """Bind each child to the first entry that fits it, never going back to an earlier entry."""
    counts, position = [0] * len(entries), 0
    for child in children:
        bound = next((n for n in range(position, len(entries)) if _binds(child, entries[n])), None)
        if bound is not None:
            position = bound
            counts[bound] += 1
            yield from violations(child, entries[bound])
        elif additional is False:
            yield f"{_name(child)} is not allowed at its place in {_name(parent)}"
        elif additional is not True:
            yield from violations(child, additional)
    for entry, count in zip(entries, counts, strict=True):
        what = f"of {_describe(entry, 'section' if children is parent.sections else 'block')}"
        for problem in _bounds(count, entry.get("minContains", 1), entry.get("maxContains"), what):
            yield _hinted(f"{_name(parent)} {problem}", entry)


def _binds(part: Part, entry: Schema) -> bool:
    wanted = _text_schema(entry)
    right_type = "type" not in entry or part.type in block_types(entry)
    return right_type and not any(_identity(part.text, wanted)) and not any(_identity(part.lang, entry.get("lang", {})))


def _identity(text: str, schema: Schema) -> Iterator[str]:
    if "const" in schema and text != str(schema["const"]):
        yield f"must be {schema['const']!r}"
    if "enum" in schema and text not in map(str, schema["enum"]):
        yield f"must be one of {schema['enum']}"
    if "pattern" in schema and not re.search(schema["pattern"], text):
        yield f"must match {schema['pattern']}"


def _text(text: str, schema: Schema) -> Iterator[str]:
    tokens = math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)
    for problem in (
        *_identity(text, schema),
        *_bounds(len(text), schema.get("minLength"), schema.get("maxLength"), "characters"),
        *_bounds(tokens, None, schema.get("maxTokens"), "tokens (estimated)"),
    ):
        yield _hinted(problem, schema)


def _bounds(count: int, least: int | None, most: int | None, what: str) -> Iterator[str]:
    if least is not None and count < least:
        yield f"has {count} {what}; it needs at least {least}"
    if most is not None and count > most:
        yield f"has {count} {what}; the most allowed is {most}"


def _describe(entry: Schema, noun: str) -> str:
    text = _text_schema(entry)
    name = text.get("const") or text.get("enum") or text.get("pattern") or " or ".join(block_types(entry))
    return f"the {noun} {name!r}" if name else f"any {noun}"


def _text_schema(schema: Schema) -> Schema:
    return schema.get("header") or schema.get("text") or {}


def _name(part: Part) -> str:
    return "the note" if part.type == "document" else f"the {part.type} {part.text[:40]!r}".removesuffix(" ''")


def _hinted(problem: str, schema: Schema) -> str:
    return f"{problem} ({schema['description']})" if "description" in schema else problem
