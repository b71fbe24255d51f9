"""The tools for project memory. Their docstrings are what the agent reads."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import Field

from inspan.mcp.replies import Json
from inspan.memory import Store

SOURCE = "an agent, over MCP"
"""Stands in place of a session, so that the person sees that no transcript backs the proposal."""


class Remembering:
    def __init__(self, store: Path | None) -> None:
        self._store = store

    def memory_search(self, query: str, limit: Annotated[int, Field(ge=1, le=50)] = 10) -> Json:
        """Search the project's notes. Each hit has its file, its lines and their text."""
        store = Store(self._store)
        hits = store.search(query, limit)
        warnings = [each for each in store.warnings if each.startswith(tuple(f"{hit.path}: " for hit in hits))]
        return {"hits": list(map(asdict, hits))} | ({"warnings": warnings} if warnings else {})

    def memory_context(self, task: str) -> Json:
        """What to know before a task: notes to read, decisions, gaps and open questions, with citations."""
        return asdict(Store(self._store).context(task))

    def memory_propose(
        self,
        key: Annotated[str, Field(description="The note's path in the store, less .md, such as db/ports.")],
        title: str,
        body: Annotated[str, Field(description="Markdown.")],
    ) -> Json:
        """Put a proposed note in the inbox. No note is written unless a person keeps it, so do not say that it is
        saved. The `result` is `staged`, or that the same proposal is already `waiting`, `kept` or `skipped`."""
        return {"key": key, "result": Store(self._store).inbox.stage(key, title, body, session=SOURCE)}
