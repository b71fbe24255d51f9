"""Stopping launches that will never be adopted."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta

from temporalio.service import RPCError, RPCStatusCode

from inspan.core.model.folder import LaunchFolder
from inspan.launch.temporal.blob_names import request_blob, stop_blob
from inspan.launch.temporal.connection import Connection
from inspan.launch.temporal.protocol import NewerVersion, Ticket
from inspan.launch.temporal.roster import Roster
from inspan.launch.temporal.store import Store, StoreError, in_thread

_TIMEOUT = timedelta(seconds=10)
_AT_ONCE = 10


async def give_up(address: str, folders: Sequence[LaunchFolder]) -> None:
    """A queued launch then never starts, and a running one stops. Raises `Unreachable`."""
    await in_thread(_recall, folders)
    await _terminate(address, (folder.id for folder in folders))


def _recall(folders: Sequence[LaunchFolder]) -> None:
    """Where this fails, a host finds out from the server, though later."""
    by_store = defaultdict(list)
    for folder in folders:
        with suppress(NewerVersion):
            if ticket := Ticket.kept_in(folder):
                by_store[ticket.store].append(folder.id)
    for url, launches in by_store.items():
        store, roster = Store(url), Roster.of(launches)
        with suppress(StoreError):
            roster.write(store, stop_blob(roster.id))
            store.remove([request_blob(launch) for launch in launches])


async def _terminate(address: str, launches: Iterator[str]) -> None:
    """To cancel them would take a step of each workflow, which only the controller that made them runs."""
    connection = Connection(address)
    client = await connection.open()

    async def terminate() -> None:
        for launch in launches:
            try:
                await client.get_workflow_handle(launch).terminate(reason="taken over", rpc_timeout=_TIMEOUT)
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise connection.failure(error) from None

    await asyncio.gather(*(terminate() for _ in range(_AT_ONCE)))
