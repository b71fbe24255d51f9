"""Reads what hosts put in the store. One listing serves all of a run's launches, so a quiet launch costs nothing."""

from __future__ import annotations

import asyncio
import io
import math
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from inspan.core.model.folder import LaunchFolder
from inspan.launch import record
from inspan.launch.temporal.blob_names import FROM_HOSTS, PIECE_BYTES, STREAMS, TO_HOSTS, HostBlob, request_blob
from inspan.launch.temporal.store import Store, StoreError, in_thread

_POLL = 0.25
_CLOSE_TIMEOUT = 5.0


class News:
    """What the latest listing says of one launch."""

    def __init__(self, folder: LaunchFolder) -> None:
        self.folder = folder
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
    def __init__(self, store: Store, run_folder: Path) -> None:
        self.store = store
        self.granted_at = time.monotonic()
        self._run_folder = run_folder
        self._followed: dict[str, News] = {}
        self._settled: set[str] = set()
        self._used: set[str] = set()
        """Blobs that go at the next round, all in one request."""
        self._listing = asyncio.Lock()
        self._listed_at = -math.inf
        self._rounds = asyncio.create_task(self._go_round())

    def follow(self, folder: LaunchFolder) -> News:
        news = self._followed[folder.id] = News(folder)
        return news

    def settle(self, news: News) -> None:
        """Let the launch's blobs go. Those of a launch that is never settled stay for the next controller."""
        del self._followed[news.folder.id]
        self._settled.add(news.folder.id)
        self._used.add(request_blob(news.folder.id))

    async def withdraw(self, news: News) -> bool:
        """Whether the launch never started, and now never can.

        A host says that it has a launch and then reads it; we delete it and then look. One of us must see the other.
        """
        if not news.is_taken:
            await in_thread(self.store.remove, [request_blob(news.folder.id)])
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
                self._sort(await in_thread(self.store.names, FROM_HOSTS))
                self._listed_at = began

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
                await self.refresh()
                await self._remove_used()
                # While a request is left, its launch may be running, and its host needs the other folder.
                await in_thread(self.store.remove_if_empty, TO_HOSTS, FROM_HOSTS, "")

    async def _go_round(self) -> None:
        copiers: dict[News, asyncio.Task[None]] = {}

        async def copy(news: News) -> None:
            # What fails here is tried again, and is reported if it still fails at the launch's end.
            with suppress(StoreError, OSError):
                await self.copy_streams(news)
            del copiers[news]

        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(_POLL)
                with suppress(StoreError, OSError):
                    if self._followed or self._used:
                        await self.refresh()
                        await self._remove_used()
                for news in self._followed.values():
                    if news.pieces and news not in copiers:
                        copiers[news] = group.create_task(copy(news))

    def _sort(self, names: list[str]) -> None:
        by_launch: dict[str, list[HostBlob]] = defaultdict(list)
        for blob in filter(None, map(HostBlob.parse, names)):
            by_launch[blob.launch].append(blob)
        for launch in by_launch.keys() - self._followed.keys():
            # Only late words of a settled launch go. Any other may be about to be adopted, or be a launch of a run
            # at the same path on another machine. And deleting its plea would renew its lease.
            if launch in self._settled or record.read_exit(LaunchFolder.of(self._run_folder, launch).path):
                self._used.update(blob.name for blob in by_launch[launch])
        for launch, news in self._followed.items():
            blobs = by_launch.get(launch, ())
            for blob in blobs:
                if blob.kind == "taken":
                    news.name_host(blob.host)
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
        if used := list(self._used):
            await in_thread(self.store.remove, used)
            self._used.difference_update(used)
