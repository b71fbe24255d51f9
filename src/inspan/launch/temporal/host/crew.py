"""The launches that a host holds for one run. To keep them costs the server and the store the same, however many."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from inspan._threads import in_thread, start_thread
from inspan.launch.temporal.blob_names import STOPS, HostBlob, stop_blob
from inspan.launch.temporal.host.hosted_launch import HostedLaunch
from inspan.launch.temporal.protocol import PULSE
from inspan.launch.temporal.roster import Roster
from inspan.launch.temporal.store import Store, StoreError

_STOP_POLL = 0.5


class Crew:
    """It has threads of its own, so that it never waits in line behind its launches' transfers."""

    def __init__(self, store: Store, lost_after: float, host: str) -> None:
        self.heartbeats: dict[HostedLaunch, Callable[[], Awaitable[bool]]] = {}
        """Its launches, and what sends a heartbeat of each. The first has gone longest without."""
        self._store = store
        self._lost_after = lost_after
        self._blob = HostBlob.pulse(os.urandom(8).hex(), host).name
        self._is_deaf = False
        """It cannot list the stops. So it sends no pulse, and they come with the answers to heartbeats."""
        self._duties = [asyncio.create_task(duty) for duty in (self._pulse(), self._hear_stops())]

    def disband(self) -> None:
        for duty in self._duties:
            duty.cancel()

    async def _pulse(self) -> None:
        await asyncio.sleep(self._lost_after * PULSE)
        try:
            while True:
                asked = time.monotonic()
                if not self._is_deaf and await self._reaches_the_server():
                    await self._renew_all(asked)
                await asyncio.sleep(asked + self._lost_after * PULSE - time.monotonic())
        finally:
            start_thread(self._store.remove, [self._blob])  # If that fails, the controller clears it away.

    async def _renew_all(self, asked: float) -> None:
        named = list(self.heartbeats)
        with suppress(StoreError):
            await in_thread(Roster.of(hosted.id for hosted in named).write, self._store, self._blob)
            for hosted in named:
                hosted.renewer.renew(asked)

    async def _reaches_the_server(self) -> bool:
        """The launches take turns to ask. If the server has a stop for one, it most likely has one for the next."""
        for hosted in list(self.heartbeats):
            if heartbeat := self.heartbeats.pop(hosted, None):
                self.heartbeats[hosted] = heartbeat
                confirmed = await heartbeat()
                if hosted.is_recalled or not hosted.stopping.is_set():
                    return confirmed
        return False

    async def _hear_stops(self) -> None:
        stops: dict[str, set[str]] = {}
        while True:
            await asyncio.sleep(_STOP_POLL)
            try:
                stops = await in_thread(self._read_stops, stops)
            except StoreError:
                self._is_deaf = True
                continue
            self._is_deaf = False
            for hosted in self.heartbeats:
                if any(hosted.id in launches for launches in stops.values()):
                    hosted.recall()

    def _read_stops(self, known: dict[str, set[str]]) -> dict[str, set[str]]:
        names = map(stop_blob, self._store.names(STOPS))
        return {name: known.get(name) or set(Roster.read(self._store, name).launches) for name in names}
