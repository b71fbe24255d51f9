"""Stopping launches that will never be adopted."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from datetime import timedelta

from temporalio.service import RPCError, RPCStatusCode

from inspan.launch.temporal.connection import Connection

_TIMEOUT = timedelta(seconds=10)
_AT_ONCE = 10


async def give_up(address: str, launches: Iterable[str]) -> None:
    """A queued launch then never starts, and a running one stops at its next heartbeat. Raises `Unreachable`.

    To cancel them would take a step of each workflow, which only the controller that made them runs.
    """
    connection, waiting = Connection(address), iter(launches)
    client = await connection.open()

    async def terminate() -> None:
        for launch in waiting:
            try:
                await client.get_workflow_handle(launch).terminate(reason="taken over", rpc_timeout=_TIMEOUT)
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise connection.failure(error) from None

    await asyncio.gather(*(terminate() for _ in range(_AT_ONCE)))
