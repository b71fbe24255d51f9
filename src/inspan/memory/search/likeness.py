"""Whether two texts are one text reworded. Only their words count, so the answer is the same in any store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Literal

from inspan.memory.search.index import Index
from inspan.memory.search.ranking import MAX_QUERY_CHARS
from inspan.memory.search.words import telling, words

Label = Literal["likely duplicate", "related"]

# The share of words that makes a likely duplicate. Two different facts can share many, such as a stack trace,
# so the lower figure needs titles that agree too.
_LIKELY = 0.76
_LIKELY_WITH_TITLE = 0.65
_TITLES_AGREE = 0.4
_FEWEST_WORDS = 3


class Wording:
    def __init__(self, title: list[str], stems: list[str]) -> None:
        self.title = Counter(title)
        self.whole = Counter(stems)
        self._body = set(stems[len(title) :] if stems[: len(title)] == title else stems)

    def compare(self, other: Wording, *, section: bool = False) -> tuple[float, Label]:
        """The share of their words that the two have in common, and what that makes them.

        A `section` of a longer note has only that note's title, which is no evidence about the section.
        """
        whole = _overlap(self.whole, other.whole)
        shared = max(whole, _overlap(self._body, other._body) if len(self._body) >= _FEWEST_WORDS else 0)
        likely = shared >= _LIKELY
        if not likely and not section and not self.title:
            likely = shared >= _LIKELY_WITH_TITLE
        elif not likely and not section and _overlap(self.title, other.title) >= _TITLES_AGREE:
            with_repeats = 2 * (self.whole & other.whole).total() / (self.whole.total() + other.whole.total() or 1)
            likely = max(whole, with_repeats) >= _LIKELY_WITH_TITLE
        return round(shared, 4), "likely duplicate" if likely else "related"


def wordings(index: Index, texts: list[tuple[str, str]]) -> list[Wording]:
    """Of each title and text."""
    distinct = list({text for pair in texts for text in pair})
    found = index.stems(telling(words(text[:MAX_QUERY_CHARS])) for text in distinct)
    stems = dict(zip(distinct, found, strict=True))
    return [Wording(stems[title], stems[text]) for title, text in texts]


def _overlap(one: Iterable[str], other: Iterable[str]) -> float:
    one, other = set(one), set(other)
    return 2 * len(one & other) / (len(one) + len(other) or 1)
