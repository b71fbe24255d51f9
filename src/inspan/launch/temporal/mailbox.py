"""What hosts send to a controller. One listing serves all of a run's launches, so a quiet launch costs nothing."""

from __future__ import annotations

import asyncio
import io
import math
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from inspan.core.folder import LaunchFolder
from inspan.launch.temporal.notes import FROM_HOSTS, STREAMS, TO_HOSTS, Note, parcel_of
from inspan.launch.temporal.store import Store, StoreError, in_thread

PIECE_BYTES = 4 * 2**20
_POLL = 0.25
_CLOSE_TIMEOUT = 5.0


class Inbox:
    """The news of one launch."""

    def __init__(self, folder: LaunchFolder) -> None:
        self.folder = folder
        self.pleas: list[Note] = []
        self.ended: Note | None = None
        self.changed = asyncio.Event()
        """Set for a new plea or an ending."""
        self.pleading = asyncio.Event()
        self.copying = asyncio.Lock()
        self.pieces: list[Note] = []

    @property
    def is_taken(self) -> bool:
        return self.folder.host.exists()

    def name_host(self, host: str) -> None:
        if not self.is_taken:
            self.folder.host.write_bytes(host.encode(errors="replace"))


class Mailbox:
    def __init__(self, store: Store, run_folder: Path) -> None:
        self.store = store
        self.granted_at = time.monotonic()
        self._run_folder = run_folder
        self._inboxes: dict[str, Inbox] = {}
        self._settled: set[str] = set()
        self._used: set[str] = set()
        """Blobs that go at the next round, all in one request."""
        self._listing = asyncio.Lock()
        self._listed_at = -math.inf
        self._rounds = asyncio.create_task(self._go_round())

    def follow(self, folder: LaunchFolder) -> Inbox:
        inbox = self._inboxes[folder.id] = Inbox(folder)
        return inbox

    def settle(self, inbox: Inbox) -> None:
        """Let the launch's blobs go. Those of a launch that is never settled stay for the next controller."""
        del self._inboxes[inbox.folder.id]
        self._settled.add(inbox.folder.id)
        self._used.add(parcel_of(inbox.folder.id))

    async def withdraw(self, inbox: Inbox) -> bool:
        """Whether the launch never started, and now never can.

        A host says that it has a launch and then reads it; we delete it and then look. One of us must see the other.
        """
        if not inbox.is_taken:
            await in_thread(self.store.remove, [parcel_of(inbox.folder.id)])
            await self.refresh()
        return not inbox.is_taken

    async def grant(self, inbox: Inbox) -> None:
        inbox.pleading.clear()
        await in_thread(self.store.remove, [note.name for note in inbox.pleas])
        self.granted_at = time.monotonic()

    async def refresh(self) -> None:
        """Learn of all that was sent before this call. Callers at the same moment share a listing."""
        asked = time.monotonic()
        async with self._listing:
            if self._listed_at < asked:
                began = time.monotonic()
                self._sort(await in_thread(self.store.names, FROM_HOSTS))
                self._listed_at = began

    async def copy_streams(self, inbox: Inbox) -> None:
        async with inbox.copying:
            for note in sorted(inbox.pieces, key=lambda note: note.offset):
                path = inbox.folder.path / note.kind
                size = path.stat().st_size if path.exists() else 0
                if note.offset > size or note.seal.size > PIECE_BYTES:
                    continue
                if size < note.offset + note.seal.size:
                    await in_thread(self._append, note, path, size - note.offset)
                self._used.add(note.name)

    async def close(self) -> None:
        self._rounds.cancel()
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT):
                await self.refresh()
                await self._remove_used()
                await in_thread(self.store.remove_if_empty, TO_HOSTS, FROM_HOSTS, "")

    async def _go_round(self) -> None:
        copiers: dict[Inbox, asyncio.Task[None]] = {}

        async def copy(inbox: Inbox) -> None:
            # What fails here is tried again, and is reported if it still fails at the launch's end.
            with suppress(StoreError, OSError):
                await self.copy_streams(inbox)
            del copiers[inbox]

        async with asyncio.TaskGroup() as group:
            while True:
                await asyncio.sleep(_POLL)
                with suppress(StoreError, OSError):
                    if self._inboxes or self._used:
                        await self.refresh()
                        await self._remove_used()
                for inbox in self._inboxes.values():
                    if inbox.pieces and inbox not in copiers:
                        copiers[inbox] = group.create_task(copy(inbox))

    def _sort(self, names: list[str]) -> None:
        by_launch: dict[str, list[Note]] = defaultdict(list)
        for note in filter(None, map(Note.parse, names)):
            by_launch[note.launch].append(note)
        for launch in by_launch.keys() - self._inboxes.keys():
            # Late words of a settled launch. A run at the same path on another machine shares this mailbox.
            if launch in self._settled or LaunchFolder.of(self._run_folder, launch).path.exists():
                self._used.update(note.name for note in by_launch[launch])
        for launch, inbox in self._inboxes.items():
            notes = by_launch.get(launch, ())
            for note in notes:
                if note.kind == "taken":
                    inbox.name_host(note.host)
                    self._used.add(note.name)
                elif note.kind not in STREAMS and note != inbox.ended and note not in inbox.pleas:
                    inbox.changed.set()
            inbox.pieces = [note for note in notes if note.kind in STREAMS]
            inbox.pleas = [note for note in notes if note.kind == "plea"]
            (inbox.pleading.set if inbox.pleas else inbox.pleading.clear)()
            inbox.ended = next((note for note in notes if note.kind == "ended"), None)

    def _append(self, note: Note, path: Path, skip: int) -> None:
        piece = io.BytesIO()
        self.store.get(note.name, note.seal, piece)
        with path.open("ab") as stream:
            stream.write(piece.getbuffer()[skip:])

    async def _remove_used(self) -> None:
        if used := list(self._used):
            await in_thread(self.store.remove, used)
            self._used.difference_update(used)
