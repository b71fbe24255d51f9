"""What front matter says of how notes stand to each other: decisions, successors, and the sources of a synthesis."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from inspan.memory.notes.frontmatter import as_list, as_text
from inspan.memory.notes.links import Link, Resolver
from inspan.memory.search.index import Index

_FIELDS = ("decision", "supersede", "source_refs", "synthesis")


class Relations:
    def __init__(self, index: Index) -> None:
        self._files = index.files
        self.resolver = Resolver(index.layout.root, [*index.files, *index.attachments])
        self.entries = {entry.path: entry for entry in index.entries(_FIELDS)}
        self._ids = {id.casefold(): path for path in self.entries if (id := self._field(path, "decision_id"))}
        self._replaced_by = defaultdict(list)
        for path in self.entries:
            for ref in self._refs(path, "supersedes"):
                self._replaced_by[self.resolve(path, ref)].append(path)

    def resolve(self, source: str, ref: str) -> str | None:
        """The file that a decision id, a path or a wiki link in the front matter of `source` names."""
        target = re.split("[|#]", ref.strip("[]"))[0]
        exact = next((path for path in (target, f"{target}.md") if path in self._files), None)
        return self._ids.get(target.casefold()) or exact or self.resolver.resolve(source, Link(0, target, wiki=True))

    def is_decision(self, path: str) -> bool:
        return bool(self._field(path, "decision_id")) or self._field(path, "type").lower() == "decision"

    def status(self, path: str) -> str:
        if self.successors(path) or self._refs(path, "superseded_by"):
            return "superseded"
        return (self._field(path, "decision_status") or self._field(path, "status")).lower()

    def successors(self, path: str) -> list[str]:
        """The notes that replaced it, then those that replaced them."""
        chain = {path: None}
        for each in (queue := [path]):
            named = (self.resolve(each, ref) for ref in self._refs(each, "superseded_by"))
            for successor in (*named, *self._replaced_by.get(each, ())):
                if successor in self._files and successor not in chain:
                    chain[successor] = None
                    queue.append(successor)
        return queue[1:]

    def sources(self, path: str) -> list[str | None]:
        return [self.resolve(path, ref) for ref in self._refs(path, "source_refs")]

    def dangling(self, path: str) -> Iterator[str]:
        for name in ("superseded_by", "supersedes"):
            for ref in self._refs(path, name):
                if not self.resolve(path, ref):
                    yield f"its `{name}` names {ref}, which is not in the store"

    def staleness(self, path: str) -> Iterator[str]:
        """Why a synthesis may no longer match its sources."""
        if self._field(path, "type").lower() != "synthesis":
            return
        refs, sources = self._refs(path, "source_refs"), self.sources(path)
        if not refs:
            yield "it is a synthesis that names no sources"
        for ref, source in zip(refs, sources, strict=True):
            if source is None:
                yield f"its source {ref} is missing"
            elif self.status(source) == "superseded" and not set(self.successors(source)) & set(sources):
                yield f"its source {source} is superseded" + "".join(f" by {s}" for s in self.successors(source)[:1])
            elif source in self._files and self._files[source].st_mtime > self.entries[path].modified:
                yield f"its source {source} is newer"

    def _field(self, path: str, name: str) -> str:
        return as_text(self.entries[path].fields.get(name)) if path in self.entries else ""

    def _refs(self, path: str, name: str) -> list[str]:
        return as_list(self.entries[path].fields.get(name)) if path in self.entries else []
