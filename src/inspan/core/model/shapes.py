"""What a type asks of a value, apart from how it is documented and how one version of pydantic spells it."""

from __future__ import annotations

from typing import Any

_DEMANDS = {
    "type", "enum", "required", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
    "minLength", "maxLength", "minItems", "maxItems",
}  # fmt: skip


def shape_of(schema: Any, definitions: Any = None, within: tuple[str, ...] = ()) -> Any:
    """Of a JSON Schema. `within` are the definitions being unfolded, so that a recursive type ends."""
    if not isinstance(schema, dict):
        return schema
    definitions = definitions or schema.get("$defs", {})
    if len(wrapped := schema.get("allOf", ())) == 1:
        schema = schema | wrapped[0]
    if (name := schema.get("$ref", "").rpartition("/")[2]) in definitions:
        return within.index(name) if name in within else shape_of(definitions[name], definitions, (*within, name))
    shape = {word: schema[word] for word in _DEMANDS & schema.keys()}
    shape |= {"enum": [schema["const"]]} if "const" in schema else {}
    shape |= {word: sorted(shape[word], key=repr) for word in ("enum", "required") if word in shape}
    below = {f".{field}": it for field, it in schema.get("properties", {}).items()}
    below |= {word: it for word in ("items", "additionalProperties") if isinstance(it := schema.get(word), dict)}
    below |= {
        f"{word}{n}": it for word in ("prefixItems", "anyOf", "oneOf") for n, it in enumerate(schema.get(word, ()))
    }
    return shape | {place: shape_of(it, definitions, within) for place, it in below.items()}
