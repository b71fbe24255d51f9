"""Text as the full-text index sees it, and any text as a query."""

from __future__ import annotations

import re
import unicodedata
from itertools import pairwise

TOKENIZER = "porter unicode61 remove_diacritics 2"

# Scripts that put no space between words: Thai, kana, Han, and Hangul, whose words carry their particles.
_UNSPACED = re.compile("[\u0e01-\u0e4e\u3005\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+")
_LONE_HAN = re.compile("(?<![\u3400-\u9fff])[\u3400-\u9fff](?![\u3400-\u9fff])")
_ACCENTS = re.compile("[\u0300-\u036f]")
_STROKES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_MIXED = re.compile(r"(?<![A-Za-z0-9])[A-Za-z][a-z0-9]*+[A-Z][A-Za-z0-9]*+")
_HUMP = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_WORD = re.compile(r"[^\W_]+")

_COMMON = frozenset(
    """a about after all also am an and any are as at be been before being both but by can could did do does doing for
    from had has have having he her here hers him his how i if in into is it its just me my of on or our ours s she
    should so some such t than that the their them then there these they this those to too us very was we were what
    when where which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)


def searchable(text: str) -> str:
    """`text` in lower case without accents, with `camelCase` also in parts, and unspaced scripts in ones and twos."""
    folded = _fold(text)
    return folded if folded.isascii() else _UNSPACED.sub(lambda run: " ".join(["", *run[0], _pairs(run)]), folded)


def words(text: str) -> list[str]:
    """The words to look for. In an unspaced script those are pairs, and a single character only if it stands alone."""
    folded = _fold(text)
    return _WORD.findall(folded if folded.isascii() else _UNSPACED.sub(_pairs, folded))


def telling(found: list[str]) -> list[str]:
    """Without the words that every English text has, unless that leaves none."""
    return [word for word in found if word not in _COMMON] or found


def _fold(text: str) -> str:
    text = _MIXED.sub(_with_humps, text)
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_STROKES)
    return unicodedata.normalize("NFC", bare)


def _with_humps(name: re.Match[str]) -> str:
    return name[0] if name[0].isupper() or len(name[0]) > 80 else " ".join([name[0], *_HUMP.findall(name[0])])


def _pairs(run: re.Match[str]) -> str:
    alone = [run[0]] if len(run[0]) == 1 else _LONE_HAN.findall(run[0])
    return " ".join(["", *map("".join, pairwise(run[0])), *alone, ""])
