"""Deleting a run."""

from __future__ import annotations

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

from inspan._threads import start_thread
from inspan.core.model.errors import BadCall, UnreadableLedger, storage_errors
from inspan.core.store import database
from inspan.runs import lock
from inspan.runs.places import OWN_ENTRIES, ref_of, runs_folder
from inspan.runs.settings import opened
from inspan.runs.shipped import PARTS, descriptor_of, take_back
from inspan.runs.spending.copying import keep_on_record
from inspan.runs.status import launch_state


def remove(folder: Path) -> list[str]:
    shipped = None
    with lock.hold(folder), storage_errors():
        with suppress(UnreadableLedger), opened(folder) as (ledger, settings):
            shipped = descriptor_of(settings.flow)
            if any(launch_state(folder, launch) == "running" for launch in ledger.live_launches()):
                ref = ref_of(folder)
                raise BadCall(f"run {ref} may have workers at work; stop them first: inspan cancel {ref}")
            keep_on_record(ledger, settings)
        # In a thread, since the caller may have an event loop of its own.
        start_thread(asyncio.run, take_back(folder, shipped.address if shipped else None)).result()
        kept = start_thread(asyncio.run, shipped.removing(folder)).result() if shipped and shipped.removing else []
        patterns = ("*",) if folder.parent == runs_folder() else (*OWN_ENTRIES, PARTS, lock.FILE, f"{database.FILE}*")
        entries = [entry for pattern in patterns for entry in folder.glob(pattern)]
        # The ledger goes last, so that a removal that fails half way can be repeated.
        for entry in sorted(entries, key=lambda entry: entry.name.startswith(database.FILE)):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()
    return kept


def remove_if_unused(folder: Path) -> None:
    """Take back a run whose first call was a bad one, and that has recorded nothing."""
    with opened(folder) as (ledger, _):
        unused = not ledger.has_work()
    if unused:
        remove(folder)
