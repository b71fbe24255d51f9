"""What the runs that work on one folder share, so that each pays only for what has changed: content, and copies."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspan.runs.places import home, stores_folder
from inspan.workspace import records


def place_of(folder: Path) -> Path:
    return stores_folder() / records.file_name(str(folder))


def join(store: Path, run: Path) -> None:
    """Keep the store for as long as the run in that folder is there."""
    mark = store / "runs" / records.file_name(str(run))
    if not mark.exists():
        with locked(store.parent):
            mark.parent.mkdir(parents=True, exist_ok=True)
            link(mark, run)


def users(store: Path) -> set[Path]:
    """The folders of the runs that have joined it, and are still there."""
    return {mark.resolve() for mark in store.glob("runs/*") if any(mark.glob("ledger.*"))}


def link(place: Path, target: Path) -> None:
    """One that holds if the state folder is moved."""
    place.unlink(missing_ok=True)
    place.symlink_to(os.path.relpath(target, place.parent) if target.is_relative_to(home()) else target)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
