"""The lock that makes one process a run's controller. Whether a run is alive is asked of it and of nothing else."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import get_ident

from inspan.core.model.errors import RunBusy, storage_errors
from inspan.launch.system import is_locked, try_lock
from inspan.runs.places import ref_of

FILE = "controller.lock"

_held: dict[int, tuple[Path, int]] = {}
"""By descriptor: the file, and the thread that took it."""


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    with holding(folder / FILE) as got:
        if not got:
            ref = ref_of(folder)
            raise RunBusy(
                f"run {ref} is already running under another controller; "
                f"follow it with `inspan logs {ref} -f`, or stop it with `inspan cancel {ref}`"
            )
        yield


@contextmanager
def holding(file: Path) -> Iterator[bool]:
    """Whether the file's lock was free. If so, this process has it until the block ends."""
    with storage_errors():
        descriptor = try_lock(file)
    if descriptor is not None:
        _held[descriptor] = file, get_ident()
    try:
        yield descriptor is not None
    finally:
        if descriptor in _held:
            del _held[descriptor]
            os.close(descriptor)


def is_held_by_this_thread(folder: Path) -> bool:
    return (folder / FILE, get_ident()) in list(_held.values())


def is_held(folder: Path) -> bool:
    return is_locked(folder / FILE)


def is_taken(file: Path) -> bool:
    """Whether any process is `holding` it."""
    return is_locked(file)


def _let_go() -> None:
    """A workflow's forked child, as from multiprocessing, must not keep a dead controller's run locked."""
    while _held:
        os.close(_held.popitem()[0])


os.register_at_fork(after_in_child=_let_go)
