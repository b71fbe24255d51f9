"""Which notes say what a text says. Search finds candidates; comparing whole texts ranks and labels them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspan.memory.notes.parsing import CHUNK_CHARS, Note
from inspan.memory.search.index import Hit, Index
from inspan.memory.search.likeness import Label, wordings
from inspan.memory.search.ranking import MAX_QUERY_CHARS, best_of_each_note, lexical

if TYPE_CHECKING:
    from inspan.memory.search.semantic import Embedder

_LEAST = 0.02
_RELATED = 0.45
_SIMILAR = 5
_HOLDERS = 100
_CANDIDATES = 30
_TITLE = 0.4
_MEANING = 0.3


@dataclass(frozen=True)
class Duplicate(Hit):
    """A note like some text. `score` is from 0 to 1; a contradiction scores as high as a copy."""

    label: Label


@dataclass(frozen=True)
class Similar:
    """Another candidate in the inbox that has many of the same words."""

    key: str
    score: float
    label: Label


def duplicates(index: Index, text: str, limit: int, embedder: Embedder | None) -> list[Duplicate]:
    probe = Note.parse("", text[:MAX_QUERY_CHARS])
    count = max(_CANDIDATES, limit)
    found = [lexical(index, part, 5 * count) for part in (probe.title, probe.body)]
    cosines = {}
    if embedder and probe.body:
        cosines = embedder.nearest(index, probe.body, count, also=found[0] | found[1])
    hits = {hit.path: hit for scores in (cosines, *found) for hit in best_of_each_note(index.hits(scores))[:count]}
    meaning = {hit.path: hit.score for hit in best_of_each_note(index.hits(cosines))}

    texts = [(probe.title, probe.body)]
    for hit in hits.values():
        its_title, its_body = index.opening(hit.path, MAX_QUERY_CHARS // CHUNK_CHARS)
        texts += [(its_title, its_body), (its_title, hit.text)]
    ours, *theirs = wordings(index, texts)
    title, body = _vector(index, ours.title), _vector(index, ours.whole)
    title_weight = _TITLE if title else 0
    matches = []
    for hit, note, chunk in zip(hits.values(), theirs[::2], theirs[1::2], strict=True):
        score = _cosine(body, _vector(index, note.whole)) + title_weight * _cosine(title, _vector(index, note.title))
        score /= 1 + title_weight
        if embedder:
            score = (1 - _MEANING) * score + _MEANING * meaning.get(hit.path, 0)
        # A copy of one section of a long note is a duplicate too.
        verdicts = (ours.compare(note), ours.compare(chunk, section=True))
        likely = [shared for shared, label in verdicts if label != "related"]
        place = (hit.path, hit.heading, hit.line_start, hit.line_end, hit.text)
        matches.append(Duplicate(*place, round(max([score, *likely]), 4), "likely duplicate" if likely else "related"))
    return sorted((match for match in matches if match.score >= _LEAST), key=lambda m: (-m.score, m.path))[:limit]


def similar_texts(index: Index, texts: dict[str, list[str]], keys: list[str]) -> dict[str, list[Similar]]:
    """For each of `keys`, the other keys that have a text with many of the words of one of its own."""
    notes = [(key, Note.parse("", text)) for key in texts for text in dict.fromkeys(texts[key])]
    worded = wordings(index, [(note.title, note.body) for _, note in notes])
    holders = defaultdict(list)
    for number, wording in enumerate(worded):
        for word in wording.whole:
            holders[word].append(number)
    found: dict[str, list[Similar]] = {key: [] for key in keys}
    for (key, _), ours in zip(notes, worded, strict=True):
        if key in found:
            # Only the texts that share most of its words are compared, and a word that many hold counts for few.
            sharing = Counter(other for word in ours.whole for other in holders[word][:_HOLDERS])
            others = (other for other, _ in sharing.most_common(_CANDIDATES) if notes[other][0] != key)
            found[key] += (Similar(notes[other][0], *ours.compare(worded[other])) for other in others)
    for key, every in found.items():
        best = {each.key: each for each in sorted(every, key=lambda each: each.score) if each.score >= _RELATED}
        found[key] = sorted(best.values(), key=lambda each: -each.score)[:_SIMILAR]
    return found


def _vector(index: Index, stems: Counter[str]) -> dict[str, float]:
    weights = {stem: index.weight(stem, count) for stem, count in stems.items()}
    length = math.hypot(*weights.values())
    return {stem: weight / length for stem, weight in weights.items()}


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    return sum(weight * other.get(stem, 0) for stem, weight in one.items())
