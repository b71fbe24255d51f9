"""The short index for an agent's session start."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspan._secrets import masked
from inspan.memory.context.relations import Relations
from inspan.memory.notes import frontmatter
from inspan.memory.notes.frontmatter import as_text
from inspan.memory.policy import Policy
from inspan.memory.search.index import Entry, Index

MAX_INDEX_CHARS = 4000

_RECENT = 20
_OPERATORS: dict[str, Callable[[list[str], Any], bool]] = {
    "$eq": lambda values, wanted: wanted in values,
    "$ne": lambda values, wanted: wanted not in values,
    "$in": lambda values, wanted: any(each in values for each in wanted),
    "$nin": lambda values, wanted: not any(each in values for each in wanted),
    "$exists": lambda values, wanted: bool(values) == (wanted == "true"),
}


@dataclass(frozen=True)
class Listed:
    """A note, as one line of a list."""

    path: str
    title: str
    superseded: bool

    def __str__(self) -> str:
        return f"{self.path}: {self.title}" + " [superseded]" * self.superseded


class Slice(NamedTuple):
    """One list in the session-start index, as the policy's `injection` field gives it."""

    heading: str = "Recent notes"
    tests: tuple[tuple[str, str, Any], ...] = ()
    sort: str = "created:-1"
    limit: int = _RECENT
    problem: str | None = None

    def select(self, entries: list[Entry]) -> list[Entry]:
        name, _, direction = self.sort.partition(":")
        chosen = [e for e in entries if all(_OPERATORS[op](_values(e, f), wanted) for f, op, wanted in self.tests)]
        return sorted(chosen, key=lambda entry: _sort_key(entry, name), reverse="-" in direction)[: self.limit]


def slices(policy: Policy | None) -> list[Slice]:
    wanted = policy.note.fields.get("injection") if policy else None
    return [_slice(each) for each in wanted] if isinstance(wanted, list) else [Slice()]


def areas(index: Index) -> dict[str, int]:
    """The number of notes in each of the largest top folders."""
    return dict(Counter(path.partition("/")[0] for path in index.files if "/" in path).most_common(30))


def recent(index: Index) -> list[Listed]:
    return _listed(index, Slice().select(_memories(index)))


def session_index(index: Index) -> str:
    policy = Policy.read(index.layout)
    if not index.files:
        return ""
    root = shlex.quote(str(index.layout.root))
    lines = [
        f"# Project memory\n\nNotes from earlier work are in {index.layout.root} ({len(index.files)} in all).",
        f'For cited context on a task, run: inspan memory context "TASK" --store {root}',
        f'To look something up, run: inspan memory search "WORDS" --store {root}',
    ]
    if policy and (advice := policy.section("At session start")):
        lines.append(f"\n{advice[: MAX_INDEX_CHARS // 3]}")
    if counts := areas(index):
        lines.append("\nAreas: " + ", ".join(f"{area[:40]} ({count})" for area, count in list(counts.items())[:12]))
    memories = _memories(index)
    usable = [each for each in slices(policy) if not each.problem] or [Slice()]
    for each in usable:
        if chosen := each.select(memories):
            lines += [f"\n## {each.heading}\n", *(f"- {line}" for line in _listed(index, chosen))]
    return masked("\n".join(lines) + "\n")[:MAX_INDEX_CHARS].rpartition("\n")[0] + "\n"


def _memories(index: Index) -> list[Entry]:
    """In an IWE store, memories are the notes with `created`; hubs and other pages have none."""
    entries = list(index.entries())
    return [entry for entry in entries if "created" in entry.fields and index.layout.iwe] or entries


def _listed(index: Index, entries: list[Entry]) -> list[Listed]:
    relations = Relations(index)
    return [
        Listed(each.path, " ".join(masked(each.title).split())[:120], relations.status(each.path) == "superseded")
        for each in entries
    ]


def _slice(given: Any) -> Slice:
    try:
        wanted = given.get("filter") or {}
        fields = frontmatter.load_yaml(wanted) if isinstance(wanted, str) else wanted
        tests = []
        for name, test in fields.items():
            for operator, value in (test if isinstance(test, dict) else {"$eq": test}).items():
                if operator not in _OPERATORS or name.startswith("$"):
                    raise ValueError(f"only fields and {', '.join(_OPERATORS)} are supported")
                tests.append((name.lower(), operator, _folded(value) if operator.endswith("in") else _folded(value)[0]))
        sort = given.get("sort") or Slice().sort
        sort = "{}:{}".format(*next(iter(sort.items()))) if isinstance(sort, dict) else str(sort)
        return Slice(as_text(given.get("heading")) or "Notes", tuple(tests), sort, int(given.get("limit") or _RECENT))
    except (AttributeError, ValueError, TypeError, IndexError) as error:
        return Slice(problem=f"an `injection` entry is left out of the session-start index: {given!r:.100}: {error}")


def _values(entry: Entry, name: str) -> list[str]:
    return [] if entry.fields.get(name) is None else _folded(entry.fields[name])


def _folded(value: Any) -> list[str]:
    return [as_text(each).casefold() for each in (value if isinstance(value, list) else [value])]


def _sort_key(entry: Entry, name: str) -> tuple[float, str, float]:
    text = as_text(entry.fields.get(name))
    if name == "created":
        text = text.replace("T", " ") or time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.modified))
    return int(text) if text.isdecimal() else 0, text, entry.modified
