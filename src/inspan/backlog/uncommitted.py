"""The user's uncommitted changes, which keep a task from merging only for as long as they are there."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from inspan.backlog.entry import Entry
from inspan.workspace import GitError, Repository
from inspan.workspace.fast_forward import checkout_with


async def status_of(repository: Repository, base: str) -> list[str]:
    """The lines of `git status` where `base` is checked out, if it is."""
    status = ("--no-optional-locks", "status", "--porcelain", "--ignore-submodules=all")
    checkout = await checkout_with(repository, base)
    return (await repository.git(*status, cwd=checkout)).splitlines() if checkout else []


def has_edits(status: list[str]) -> bool:
    return not all(line.startswith("??") for line in status)


class Lookout:
    """A resume is refused while other tasks are at work, so the backlog itself sees when the way is clear."""

    def __init__(self) -> None:
        self._stopped_by: dict[Entry, list[str]] = {}

    async def cleared(self, entries: Collection[Entry]) -> list[Entry]:
        """Those that stopped at a checkout which has changed since, and has no edits now."""
        stopped = {it: (it.row.lane.repo, it.row.lane.base) for it in entries if it.row.lane and it.meets_edits}
        statuses = {}
        for repo, base in set(stopped.values()):
            with suppress(GitError, OSError):  # The next merge names the cause.
                statuses[repo, base] = await status_of(await Repository.open(Path(repo)), base)
        now = {it: statuses[place] for it, place in stopped.items() if place in statuses and it.meets_edits}
        cleared = [
            it for it, status in now.items() if status != self._stopped_by.get(it, status) and not has_edits(status)
        ]
        self._stopped_by = {it: self._stopped_by.get(it, status) for it, status in now.items() if it not in cleared}
        return cleared
