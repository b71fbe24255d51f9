"""Which notes say what a text says. Search finds candidates; comparing whole texts ranks and labels them."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from inspan.memory.index import Hit, Index
from inspan.memory.notes import CHUNK_CHARS, Note
from inspan.memory.ranking import MAX_QUERY_CHARS, best_of_each_note, lexical
from inspan.memory.words import telling, words

if TYPE_CHECKING:
    from inspan.memory.semantic import Embedder

LIKELY = 0.68
"""The share of their words that two texts have in common when one is a light rewording of the other."""

Label = Literal["likely duplicate", "related"]

_LEAST = 0.02
_RELATED = 0.45
_SIMILAR = 5
_CANDIDATES = 40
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

    texts = [probe.title, probe.body]
    for hit in hits.values():
        texts += [*index.opening(hit.path, MAX_QUERY_CHARS // CHUNK_CHARS), hit.text]
    title, body, *others = _stems(index, texts)
    title_vector, body_vector = _vector(index, title), _vector(index, body)
    title_weight = _TITLE if title else 0
    matches = []
    for number, hit in enumerate(hits.values()):
        its_title, its_body, its_chunk = others[3 * number : 3 * number + 3]
        score = _cosine(body_vector, _vector(index, its_body))
        score = (score + title_weight * _cosine(title_vector, _vector(index, its_title))) / (1 + title_weight)
        if embedder:
            score = (1 - _MEANING) * score + _MEANING * meaning.get(hit.path, 0)
        shared = max(_overlap(set(body), set(its_body)), _overlap(set(body), set(its_chunk)))
        shared = max(shared, _overlap(set(body[len(title) :]), set(its_body[len(its_title) :])))
        score = max(score, shared) if shared >= LIKELY else score
        matches.append(
            Duplicate(hit.path, hit.heading, hit.line_start, hit.line_end, hit.text, round(score, 4), _label(shared))
        )
    return sorted((match for match in matches if match.score >= _LEAST), key=lambda match: (-match.score, match.path))[
        :limit
    ]


def similar_texts(index: Index, texts: dict[str, list[str]], keys: list[str]) -> dict[str, list[Similar]]:
    """For each of `keys`, the other keys that have a text with many of the words of one of its own."""
    notes = [(key, Note.parse("", text)) for key in texts for text in dict.fromkeys(texts[key])]
    stems = _stems(index, [part for _, note in notes for part in (note.title, note.body)])
    titled = [(set(body), set(body[len(title) :])) for title, body in zip(stems[::2], stems[1::2], strict=True)]
    counts = Counter(word for whole, _ in titled for word in whole)
    # Texts that share many words share some rare ones, so only those are looked up, and not every pair.
    rarest = [sorted(whole, key=lambda word: (counts[word], word))[: 1 + len(whole) * 3 // 4] for whole, _ in titled]
    holders = defaultdict(list)
    for number, rare in enumerate(rarest):
        for word in rare:
            holders[word].append(number)
    scores: dict[str, dict[str, float]] = {key: {} for key in keys}
    for number, (key, _) in enumerate(notes):
        sharing = Counter(other for word in rarest[number] for other in holders[word][:200]) if key in scores else None
        for other, _ in sharing.most_common(_CANDIDATES) if sharing else ():
            shared, other_key = round(max(map(_overlap, titled[number], titled[other])), 4), notes[other][0]
            if other_key != key and shared >= scores[key].get(other_key, _RELATED):
                scores[key][other_key] = shared
    return {
        key: [Similar(other, score, _label(score)) for other, score in Counter(found).most_common(_SIMILAR)]
        for key, found in scores.items()
    }


def _label(shared: float) -> Label:
    return "likely duplicate" if shared >= LIKELY else "related"


def _stems(index: Index, texts: list[str]) -> list[list[str]]:
    return index.stems(telling(words(text[:MAX_QUERY_CHARS])) for text in texts)


def _overlap(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _vector(index: Index, stems: list[str]) -> dict[str, float]:
    weights = {stem: index.weight(stem, count) for stem, count in Counter(stems).items()}
    length = math.hypot(*weights.values())
    return {stem: weight / length for stem, weight in weights.items()}


def _cosine(one: dict[str, float], other: dict[str, float]) -> float:
    return sum(weight * other.get(stem, 0) for stem, weight in one.items())
