"""When the caches of sandboxes and of memory's search may go. See `upkeep.py`."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from inspan._deleting import empty, set_aside
from inspan.launch.sandbox import caches
from inspan.runs.places import cache_folder, home
from inspan.runs.upkeep import HEX, Item, Kept, Survey, half_deleted


def leftovers(survey: Survey) -> Iterator[Item]:
    # A checkout's environment may link into the cache of its project.
    wanted = {caches.name_for(project) for project in survey.in_use}
    for root in sorted({caches.root(os.environ), home() / "caches"}):  # The second if INSPAN_HOME once named it.
        yield from half_deleted(root)
        for cache in sorted(root.glob(f"*-{HEX * 12}")):
            reason = "an unfinished run of its project may need it" if cache.name in wanted else None
            yield Item("cache", str(cache), [cache], reason or _if_used(survey, cache), partial(_remove, survey, cache))
    for root in sorted({cache_folder() / "memory", home() / "cache/memory"}):
        yield from half_deleted(root)
        for index in sorted(root.glob(HEX * 16)):
            yield Item("index", str(index), [index], _if_searched(survey, index), partial(_remove_index, survey, index))


def _if_used(survey: Survey, cache: Path) -> str | None:
    try:
        with _alone_with(cache):
            return survey.if_recent(cache)
    except Kept as reason:
        return str(reason)


def _remove(survey: Survey, cache: Path) -> None:
    with _alone_with(cache):
        if reason := survey.if_recent(cache):
            raise Kept(reason)
        trash = set_aside(cache)
    empty(trash)


def _if_searched(survey: Survey, index: Path) -> str | None:
    """SQLite has a log for as long as a search has the index open."""
    return survey.if_recent(*index.glob("*-wal"), is_unguarded=True) or survey.if_recent(index, *index.glob("*"))


def _remove_index(survey: Survey, index: Path) -> None:
    with _alone_with(index / "lock" if (index / "lock").exists() else index):
        if reason := _if_searched(survey, index):
            raise Kept(reason)
        trash = set_aside(index)
    empty(trash)


@contextmanager
def _alone_with(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    except BlockingIOError:
        raise Kept("it is in use") from None
    finally:
        os.close(descriptor)
