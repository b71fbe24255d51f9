"""The schemas of a store, and the keys that each is bound to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from inspan.memory.layout import Layout
from inspan.memory.notes import frontmatter
from inspan.memory.schemas.grammar import Schema, prepare

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "[!": "[^", "[": "[", "]": "]", "-": "-"}


@dataclass(frozen=True)
class Written:
    """A schema as the user wrote it."""

    name: str
    match: list[str]
    text: str
    error: str | None

    def __str__(self) -> str:
        body = self.error or self.text
        return f"Schema {self.name}, for keys that match {', '.join(self.match)}:\n\n```yaml\n{body}\n```"


@dataclass
class Binding:
    name: str
    globs: list[str]
    source: str = ""
    schema: Schema | None = None
    fields: Draft202012Validator | None = None
    error: str | None = None

    def matches(self, key: str) -> bool:
        """The last glob that matches decides. Globs that cannot be read match every key, so that they are noticed."""
        try:
            last = next((glob for glob in reversed(self.globs) if _pattern(glob).fullmatch(key)), "!")
        except re.error:
            return True
        return not last.startswith("!") or not self.globs


class Schemas:
    def __init__(self, layout: Layout) -> None:
        table = layout.iwe.get("schemas", {})
        entries = table.items() if isinstance(table, dict) else [("schemas", None)]
        self.bindings = [_load(layout, name, entry) for name, entry in entries]

    def violations(self, key: str, text: str) -> list[str]:
        """How the note departs from each schema bound to `key`. A schema that is broken passes nothing."""
        found = []
        for binding in self.bindings:
            if binding.matches(key):
                found += [f"schema {binding.name}: {problem}" for problem in _violations(binding, text)]
        return found

    def written(self) -> list[Written]:
        return [Written(each.name, each.globs, each.source.strip(), each.error) for each in self.bindings]


def _load(layout: Layout, name: str, entry: Any) -> Binding:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry

    match = entry.get("match") if isinstance(entry, dict) else None
    binding = Binding(name, [str(glob) for glob in match] if isinstance(match, list) else [str(match)] * bool(match))
    file = f".iwe/schemas/{name}.yaml"
    try:
        if not [_pattern(glob) for glob in binding.globs]:
            raise ValueError("its entry in config.toml has no `match`")
        binding.source = (layout.base / file).read_text(encoding="utf-8-sig")
        prepare(schema := frontmatter.load_yaml(binding.source) or {})
        fields = schema.get("frontmatter", {})
        Draft202012Validator.check_schema(fields)
        if isinstance(fields, dict):
            fields = fields | {"$defs": schema.get("$defs", {}) | fields.get("$defs", {})}
        # With an empty registry, a `$ref` to an address is an error and never a request.
        checker = Draft202012Validator.FORMAT_CHECKER
        binding.schema, binding.fields = (
            schema,
            Draft202012Validator(fields, registry=Registry(), format_checker=checker),
        )
    except SchemaError as error:
        binding.error = f"{file} cannot be used: frontmatter: {error.message}"
    except (OSError, ValueError, re.error) as error:
        binding.error = f"{file} cannot be used: {getattr(error, 'strerror', error)}"
    return binding


def _violations(binding: Binding, text: str) -> Iterator[str]:
    from referencing.exceptions import Unresolvable

    from inspan.memory.schemas.conformance import violations
    from inspan.memory.schemas.outline import outline

    if binding.schema is None or binding.fields is None:
        yield str(binding.error)
        return
    head, body = frontmatter.split(text)
    try:
        for error in binding.fields.iter_errors(frontmatter.typed(head)):
            yield f"front matter{''.join(f' {name}' for name in error.path)}: {error.message:.300}"
    except frontmatter.BadFrontMatter as error:
        yield f"bad front matter: {error}"
    except (Unresolvable, RecursionError) as error:
        yield f"its frontmatter has a $ref that cannot be followed: {error!s:.100}"
    yield from violations(outline(body), binding.schema)


def _pattern(glob: str) -> re.Pattern[str]:
    def translate(piece: re.Match[str]) -> str:
        if piece[1] is not None:
            return f"(?:{'|'.join(_pattern(option).pattern for option in piece[1].split(','))})"
        return _GLOB.get(piece[0]) or re.escape(piece[0])

    return re.compile(re.sub(r"\{([^{}]*)\}|\*\*/?|\[!|.", translate, glob.removeprefix("!").removeprefix("/")))
