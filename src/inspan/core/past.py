"""What earlier passes recorded of each job. Read in bulk, since a query for each job would be most of a replay."""

from __future__ import annotations

from collections import defaultdict

from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch, Revision

_PAGE = 256


class Past:
    """A pass asks about each name once, so whatever is taken is forgotten."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._last_revision = ledger.last_revision
        self._revisions = ledger.revisions_by_name()
        self._pages: set[int] = set()
        self._launches: dict[int, list[Launch]] = defaultdict(list)

    def take_revisions(self, name: str) -> dict[str, Revision]:
        """By fingerprint."""
        return self._revisions.pop(name, {})

    def take_launches(self, revision: int) -> list[Launch]:
        if revision > self._last_revision:
            return []
        if (page := revision // _PAGE) not in self._pages:
            self._pages.add(page)
            for launch in self._ledger.launches(range(page * _PAGE, (page + 1) * _PAGE)):
                self._launches[launch.revision].append(launch)
        return self._launches.pop(revision, [])
