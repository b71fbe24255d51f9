"""A host's right to go on with a launch."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from inspan.launch.local import Lease
from inspan.launch.temporal.blob_names import HostBlob
from inspan.launch.temporal.protocol import BEAT, LEASE, PLEA, Ticket
from inspan.launch.temporal.store import Store, StoreError, in_thread


class LeaseRenewer:
    """Only a sign that the controller cannot yet count the launch as lost renews the lease, and as of the asking.

    That is a pulse that is in the store; failing that, a heartbeat that the server has confirmed; or, while the server
    is down, a plea that the controller has granted. A host that is cut off gets none of them, and its keepers end
    their workers, whatever becomes of this process.
    """

    def __init__(self, ticket: Ticket, file: Path) -> None:
        self.lease = Lease(file, ticket.lost_after * LEASE)
        self._ticket = ticket
        self._renewed = time.monotonic()

    @property
    def has_run_out(self) -> bool:
        return self._age > self.lease.seconds

    async def beat(self, heartbeat: Callable[[], Awaitable[bool]]) -> None:
        """Sends nothing while pulses keep the lease fresh."""
        pause, asked = self._ticket.lost_after * BEAT, self._renewed
        while True:
            if (early := max(asked, self._renewed) + pause - time.monotonic()) > 0:
                await asyncio.sleep(early)
                continue
            asked = time.monotonic()
            if await heartbeat():
                self.renew(asked)

    async def plead(self, store: Store) -> None:
        step, numbers = self._ticket.lost_after * PLEA / 8, count()
        while not self.has_run_out:
            if (early := self._ticket.lost_after * PLEA - self._age) > 0:
                await asyncio.sleep(early)
                continue
            plea, asked = HostBlob(self._ticket.launch, "plea", str(next(numbers))).name, time.monotonic()
            with suppress(StoreError):
                await in_thread(store.put, plea)
                while self._renewed < asked and not self.has_run_out:
                    await asyncio.sleep(step)
                    if not await in_thread(store.has, plea):
                        self.renew(asked)
            await asyncio.sleep(step)

    def renew(self, asked: float) -> None:
        if asked > self._renewed and not self.has_run_out:
            self._renewed = asked
            with suppress(FileNotFoundError):
                os.utime(self.lease.file, (time.time() - self._age,) * 2)

    @property
    def _age(self) -> float:
        return time.monotonic() - self._renewed
