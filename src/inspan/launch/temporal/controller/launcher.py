"""Sends launches to the hosts of a Temporal queue."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from inspan._git import GitError
from inspan.core.model.errors import BadCall, StorageError
from inspan.core.model.folder import LaunchFolder
from inspan.core.seams.launcher import Exit, Process
from inspan.launch import record
from inspan.launch.temporal.connection import Connection
from inspan.launch.temporal.controller import receiving
from inspan.launch.temporal.controller.cluster import Cluster
from inspan.launch.temporal.controller.loop_thread import on_loop_thread
from inspan.launch.temporal.controller.remote_launch import RemoteLaunch
from inspan.launch.temporal.controller.sending import Sender
from inspan.launch.temporal.controller.store_poller import StorePoller
from inspan.launch.temporal.protocol import NewerVersion, Seal, Ticket, queue_name
from inspan.launch.temporal.request import send_request
from inspan.launch.temporal.store import Store, StoreError, in_thread, store_url

_DEFAULT_LOST_AFTER = 60.0
_LOST_AFTER_RANGE = (2, 86_400)


class TemporalLauncher:
    """The arguments are the flags of `inspan run`. Pass the run's `workdir` too, for `inspan host --workdir` to map."""

    local = False

    def __init__(
        self,
        address: str,
        blobs: str | os.PathLike[str],
        *,
        queue: str | None = None,
        lost_after: float | None = None,
        workdir: str | os.PathLike[str] | None = None,
        send: Sequence[str] = (),
    ) -> None:
        self._connection = Connection(address)
        self._blobs = store_url(os.fspath(blobs))
        self._queue = queue_name(queue)
        self._lost_after = _DEFAULT_LOST_AFTER if lost_after is None else lost_after
        if not _LOST_AFTER_RANGE[0] <= self._lost_after <= _LOST_AFTER_RANGE[1]:
            raise BadCall(f"--lost-after must be from 2 seconds to 24 hours, not {self._lost_after:g} seconds")
        self._workdir = Path(workdir or ".").absolute()
        self._sender = Sender(self._blobs, send)
        self.place = f"{address}/{self._queue} with {self._blobs}"
        self.shared_folders = [] if "://" in self._blobs else [Path(self._blobs)]
        """They hold other runs' prompts, code and secrets, so the sandbox hides them."""
        self._links: dict[Path, tuple[Cluster, StorePoller]] = {}
        """By run folder."""
        self._linking = asyncio.Lock()
        self._remotes: dict[LaunchFolder, RemoteLaunch] = {}
        self._stopped_early: set[LaunchFolder] = set()

    async def start(self, folder: LaunchFolder, process: Process) -> Exit:
        return await on_loop_thread(self._follow(folder, process, None))

    async def adopt(self, folder: LaunchFolder) -> Exit:
        if ending := record.read_exit(folder.path):
            return Exit(**ending)
        folder.path.mkdir(parents=True, exist_ok=True)  # A power cut may have taken it.
        try:
            return await on_loop_thread(self._follow(folder, None, Ticket.kept_in(folder)))
        except NewerVersion as error:
            raise StorageError(str(error)) from None  # This pauses the run, and leaves the launch as it is.

    async def stop(self, folder: LaunchFolder) -> None:
        await on_loop_thread(self._stop(folder))

    async def close(self) -> None:
        await on_loop_thread(self._close())

    async def _stop(self, folder: LaunchFolder) -> None:
        if remote := self._remotes.get(folder):
            remote.stopping.set()
        else:
            self._stopped_early.add(folder)

    async def _close(self) -> None:
        """Runs may share a launcher, so one that has launches in flight keeps its links."""
        async with self._linking:
            for run_folder in self._links.keys() - map(_run_folder, self._remotes):
                for link in self._links.pop(run_folder):
                    await link.close()

    async def _follow(self, folder: LaunchFolder, process: Process | None, earlier: Ticket | None) -> Exit:
        async with self._linking:
            cluster, poller = self._link(_run_folder(folder))
        # A resume may give another `--lost-after`, but the host's lease was cut to the one in its ticket.
        news = poller.follow(folder, earlier.lost_after if earlier else self._lost_after)
        has_pulse = earlier.has_pulse if earlier else bool(process)
        remote = self._remotes[folder] = RemoteLaunch(cluster, poller, news, has_pulse=has_pulse)
        if folder in self._stopped_early:
            remote.stopping.set()
        try:
            ticket = await self._send(poller.store, remote, folder, process) if process else None
            exit = await remote.follow(ticket)
        except (StoreError, GitError) as error:
            exit = Exit("blocked", time.time(), detail=str(error))
        finally:
            del self._remotes[folder]
        # Recorded before its blobs go, and so that a launch that was lost stays lost.
        record.mark_started(folder.path)
        record.write_exit(folder.path, asdict(exit), durable=False)
        poller.settle(news)
        return exit

    async def _send(self, store: Store, remote: RemoteLaunch, folder: LaunchFolder, process: Process) -> Ticket:
        def send() -> Seal:
            if not process.source:
                return send_request(store, folder, process, self._workdir)
            receiving.expect(folder, process.source)
            with self._sender.laid_out(process.source, folder) as carried:
                return send_request(store, folder, process, self._workdir, carried)

        seal = await store.persist(lambda: in_thread(send), self._lost_after, remote.stopping)
        ticket = Ticket(folder.id, store.url, seal, self._lost_after)
        folder.ticket.write_text(json.dumps(asdict(ticket)))
        return ticket

    def _link(self, run_folder: Path) -> tuple[Cluster, StorePoller]:
        if run_folder not in self._links:
            run = hashlib.sha256(os.fsencode(run_folder)).hexdigest()[:16]
            cluster = Cluster(self._connection, self._queue, f"{self._queue}/{run}", self._lost_after)
            poller = StorePoller(Store(f"{self._blobs}/{run}"), run_folder, cluster.note_a_host)
            self._links[run_folder] = cluster, poller
        return self._links[run_folder]


def _run_folder(folder: LaunchFolder) -> Path:
    return folder.path.parents[1]
