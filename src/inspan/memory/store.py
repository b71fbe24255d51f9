"""A folder of Markdown notes, as a workflow uses it."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from inspan import BadCall, InspanError
from inspan.memory.context.pack import Pack
from inspan.memory.layout import INTENT, Layout, find_store
from inspan.memory.search import ranking
from inspan.memory.search.index import Hit, Index, with_index

# Each method imports what it alone needs, so that a search starts quickly.
if TYPE_CHECKING:
    from inspan.memory.inbox.inbox import Inbox
    from inspan.memory.search.duplicates import Duplicate
    from inspan.memory.search.semantic import Embedder

T = TypeVar("T")
PathLike = str | os.PathLike[str]

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_HITS = 10_000
CONTEXT_CHARS = 12_000


class Store:
    """The store at `path`, or the one found from the current directory. It holds nothing open; threads may share it.

    `semantic` adds an embedding model to every search.
    """

    warnings: Sequence[str] = ()
    """About single notes, such as bad front matter, as of the last call that read the store."""

    def __init__(self, path: PathLike | None = None, *, semantic: bool = False) -> None:
        self._layout = Layout.open((find_store(Path.cwd()) or Path()) if path is None else Path(path))
        self._semantic = semantic

    @staticmethod
    def find(start: PathLike) -> Store | None:
        """The store that is found from the folder `start`, or None if its project has none."""
        folder = find_store(Path(start).resolve())
        return Store(folder) if folder else None

    @property
    def path(self) -> Path:
        """The folder of notes, to which the paths of hits are relative."""
        return self._layout.root

    def search(self, query: str, limit: int = 10) -> list[Hit]:
        """The passages that best match any text, best first."""
        _check_limit(limit)
        return self._read(lambda index: ranking.search(index, query, limit, self._embedder()))

    def duplicates(self, text: str, limit: int = 5) -> list[Duplicate]:
        """The notes most like `text`, best first, each labelled `likely duplicate` or `related`."""
        from inspan.memory.search.duplicates import duplicates

        _check_limit(limit)
        return self._read(lambda index: duplicates(index, text, limit, self._embedder()))

    def context(self, task: str, *, max_chars: int = CONTEXT_CHARS) -> Pack:
        """What to know before `task`, with citations, in at most `max_chars` as Markdown or as JSON."""
        from inspan.memory.context.choosing import MIN_CHARS, build

        if max_chars < MIN_CHARS:
            raise BadCall(f"a pack needs at least {MIN_CHARS} characters, not {max_chars}")
        return self._read(
            lambda index: build(index, task, ranking.search(index, task, 30, self._embedder()), max_chars)
        )

    @property
    def inbox(self) -> Inbox:
        from inspan.memory.inbox.inbox import Inbox

        return Inbox(self._layout, self._embedder)

    def _read(self, use: Callable[[Index], T]) -> T:
        unfinished = []
        if os.access(intent := self._layout.state / INTENT, os.F_OK):
            try:
                self.inbox.keys()  # Opening the inbox finishes a keep that was killed.
            except InspanError as error:
                unfinished.append(f"{intent}: an interrupted keep cannot be finished yet: {error}")

        def noting_warnings(index: Index) -> T:
            self.warnings = unfinished + index.warnings
            return use(index)

        return with_index(self._layout, noting_warnings)

    def _embedder(self) -> Embedder | None:
        if not self._semantic:
            return None
        from inspan.memory.search.semantic import load

        return load(os.environ.get("INSPAN_EMBEDDING_MODEL") or EMBEDDING_MODEL)


def _check_limit(limit: int) -> None:
    if not 1 <= limit <= MAX_HITS:
        raise BadCall(f"the number of hits must be from 1 to {MAX_HITS:,}, not {limit}")
