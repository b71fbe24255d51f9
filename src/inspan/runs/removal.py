"""Deleting a run. It needs no free space, and a kill leaves the run whole or gone."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from inspan._deleting import empty, set_aside
from inspan._threads import start_thread
from inspan.core.model.errors import BadCall, InspanError, StorageError, UnreadableLedger, storage_errors
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.runs import lock, status
from inspan.runs.places import OWN_ENTRIES, UNRECORDED, ref_of, runs_folder
from inspan.runs.settings import Settings, opened
from inspan.runs.shipped import PARTS, Account, descriptor_of, take_back
from inspan.runs.spending.copying import charges_of, keep_on_record

T = TypeVar("T")


def remove(folder: Path, *, check: Callable[[Ledger, Settings], None] | None = None) -> list[str]:
    """Returns a line for each place where its work stays. `check` may refuse, at a moment when nothing can change."""
    with lock.hold(folder), storage_errors(), ExitStack() as reading:
        try:
            ledger, settings = reading.enter_context(opened(folder, scratch=True))
        except UnreadableLedger:
            if check:
                raise
            wait_for(take_back(folder, None))
            _delete(folder)
            return []
        if check:
            check(ledger, settings)
        if has_workers(folder, ledger):
            ref = ref_of(folder)
            raise BadCall(f"run {ref} may have workers at work; stop them first: inspan cancel {ref}")
        wait_for(take_back(folder, settings.flow))
        # Read now: what a killed controller never saw is only in the streams, which a full disk has to lose first.
        record = partial(keep_on_record, ledger, settings, list(charges_of(ledger)))
        try:
            record()
        except StorageError:
            if folder.name.startswith(UNRECORDED):
                raise
            kept = _delete_and_then_record(folder, record)
        else:
            kept = []
            _delete(folder)
        if not ((shipped := descriptor_of(settings.flow)) and shipped.removed) or folder.name.startswith(UNRECORDED):
            return kept
        try:  # Only now, since saving the work in a checkout takes space.
            return kept + wait_for(shipped.removed(account_of(folder, ledger, settings)))
        except (InspanError, OSError) as error:
            return [*kept, f"its checkouts and branches stay: {error}"]


def remove_if_unused(folder: Path) -> None:
    """Take back a run whose first call was a bad one, and that has recorded nothing."""
    with opened(folder) as (ledger, _):
        unused = not ledger.has_work()
    if unused:
        remove(folder)


def has_workers(folder: Path, ledger: Ledger) -> bool:
    return any(status.launch_state(folder, launch) == "running" for launch in ledger.live_launches())


def account_of(folder: Path, ledger: Ledger, settings: Settings) -> Account:
    workdir = Path(settings.workdir or settings.cwd)
    return Account(folder, workdir, settings.args, ledger.get("value"), ledger.reports(), status.steps(ledger))


def wait_for(work: Coroutine[None, None, T]) -> T:
    """In a thread, since the caller may have an event loop of its own."""
    return start_thread(asyncio.run, work).result()


def _delete_and_then_record(folder: Path, record: Callable[[], None]) -> list[str]:
    """On a full disk. If that frees too little, the ledger stays where only `cost` and `gc` look."""
    is_hidden = False
    with suppress(OSError):
        if folder.parent == runs_folder():
            folder, is_hidden = folder.rename(folder.with_name(UNRECORDED + os.urandom(8).hex())), True
    for entry in _files(folder):
        empty(entry)
    try:
        record()
    except StorageError as error:
        if not is_hidden:
            raise
        return [f"its ledger stays in {folder}, until `inspan gc` can put its spending on record: {error}"]
    _delete(folder)
    return []


def _delete(folder: Path) -> None:
    if folder.parent == runs_folder():
        with suppress(OSError):  # On some file systems, even a new name takes space.
            folder = set_aside(folder)
    for entry in (*_files(folder), *folder.glob(f"{database.FILE}*"), folder / lock.FILE):
        empty(entry)
    with suppress(OSError):  # The caller's own files are in it.
        folder.rmdir()


def _files(folder: Path) -> list[Path]:
    """All that is inspan's but the ledger and the lock. They go last, so that a removal can be repeated."""
    patterns = ("*",) if folder.parent == runs_folder() else (*OWN_ENTRIES, PARTS)
    entries = (entry for pattern in patterns for entry in folder.glob(pattern))
    return [entry for entry in entries if not entry.name.startswith((database.FILE, lock.FILE))]
