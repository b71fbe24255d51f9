"""One launch on a host: fetch it, run it under a keeper, send back what it leaves."""

from __future__ import annotations

import asyncio
import io
import os
import shutil
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Exit, Process
from inspan.core.store.files import walk
from inspan.core.store.outputs import MAX_FILES
from inspan.launch.local import LocalLauncher
from inspan.launch.temporal import archives
from inspan.launch.temporal.blob_names import PIECE_BYTES, STREAMS, HostBlob, request_blob
from inspan.launch.temporal.ending import Ending
from inspan.launch.temporal.host.lease import LeaseRenewer
from inspan.launch.temporal.host.paths import NoWorkdir, Workdir, localise
from inspan.launch.temporal.protocol import STORE_PATIENCE, Receipt, Seal, Ticket
from inspan.launch.temporal.request import Request
from inspan.launch.temporal.store import BadBlob, Store, StoreError, in_thread, seal_of

T = TypeVar("T")

LEASE_FILE = "lease"
_POLL = 0.25
_store_at = lru_cache(Store)
"""Shared by a run's launches, so that each knows whether the store has worked."""


class HostedLaunch:
    """`room` is a folder of its own on this host, for the launch's folder, its lease and its archives."""

    def __init__(
        self, ticket: Ticket, room: Path, host: str, launcher: LocalLauncher, workdirs: Sequence[Workdir]
    ) -> None:
        self.store = _store_at(ticket.store)
        self.renewer = LeaseRenewer(ticket, room / LEASE_FILE)
        self.stopping = asyncio.Event()
        self.evicted = asyncio.Event()
        """The host is going down at once, which is a fault and no stop that the controller asked for."""
        self.job = ticket.launch
        self.summary = ""
        self._ticket = ticket
        self._room = room
        self._folder = LaunchFolder(room / ticket.launch)
        self._host = host
        self._launcher = launcher
        self._workdirs = workdirs
        self._sent = dict.fromkeys(STREAMS, 0)
        self._their_folder = ""

    async def run(self, on_start: Callable[[], None]) -> Receipt:
        try:
            process = await self._persist(self._arrive, self.stopping)
            on_start()
            exit = await self._work(process)
            self.summary = exit.detail or (exit.end if exit.code is None else f"exit code {exit.code}")
            with archives.spool(self._room) as archive:
                seal = await in_thread(self._pack, archive, exit)
                name = HostBlob.ended(self._ticket.launch, seal).name
                await self._persist(lambda: self.store.put(name, archive), self.evicted)
            return Receipt(self._host, seal)
        except (StoreError, NoWorkdir, OSError) as error:
            self.summary = str(error)
            return Receipt(self._host, trouble=self.summary)

    def _arrive(self) -> Process:
        launch, taken = self._ticket.launch, HostBlob.taken(self._ticket.launch, self._host).name
        with archives.spool(self._room) as archive:
            try:
                self.store.put(taken)
                self.store.get(request_blob(launch), self._ticket.archive, archive)
            except BadBlob as error:
                self.store.remove([taken])
                raise BadBlob(f"{error}; --blobs must be the same store for the controller and every host") from None
            request = Request(**archives.label_of(archive))
            self._folder.path.mkdir()
            archives.unpack(archive, self._folder.path)
        self.job, self._their_folder = request.env.get("INSPAN_JOB", launch), request.folder
        return localise(self._folder, request, self._workdirs)

    async def _work(self, process: Process) -> Exit:
        if self.stopping.is_set() or self.renewer.has_run_out:
            return Exit("unstarted", time.time())
        running = asyncio.create_task(self._launcher.start(self._folder, process, self.renewer.lease))
        stopper = asyncio.create_task(self._obey_stop())
        try:
            while not (await asyncio.wait([running], timeout=_POLL))[0]:
                with suppress(StoreError, OSError):  # What is not sent now goes with the ending.
                    await self._send_pieces(running)
        finally:
            stopper.cancel()
        exit = running.result()
        if self.evicted.is_set() and exit.end == "stopped":
            exit = Exit("lost", exit.time, detail="it was stopped along with the host")
        return replace(exit, detail=f"on the host {self._host}: {exit.detail}") if exit.detail else exit

    async def _obey_stop(self) -> None:
        await self.stopping.wait()
        await self._launcher.stop(self._folder)

    async def _send_pieces(self, running: asyncio.Task[Exit]) -> None:
        for stream in STREAMS:
            path = self._folder.path / stream
            size = path.stat().st_size
            while self._sent[stream] < size and not running.done():
                await in_thread(self._send_piece, path)

    def _send_piece(self, path: Path) -> None:
        with path.open("rb") as stream:
            offset = stream.seek(self._sent[path.name])
            piece = io.BytesIO(stream.read(PIECE_BYTES))
        seal = seal_of(piece)
        self.store.put(HostBlob.piece(self._ticket.launch, path.name, offset, seal).name, piece)
        self._sent[path.name] += seal.size

    def _pack(self, archive: IO[bytes], exit: Exit) -> Seal:
        folder = self._folder.path

        def relink(target: str) -> str:
            inside = Path(target).is_relative_to(folder)
            return str(self._their_folder / Path(target).relative_to(folder)) if inside else target

        label = asdict(Ending(exit, self._sent))
        archives.pack(archive, label, folder, self._results(), offsets=self._sent, relink=relink)
        return seal_of(archive)

    def _results(self) -> Iterator[str]:
        folder, outputs = self._folder.path, self._folder.outputs
        yield from (name for name in (*STREAMS, outputs.name) if os.path.lexists(folder / name))
        if outputs.is_dir() and not outputs.is_symlink():
            _open_up(outputs)
            # One more than the controller takes is enough for it to refuse them.
            for name, entry in islice(walk(outputs), MAX_FILES + 1):
                _open_up(Path(entry))
                yield f"{outputs.name}/{name}"

    def _persist(self, work: Callable[[], T], give_up: asyncio.Event) -> Awaitable[T]:
        return self.store.persist(lambda: in_thread(work), self._ticket.lost_after * STORE_PATIENCE, give_up)


def clear(room: Path) -> None:
    """Remove a launch's room, even where a worker has left folders that cannot be written."""
    shutil.rmtree(room, ignore_errors=True)
    with suppress(OSError):
        for _, entry in walk(room):
            _open_up(Path(entry))
        shutil.rmtree(room)


def _open_up(path: Path) -> None:
    needed = 0o700 if path.is_dir() else 0o400
    if not path.is_symlink() and (mode := path.stat().st_mode) & needed != needed:
        path.chmod(mode | needed)
