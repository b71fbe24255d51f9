"""What front matter says of how notes stand to each other: decisions, successors, and the sources of a synthesis."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from inspan.memory.notes.frontmatter import as_list, as_text
from inspan.memory.notes.links import Link, Resolver
from inspan.memory.search.index import Entry, Index

_FIELDS = ("decision", "supersede", "source_refs", "synthesis")


class Relations:
    def __init__(self, index: Index) -> None:
        self._files = index.files
        self.resolver = Resolver(index.layout.root, [*index.files, *index.attachments])
        self.entries = {entry.path: entry for entry in index.entries(_FIELDS)}
        self._ids = {id.casefold(): e.path for e in self.entries.values() if (id := _field(e, "decision_id"))}
        self._replaced_by = defaultdict(list)
        for entry in self.entries.values():
            for ref in as_list(entry.fields.get("supersedes")):
                self._replaced_by[self.resolve(entry.path, ref)].append(entry.path)

    def resolve(self, source: str, ref: str) -> str | None:
        """The file that a decision id, a path or a wiki link in the front matter of `source` names."""
        target = re.split("[|#]", ref.strip("[]"))[0]
        exact = next((path for path in (target, f"{target}.md") if path in self._files), None)
        return self._ids.get(target.casefold()) or exact or self.resolver.resolve(source, Link(0, target, wiki=True))

    def is_decision(self, path: str) -> bool:
        entry = self.entries.get(path)
        return entry is not None and bool(_field(entry, "decision_id") or _field(entry, "type").lower() == "decision")

    def status(self, path: str) -> str:
        if self.successors(path) or self._named_successors(path):
            return "superseded"
        entry = self.entries.get(path)
        return (_field(entry, "decision_status") or _field(entry, "status")).lower() if entry else ""

    def successors(self, path: str) -> list[str]:
        """The notes that replaced it, then those that replaced them."""
        chain = {path: None}
        for each in (queue := [path]):
            named = (self.resolve(each, ref) for ref in self._named_successors(each))
            for successor in (*named, *self._replaced_by.get(each, ())):
                if successor in self._files and successor not in chain:
                    chain[successor] = None
                    queue.append(successor)
        return queue[1:]

    def sources(self, path: str) -> list[str | None]:
        entry = self.entries.get(path)
        return [self.resolve(path, ref) for ref in as_list(entry.fields.get("source_refs"))] if entry else []

    def dangling(self, path: str) -> Iterator[str]:
        entry = self.entries.get(path)
        for name in ("superseded_by", "supersedes") if entry else ():
            for ref in as_list(self.entries[path].fields.get(name)):
                if not self.resolve(path, ref):
                    yield f"its `{name}` names {ref}, which is not in the store"

    def staleness(self, path: str) -> Iterator[str]:
        """Why a synthesis may no longer match its sources."""
        entry = self.entries.get(path)
        if entry is None or _field(entry, "type").lower() != "synthesis":
            return
        refs, sources = as_list(entry.fields.get("source_refs")), self.sources(path)
        if not refs:
            yield "it is a synthesis that names no sources"
        for ref, source in zip(refs, sources, strict=True):
            if source is None:
                yield f"its source {ref} is missing"
            elif self.status(source) == "superseded" and not set(self.successors(source)) & set(sources):
                yield f"its source {source} is superseded" + "".join(f" by {s}" for s in self.successors(source)[:1])
            elif source in self._files and self._files[source].st_mtime > entry.modified:
                yield f"its source {source} is newer"

    def _named_successors(self, path: str) -> list[str]:
        return as_list(self.entries[path].fields.get("superseded_by")) if path in self.entries else []


def _field(entry: Entry, name: str) -> str:
    return as_text(entry.fields.get(name))
