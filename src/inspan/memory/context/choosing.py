"""Choose what goes in a context pack."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

from inspan._secrets import masked, start_of
from inspan.memory.context.pack import Citation, Excerpt, Gap, Pack, Question
from inspan.memory.context.relations import Relations
from inspan.memory.notes.links import links
from inspan.memory.notes.parsing import NOT_UTF_8, Note
from inspan.memory.search.index import Hit, Index
from inspan.memory.search.ranking import best_of_each_note

MIN_CHARS = 500

_NOTES = 5
_DECISIONS = 5
_ITEMS_PER_NOTE = 10
_OPEN = re.compile(r"(?:open|unresolved|outstanding) (?:questions?|issues?)|questions$", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:\[ \]\s+)?")


def build(index: Index, task: str, hits: list[Hit], max_chars: int) -> Pack:
    """Items go in by importance while the pack fits, both as Markdown and as JSON."""
    pack = Pack(masked(" ".join(start_of(task, 2000).encode(errors="replace").decode().split()))[: max_chars // 40])
    for name, item in _items(index, best_of_each_note(hits)):
        while not _add(pack, name, item, max_chars):
            if not isinstance(item, Excerpt) or len(item.text) < 80:
                pack.omitted += 1
                break
            item = _shorter(item)
    return pack


def _items(index: Index, hits: list[Hit]) -> Iterator[tuple[str, Any]]:
    if not hits:
        yield "stale_or_missing_context", Gap(None, "No note matches this task.")
    relations = Relations(index)
    decisions = [hit.path for hit in hits if relations.is_decision(hit.path)][:_DECISIONS]
    others = [hit.path for hit in hits if not relations.is_decision(hit.path)][:_NOTES]
    matched = {hit.path: hit for hit in hits}
    chosen = (path for path in matched if path in decisions or path in others)
    # A successor is wanted even if it has none of the task's words, and ahead of what it replaced.
    paths = dict.fromkeys(each for path in chosen for each in (*relations.successors(path)[-1:], path))
    notes = [note for path in paths if (note := _read(index, path))]
    for note in notes:
        if place := matched.get(note.path) or next(note.chunks(), None):
            status = relations.status(note.path)
            decision = relations.is_decision(note.path)
            cited = (note.path, masked(place.heading)[:200], place.line_start, place.line_end)
            shown = status if decision or status == "superseded" else ""
            title = masked(note.title)[:200]
            excerpt = Excerpt(*cited, title, masked(place.text), shown, relations.successors(note.path)[:10])
            yield "relevant_decisions" if decision else "must_read", excerpt
        for reason in islice(_gaps(note, relations), _ITEMS_PER_NOTE):
            yield "stale_or_missing_context", Gap(note.path, reason)
    for path in relations.entries:
        if path not in paths and paths.keys() & relations.sources(path):
            yield from (("stale_or_missing_context", Gap(path, reason)) for reason in relations.staleness(path))
    for note in notes:
        yield from (("open_questions", question) for question in islice(_questions(note), _ITEMS_PER_NOTE))


def _read(index: Index, path: str) -> Note | None:
    try:
        return Note.read(index.layout.root, path)
    except OSError:
        return None


def _gaps(note: Note, relations: Relations) -> Iterator[str]:
    if note.warning == NOT_UTF_8:
        yield f"it has {NOT_UTF_8}"
    if relations.status(note.path) == "superseded":
        yield "it is superseded" + "".join(f" by {path}" for path in relations.successors(note.path)[:1])
    yield from relations.dangling(note.path)
    yield from relations.staleness(note.path)
    for link in links(note):
        if not relations.resolver.resolve(note.path, link, by_name=True):
            yield f"line {link.line} links to {link.target}, which does not exist"


def _questions(note: Note) -> Iterator[Question]:
    """A note whose type is `question`, and each item under a heading such as "Open questions"."""
    if note.blocks and note.field("type") == "question" and note.field("status").lower() in ("", "open"):
        title = masked(note.title)
        yield Question(note.path, title, note.blocks[0].start + 1, note.blocks[0].end, title)
    heading = ""
    for block in note.blocks:
        heading = block.heading or heading
        if _OPEN.match(heading) and not block.level and not block.code:
            starts = [n for n in range(block.start, block.end) if n == block.start or _BULLET.match(note.lines[n])]
            for start, end in zip(starts, [*starts[1:], block.end], strict=True):
                text = " ".join(" ".join([_BULLET.sub("", note.lines[start], 1), *note.lines[start + 1 : end]]).split())
                if not text.lower().startswith("[x]"):
                    yield Question(note.path, masked(heading), start + 1, end, masked(text))


def _add(pack: Pack, name: str, item: Any, max_chars: int) -> bool:
    cited = [Citation(item.path, item.heading, item.line_start, item.line_end)] if isinstance(item, Citation) else []
    changes: dict[str, Any] = {
        name: [*getattr(pack, name), item],
        "citations": list(dict.fromkeys(pack.citations + cited)),
    }
    trial = replace(pack, omitted=999, **changes)
    fits = max(len(trial.markdown()), len(json.dumps(asdict(trial), ensure_ascii=False))) < max_chars
    if fits:
        vars(pack).update(changes)
    return fits


def _shorter(excerpt: Excerpt) -> Excerpt:
    text = excerpt.text[: len(excerpt.text) * 2 // 3].rpartition(" ")[0] or excerpt.text[: len(excerpt.text) // 2]
    return replace(excerpt, text=text, line_end=excerpt.line_start + text.count("\n"))
