"""Reads what hosts put in the store. One listing serves all of a run's launches, so a quiet launch costs nothing."""

from __future__ import annotations

import asyncio
import io
import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from inspan.core.model.folder import LaunchFolder
from inspan.launch import record
from inspan.launch.temporal.blob_names import (
    FROM_HOSTS,
    PIECE_BYTES,
    STOPS,
    STREAMS,
    TO_HOSTS,
    HostBlob,
    request_blob,
    stop_blob,
)
from inspan.launch.temporal.protocol import READ
from inspan.launch.temporal.roster import Roster
from inspan.launch.temporal.store import Store, StoreError, in_thread

_POLL = 0.25
_CLOSE_TIMEOUT = 5.0


class News:
    """What the latest listing says of one launch."""

    def __init__(self, folder: LaunchFolder, lost_after: float) -> None:
        self.folder = folder
        self.lost_after = lost_after
        self.pulsed_at = -math.inf
        """When a new pulse was last found to name it."""
        self.pleas: list[HostBlob] = []
        self.ended: HostBlob | None = None
        self.changed = asyncio.Event()
        """Set for a new plea or an ending."""
        self.pleading = asyncio.Event()
        self.copying = asyncio.Lock()
        self.pieces: list[HostBlob] = []

    @property
    def is_taken(self) -> bool:
        return self.folder.host.exists()

    def name_host(self, host: str) -> None:
        if not self.is_taken:
            self.folder.host.write_bytes(host.encode(errors="replace"))


class StorePoller:
    """What serves all launches runs in the loop's threads, where it waits behind no launch's transfers."""

    def __init__(self, store: Store, run_folder: Path, note_a_host: Callable[[], None]) -> None:
        self.store = store
        self._note_a_host = note_a_host
        self.granted_at = time.monotonic()
        self._run_folder = run_folder
        self._followed: dict[str, News] = {}
        self._settled: set[str] = set()
        self._used: set[str] = set()
        """Blobs that go at the next round, all in one request."""
        self._listing = asyncio.Lock()
        self._listed_at = -math.inf
        self._listing_took = 0.0
        """When many launches end at once, listing their endings must leave time to fetch them."""
        self._pulses: dict[str, Roster | None] = {}
        """By blob, as last read."""
        self._reading = asyncio.Lock()
        self._read_at = -math.inf
        self._stops: dict[str, Roster] = {}
        self._to_stop: set[str] = set()
        self._stopping = asyncio.Lock()
        self._removing = asyncio.Lock()
        self._rounds = asyncio.create_task(self._go_round())

    def follow(self, folder: LaunchFolder, lost_after: float) -> News:
        news = self._followed[folder.id] = News(folder, lost_after)
        return news

    def settle(self, news: News) -> None:
        """Let the launch's blobs go. Those of a launch that is never settled stay for the next controller."""
        del self._followed[news.folder.id]
        self._settled.add(news.folder.id)
        self._used.add(request_blob(news.folder.id))

    async def stop(self, news: News) -> None:
        """Callers at the same moment share a blob."""
        self._to_stop.add(news.folder.id)
        async with self._stopping:
            if news.folder.id in self._to_stop:
                roster = Roster.of(self._to_stop & self._followed.keys())
                self._stops[stop_blob(roster.id)] = roster
                await asyncio.to_thread(roster.write, self.store, stop_blob(roster.id))
                self._to_stop.difference_update(roster.launches)

    async def withdraw(self, news: News) -> bool:
        """Whether the launch never started, and now never can.

        A host says that it has a launch and then reads it; we delete it and then look. One of us must see the other.
        """
        if not news.is_taken:
            self._used.add(request_blob(news.folder.id))
            await self._remove_used()
            await self.refresh()
        return not news.is_taken

    async def grant(self, news: News) -> None:
        news.pleading.clear()
        await in_thread(self.store.remove, [blob.name for blob in news.pleas])
        self.granted_at = time.monotonic()

    async def refresh(self) -> None:
        """Learn of all that was sent before this call. Callers at the same moment share a listing."""
        asked = time.monotonic()
        async with self._listing:
            if self._listed_at < asked:
                began = time.monotonic()
                self._sort(await asyncio.to_thread(self.store.names, FROM_HOSTS))
                self._listed_at, self._listing_took = began, time.monotonic() - began

    async def read_pulses(self) -> None:
        """Learn of every pulse that was written before this call. Callers at the same moment share the reading."""
        asked = time.monotonic()
        async with self._reading:
            if self._read_at < asked:
                began = time.monotonic()
                await self.refresh()
                await asyncio.gather(*map(self._read_pulse, self._pulses))
                self._read_at = began

    async def _read_pulse(self, name: str) -> None:
        pulse = await asyncio.to_thread(Roster.read, self.store, name)
        if pulse != self._pulses.get(name):
            self._pulses[name] = pulse
            for launch in self._followed.keys() & pulse.launches:
                self._followed[launch].pulsed_at = time.monotonic()
                self._note_a_host()

    async def copy_streams(self, news: News) -> None:
        async with news.copying:
            for blob in sorted(news.pieces, key=lambda blob: blob.offset):
                path = news.folder.path / blob.kind
                size = path.stat().st_size if path.exists() else 0
                if blob.offset > size or blob.seal.size > PIECE_BYTES:
                    continue
                if size < blob.offset + blob.seal.size:
                    await in_thread(self._append, blob, path, size - blob.offset)
                self._used.add(blob.name)

    async def close(self) -> None:
        self._rounds.cancel()
        with suppress(StoreError, OSError, TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                await self.read_pulses()
                for name in map(stop_blob, await in_thread(self.store.names, STOPS)):
                    self._stops[name] = await in_thread(Roster.read, self.store, name)
                rosters = (self._pulses | self._stops).items()
                self._used.update(name for name, it in rosters if it and all(map(self._is_settled, it.launches)))
                await self._remove_used()
                # While a request is left, its launch may be running, and its host needs the other folders.
                await in_thread(self.store.remove_if_empty, TO_HOSTS, STOPS, FROM_HOSTS, "")

    async def _go_round(self) -> None:
        copiers: dict[News, asyncio.Task[None]] = {}

        async def copy(news: News) -> None:
            # What fails here is tried again, and is reported if it still fails at the launch's end.
            with suppress(StoreError, OSError):
                await self.copy_streams(news)
            del copiers[news]

        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(max(_POLL, self._listing_took))
                for name in [name for name, it in self._stops.items() if self._settled.issuperset(it.launches)]:
                    self._used.add(name)
                    del self._stops[name]
                with suppress(StoreError, OSError):
                    if self._followed or self._used:
                        await (self.read_pulses() if self._pulses_are_due else self.refresh())
                        await self._remove_used()
                for news in self._followed.values():
                    if news.pieces and news not in copiers:
                        copiers[news] = group.create_task(copy(news))

    @property
    def _pulses_are_due(self) -> bool:
        age = time.monotonic() - self._read_at
        return any(age > news.lost_after * READ for news in self._followed.values())

    def _is_settled(self, launch: str) -> bool:
        return launch in self._settled or bool(record.read_exit(LaunchFolder.of(self._run_folder, launch).path))

    def _sort(self, names: list[str]) -> None:
        by_launch: dict[str, list[HostBlob]] = defaultdict(list)
        blobs = list(filter(None, map(HostBlob.parse, names)))
        self._pulses = {blob.name: self._pulses.get(blob.name) for blob in blobs if blob.kind == "pulse"}
        for blob in blobs:
            if blob.kind != "pulse":
                by_launch[blob.launch].append(blob)
        for launch in by_launch.keys() - self._followed.keys():
            # Only late words of a settled launch go. Any other may be about to be adopted, or be a launch of a run
            # at the same path on another machine. And deleting its plea would renew its lease.
            if self._is_settled(launch):
                self._used.update(blob.name for blob in by_launch[launch])
        for launch, news in self._followed.items():
            blobs = by_launch.get(launch, [])
            for blob in blobs:
                if blob.kind == "taken":
                    news.name_host(blob.host)
                    self._note_a_host()
                    self._used.add(blob.name)
                elif blob.kind not in STREAMS and blob != news.ended and blob not in news.pleas:
                    news.changed.set()
            news.pieces = [blob for blob in blobs if blob.kind in STREAMS]
            news.pleas = [blob for blob in blobs if blob.kind == "plea"]
            (news.pleading.set if news.pleas else news.pleading.clear)()
            news.ended = next((blob for blob in blobs if blob.kind == "ended"), None)

    def _append(self, blob: HostBlob, path: Path, skip: int) -> None:
        piece = io.BytesIO()
        self.store.get(blob.name, blob.seal, piece)
        with path.open("ab") as stream:
            stream.write(piece.getbuffer()[skip:])

    async def _remove_used(self) -> None:
        async with self._removing:
            if used := list(self._used):
                await asyncio.to_thread(self.store.remove, used)
                self._used.difference_update(used)
