"""One launch on a host: fetch it, run it under a keeper, send back what it leaves."""

from __future__ import annotations

import asyncio
import io
import os
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from inspan._git import GitError
from inspan.core.calls.shell import Completed, argv_of, output_of
from inspan.core.model.errors import SetupFailed
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.text import as_footnotes
from inspan.core.seams.launcher import Exit, Process
from inspan.core.store.files import walk
from inspan.core.store.outputs import MAX_FILES
from inspan.launch.local import LocalLauncher
from inspan.launch.temporal import archives, packs
from inspan.launch.temporal.blob_names import PIECE_BYTES, STREAMS, HostBlob, request_blob
from inspan.launch.temporal.ending import Ending
from inspan.launch.temporal.host.checkouts import Berth, Checkouts
from inspan.launch.temporal.host.lease import LeaseRenewer
from inspan.launch.temporal.host.paths import NoWorkdir, Workdir, localise, policy_here
from inspan.launch.temporal.host.rooms import open_up
from inspan.launch.temporal.protocol import STORE_PATIENCE, Receipt, Seal, Ticket
from inspan.launch.temporal.request import Carried, Request
from inspan.launch.temporal.store import BadBlob, Store, StoreError, in_thread, seal_of

T = TypeVar("T")

LEASE_FILE = "lease"
_POLL = 0.25
_store_at = lru_cache(Store)
"""Shared by a run's launches, so that each knows whether the store has worked."""


class _Unfinished(Exception):
    """A set-up was stopped, or could not run. The launch ends as that did."""

    def __init__(self, exit: Exit) -> None:
        self.exit = exit


class HostedLaunch:
    """`room` is a folder of its own on this host, for the launch's folder, its lease and its archives."""

    def __init__(
        self,
        ticket: Ticket,
        room: Path,
        host: str,
        launcher: LocalLauncher,
        workdirs: Sequence[Workdir],
        checkouts: Checkouts,
    ) -> None:
        self.id = ticket.launch
        self.store = _store_at(ticket.store)
        self.renewer = LeaseRenewer(ticket, room / LEASE_FILE)
        self.stopping = asyncio.Event()
        self.evicted = asyncio.Event()
        """It ends at once, which is a fault and no stop that the controller asked for."""
        self._why_evicted = ""
        self.is_recalled = False
        """It was stopped through the store. Whoever did that closes its workflow, and needs no receipt."""
        self.job = ticket.launch
        self.summary = ""
        self._ticket = ticket
        self._room = room
        self._folder = LaunchFolder(room / ticket.launch)
        self._host = host
        self._launcher = launcher
        self._workdirs = workdirs
        self._checkouts = checkouts
        self._tree: str | None = None
        self._heads: dict[str, str] | None = None
        self._sent = dict.fromkeys(STREAMS, 0)
        self._their_folder = ""

    def recall(self) -> None:
        self.is_recalled = True
        self.stopping.set()

    def evict(self, why: str) -> None:
        self._why_evicted = why
        self.evicted.set()
        self.stopping.set()

    async def run(self, tell: Callable[[str], None]) -> Receipt:
        try:
            request = await self._persist(self._arrive, self.stopping)
            if request.checkout:
                exit = await self._work_in_checkout(request, Carried.read(request.checkout), tell)
            else:
                process = await in_thread(localise, self._folder, request, self._workdirs)
                tell("started")
                exit = await self._work(self._folder, process)
            self.summary = exit.detail or (exit.end if exit.code is None else f"exit code {exit.code}")
            with archives.spool(self._room) as archive:
                seal = await in_thread(self._pack, archive, exit)
                name = HostBlob.ended(self._ticket.launch, seal).name
                await self._persist(lambda: self.store.put(name, archive), self.evicted)
            return Receipt(self._host, seal)
        except (StoreError, NoWorkdir, GitError, OSError) as error:
            self.summary = str(error)
            return Receipt(self._host, trouble=self.summary)

    def _arrive(self) -> Request:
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
        self.job, self._their_folder = request.env.get("INSPAN_JOB", "a command"), request.folder
        return request

    async def _work_in_checkout(self, request: Request, carried: Carried, tell: Callable[[str], None]) -> Exit:
        cargo = (self._folder.path / packs.FOLDER).rename(self._room / packs.FOLDER)
        async with self._checkouts.berth(carried, cargo / packs.COPIES) as berth:
            stock = partial(self._checkouts.cache.stock, carried, cargo / packs.PACK)
            try:
                fetched = await self._persist(stock, self.stopping)
            except BadBlob as error:  # The retry comes with new packs.
                return Exit("lost", time.time(), detail=f"on the host {self._host}: {error}")
            tell(f"started, with {fetched} bytes of git objects")
            here = Workdir(carried.source.path, berth.source.path)
            try:
                variables = await berth.checkout.prepare(partial(self._set_up, carried, berth))
            except SetupFailed as failure:
                exit = Exit("unprepared", time.time(), detail=f"on the host {self._host}, {failure}")
            except _Unfinished as unfinished:
                exit = unfinished.exit
            else:
                process = await in_thread(localise, self._folder, request, self._workdirs, here)
                env = {**variables, **process.env} if carried.is_command else process.env
                exit = await self._work(self._folder, replace(process, env=env, policy=berth.widen(process.policy)))
                if not (carried.is_command and exit.end == "lost"):  # That is run again, on the same files.
                    exit = await self._take_files(berth, exit)
        kept = (
            f"{it} is not sent to hosts; if they may have it, add --send {shlex.quote(it)}" for it in carried.withheld
        )
        return replace(exit, warnings=[*exit.warnings, *kept])

    async def _set_up(self, carried: Carried, berth: Berth, command: str, env: Mapping[str, str]) -> Completed:
        source, folder = berth.source, LaunchFolder(self._room / os.urandom(8).hex())
        folder.path.mkdir()
        folder.prompt.touch()
        sent, env = carried.setup_policy, {**env, "INSPAN_LAUNCH": folder.id}
        policy = berth.widen(policy_here(sent, {carried.source.path: source.path}) if sent else None)
        exit = await self._work(folder, Process(argv_of(command), env, source.path, source.setup_timeout, None, policy))
        if exit.end not in ("exited", "timeout"):
            raise _Unfinished(exit)
        return Completed(exit.code, output_of(folder) + as_footnotes(exit.warnings), command, source.setup_timeout)

    async def _take_files(self, berth: Berth, exit: Exit) -> Exit:
        """However it ended, since a later launch may go on from them."""
        try:
            warnings = await berth.checkout.left_behind()
            self._tree, self._heads = await berth.send_back(self._folder.path / packs.CHANGES)
        except (GitError, OSError) as error:
            return Exit("lost", exit.time, detail=f"on the host {self._host}, its files cannot be sent back: {error}")
        return replace(exit, warnings=[*exit.warnings, *warnings])

    async def _work(self, folder: LaunchFolder, process: Process) -> Exit:
        if self.stopping.is_set() or self.renewer.has_run_out:
            return Exit("unstarted", time.time())
        running = asyncio.create_task(self._launcher.start(folder, process, self.renewer.lease))
        stopper = asyncio.create_task(self._obey_stop(folder))
        try:
            while not (await asyncio.wait([running], timeout=_POLL))[0]:
                with suppress(StoreError, OSError):  # What is not sent now goes with the ending.
                    await self._send_pieces(running)
        finally:
            stopper.cancel()
        exit = running.result()
        if self.evicted.is_set() and exit.end == "stopped":
            exit = Exit("lost", exit.time, detail=self._why_evicted)
        return replace(exit, detail=f"on the host {self._host}: {exit.detail}") if exit.detail else exit

    async def _obey_stop(self, folder: LaunchFolder) -> None:
        await self.stopping.wait()
        await self._launcher.stop(folder)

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

        ending = Ending(exit, self._sent, self._tree, self._heads)
        label = {name: it for name, it in asdict(ending).items() if it is not None}
        archives.pack(archive, label, folder, self._results(), offsets=self._sent, relink=relink)
        return seal_of(archive)

    def _results(self) -> Iterator[str]:
        folder, outputs = self._folder.path, self._folder.outputs
        yield from (
            name
            for name in (*STREAMS, *[packs.CHANGES] * bool(self._tree), outputs.name)
            if os.path.lexists(folder / name)
        )
        if outputs.is_dir() and not outputs.is_symlink():
            open_up(outputs)
            # One more than the controller takes is enough for it to refuse them.
            for name, entry in islice(walk(outputs), MAX_FILES + 1):
                open_up(Path(entry))
                yield f"{outputs.name}/{name}"

    def _persist(self, work: Callable[[], T], give_up: asyncio.Event) -> Awaitable[T]:
        return self.store.persist(lambda: in_thread(work), self._ticket.lost_after * STORE_PATIENCE, give_up)
