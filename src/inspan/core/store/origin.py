"""Lets a run's folder move. What is stored spells that folder as it was at first, so that identities stay the same."""

from __future__ import annotations

import json
import re


class Origin:
    def __init__(self, first: str, present: str) -> None:
        self.has_moved = first != present
        self._first, self._present = first, present

    def stored(self, text: str) -> str:
        return _respelt(text, self._present, self._first) if self.has_moved else text

    def live(self, text: str) -> str:
        return _respelt(text, self._first, self._present) if self.has_moved else text


def _respelt(text: str, old: str, new: str) -> str:
    """`text` is JSON."""
    spelling = re.escape(json.dumps(old)[1:-1])
    return re.sub(rf"{spelling}(?![\w-]|\.\w)", lambda _: json.dumps(new)[1:-1], text)
