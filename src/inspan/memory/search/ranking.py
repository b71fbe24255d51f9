"""Search: BM25 over chunks, a bonus for words that stand together, and optionally their meaning."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

from inspan.memory.search.index import Hit, Index
from inspan.memory.search.words import telling, words

if TYPE_CHECKING:
    from inspan.memory.search.semantic import Embedder

H = TypeVar("H", bound=Hit)

MAX_QUERY_CHARS = 100_000
MAX_TERMS = 40

_POOL = 300
_PROXIMITY = 0.2
_MEANING = 0.6


def search(index: Index, query: str, limit: int, embedder: Embedder | None) -> list[Hit]:
    """The best chunk of each note. Further chunks of those notes follow only if there is room."""
    pool = _POOL + 10 * limit
    scores = lexical(index, query, pool)
    if embedder and query.strip():
        # BM25 has no scale of its own, so it counts as a share of the best; a cosine has one.
        top = max(scores.values(), default=1)
        cosines = embedder.nearest(index, query, pool, also=scores)
        scores = {chunk: (1 - _MEANING) * scores.get(chunk, 0) / top + _MEANING * c for chunk, c in cosines.items()}
    hits = index.hits(scores)
    best = best_of_each_note(hits)
    chosen = set(best)
    rest = [replace(hit, score=hit.score * best[-1].score / best[0].score) for hit in hits if hit not in chosen]
    return [replace(hit, score=float(f"{hit.score:.4g}")) for hit in (best + rest)[:limit]]


def lexical(index: Index, query: str, pool: int) -> dict[int, float]:
    every = words(query[:MAX_QUERY_CHARS])
    kept = telling(every)
    if len(terms := dict.fromkeys(kept)) > MAX_TERMS:
        return index.match((f'"{word}"' for word in _rarest(index, kept)), pool)
    scores = index.match((f'"{word}"' for word in terms), pool)
    phrases = (f'"{a} {b}"' for a, b in pairwise(every[: 2 * MAX_TERMS]) if a in terms or b in terms)
    near = (f'NEAR("{a}" "{b}", 8)' for a, b in pairwise(terms))
    for chunk, bonus in index.match(dict.fromkeys([*phrases, *near]), pool).items():
        if chunk in scores:
            scores[chunk] += _PROXIMITY * bonus
    return scores


def best_of_each_note(hits: list[H]) -> list[H]:
    best: dict[str, H] = {}
    for hit in hits:
        best.setdefault(hit.path, hit)
    return list(best.values())


def _rarest(index: Index, found: list[str]) -> list[str]:
    """The words of a long text that say most about it."""
    counts = Counter(found)
    weights = {
        word: index.weight(stem, counts[word])
        for word, stem in zip(counts, index.stems([list(counts)])[0], strict=True)
        if index.frequency(stem)
    }
    return sorted(weights, key=lambda word: -weights[word])[:MAX_TERMS]
