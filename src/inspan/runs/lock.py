"""The lock that makes one process a run's controller. Whether a run is alive is asked of it and of nothing else."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspan.core.engine import storage_errors
from inspan.core.model.errors import RunBusy
from inspan.launch.linux import is_locked, try_lock
from inspan.runs.places import ref_of

FILE = "controller.lock"

_held: set[int] = set()


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    with storage_errors():
        descriptor = try_lock(folder / FILE)
    if descriptor is None:
        ref = ref_of(folder)
        raise RunBusy(
            f"run {ref} is already running under another controller; "
            f"follow it with `inspan logs {ref} -f`, or stop it with `inspan cancel {ref}`"
        )
    _held.add(descriptor)
    try:
        yield
    finally:
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)


def is_held(folder: Path) -> bool:
    return is_locked(folder / FILE)


def _let_go() -> None:
    """A workflow's forked child, as from multiprocessing, must not keep a dead controller's run locked."""
    while _held:
        os.close(_held.pop())


os.register_at_fork(after_in_child=_let_go)
