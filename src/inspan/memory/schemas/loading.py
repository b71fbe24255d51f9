"""The schemas of a store, and the keys that each is bound to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inspan.memory.layout import Layout
from inspan.memory.notes import frontmatter
from inspan.memory.schemas.grammar import Schema, prepare

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "[!": "[^", "[": "[", "]": "]", "-": "-"}


@dataclass
class Written:
    """A schema as the user wrote it."""

    name: str
    match: list[str]
    text: str = ""
    error: str | None = None

    def __str__(self) -> str:
        body = self.error or self.text
        return f"Schema {self.name}, for keys that match {', '.join(self.match)}:\n\n```yaml\n{body}\n```"

    def matches(self, key: str) -> bool:
        """The last glob that matches decides. Globs that cannot be read match every key, so that they are noticed."""
        try:
            last = next((glob for glob in reversed(self.match) if _pattern(glob).fullmatch(key)), "!")
        except re.error:
            return True
        return not last.startswith("!") or not self.match


class Schemas:
    def __init__(self, layout: Layout) -> None:
        self.written: list[Written] = []
        self._usable: dict[str, tuple[Schema, Draft202012Validator]] = {}
        table = layout.iwe.get("schemas", {})
        for name, entry in table.items() if isinstance(table, dict) else [("schemas", None)]:
            match = entry.get("match") if isinstance(entry, dict) else None
            globs = [str(glob) for glob in match] if isinstance(match, list) else [str(match)] * bool(match)
            self.written.append(each := Written(name, globs))
            file = f".iwe/schemas/{name}.yaml"
            try:
                self._usable[name] = _load(layout.base / file, each)
            except (OSError, ValueError, re.error) as error:
                each.error = f"{file} cannot be used: {getattr(error, 'strerror', error)}"

    def violations(self, key: str, text: str) -> list[str]:
        """How the note departs from each schema bound to `key`. A schema that is broken passes nothing."""
        return [
            f"schema {each.name}: {problem}"
            for each in self.written
            if each.matches(key)
            for problem in ([each.error] if each.error else _violations(*self._usable[each.name], text))
        ]


def _load(file: Path, written: Written) -> tuple[Schema, Draft202012Validator]:
    from jsonschema import Draft202012Validator, SchemaError
    from referencing import Registry

    if not [_pattern(glob) for glob in written.match]:
        raise ValueError("its entry in config.toml has no `match`")
    written.text = (source := file.read_text(encoding="utf-8-sig")).strip()
    prepare(schema := frontmatter.load_yaml(source) or {})
    try:
        Draft202012Validator.check_schema(fields := schema.get("frontmatter", {}))
    except SchemaError as error:
        raise ValueError(f"frontmatter: {error.message}") from None
    if isinstance(fields, dict):
        fields = fields | {"$defs": schema.get("$defs", {}) | fields.get("$defs", {})}
    # With an empty registry, a `$ref` to an address is an error and never a request.
    return schema, Draft202012Validator(fields, registry=Registry(), format_checker=Draft202012Validator.FORMAT_CHECKER)


def _violations(schema: Schema, fields: Draft202012Validator, text: str) -> Iterator[str]:
    from referencing.exceptions import Unresolvable

    from inspan.memory.schemas.conformance import violations
    from inspan.memory.schemas.outline import outline

    head, body = frontmatter.split(text)
    try:
        for error in fields.iter_errors(frontmatter.typed(head)):
            yield f"front matter{''.join(f' {name}' for name in error.path)}: {error.message:.300}"
    except frontmatter.BadFrontMatter as error:
        yield f"bad front matter: {error}"
    except (Unresolvable, RecursionError) as error:
        yield f"its frontmatter has a $ref that cannot be followed: {error!s:.100}"
    yield from violations(outline(body), schema)


def _pattern(glob: str) -> re.Pattern[str]:
    def translate(piece: re.Match[str]) -> str:
        if piece[1] is not None:
            return f"(?:{'|'.join(_pattern(option).pattern for option in piece[1].split(','))})"
        return _GLOB.get(piece[0]) or re.escape(piece[0])

    return re.compile(re.sub(r"\{([^{}]*)\}|\*\*/?|\[!|.", translate, glob.removeprefix("!").removeprefix("/")))
