"""Everything that is wrong with a store's policy, schemas and links."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from inspan.memory.context.relations import Relations
from inspan.memory.context.session_index import slices
from inspan.memory.layout import POLICY
from inspan.memory.notes.links import links
from inspan.memory.notes.parsing import Note
from inspan.memory.policy import Policy
from inspan.memory.schemas import Schemas
from inspan.memory.search.index import Index


@dataclass(frozen=True)
class Problem:
    path: str
    line: int | None
    level: Literal["error", "warning"]
    message: str


def problems(index: Index) -> Iterator[Problem]:
    layout = index.layout
    if policy := Policy.read(layout):
        yield from (Problem(POLICY, None, "error", message) for message in policy.problems())
        warnings = [policy.note.warning, *(each.problem for each in slices(policy))]
        yield from (Problem(POLICY, None, "warning", message) for message in warnings if message)
    else:
        yield Problem(POLICY, None, "warning", "there is no policy, which `distill` needs; run `inspan memory init`")
    for path, _, message in (warning.partition(": ") for warning in index.warnings):
        yield Problem(path, None, "warning", message)

    schemas = Schemas(layout)
    yield from (Problem(".iwe/config.toml", None, "error", each.error) for each in schemas.written if each.error)
    schemas.written = [each for each in schemas.written if not each.error]
    relations = Relations(index)
    # In Obsidian, a wiki link to a note that is yet to be written is normal, and any link may give just a file's name.
    obsidian = (layout.base / ".obsidian").is_dir()
    for path in sorted(index.files):
        try:
            note = Note.read(layout.root, path)
        except OSError:
            continue
        text = "\n".join(note.lines)
        for message in schemas.violations(path.removesuffix(".md"), text) if not note.warning else ():
            yield Problem(path, None, "error", message)
        yield from (Problem(path, None, "warning", message) for message in relations.dangling(path))
        for link in links(note):
            if not relations.resolver.resolve(path, link, by_name=obsidian):
                level: Literal["error", "warning"] = "warning" if obsidian and link.wiki else "error"
                yield Problem(path, link.line, level, f"the link to {link.target} leads nowhere")
