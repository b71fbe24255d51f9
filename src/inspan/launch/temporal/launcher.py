"""Sends launches to the hosts of a Temporal queue."""

from __future__ import annotations

import hashlib
import json
import os
import time
from dataclasses import asdict
from pathlib import Path

from inspan.core.errors import BadCall
from inspan.core.folder import LaunchFolder
from inspan.core.launcher import Exit, Process
from inspan.launch import record
from inspan.launch.temporal import baggage
from inspan.launch.temporal.cluster import Cluster
from inspan.launch.temporal.connection import Connection
from inspan.launch.temporal.mailbox import Mailbox
from inspan.launch.temporal.protocol import Ticket, queue_name
from inspan.launch.temporal.remote import Remote
from inspan.launch.temporal.sideloop import aside
from inspan.launch.temporal.store import Store, StoreError, in_thread, store_url

DEFAULT_LOST_AFTER = 60.0
LOST_AFTER_RANGE = (2, 86_400)
_TICKET = "ticket.json"


class TemporalLauncher:
    """Serves one run. `workdir` is the run's own, by default the current directory: `inspan host --workdir` maps it."""

    local = False

    def __init__(
        self,
        address: str,
        blobs: str,
        queue: str | None = None,
        lost_after: float | None = None,
        *,
        workdir: Path | None = None,
    ) -> None:
        self._connection = Connection(address)
        self._blobs = store_url(blobs)
        self._queue = queue_name(queue)
        self._lost_after = DEFAULT_LOST_AFTER if lost_after is None else lost_after
        if not LOST_AFTER_RANGE[0] <= self._lost_after <= LOST_AFTER_RANGE[1]:
            raise BadCall(f"--lost-after must be from 2 seconds to 24 hours, not {self._lost_after:g} seconds")
        self._workdir = workdir or Path.cwd()
        self.place = f"{address}/{self._queue} with {self._blobs}"
        self._links: tuple[Cluster, Mailbox] | None = None
        self._remotes: dict[str, Remote] = {}
        self._stopped_early: set[str] = set()

    async def start(self, folder: LaunchFolder, process: Process) -> Exit:
        return await aside(self._follow(folder, process))

    async def adopt(self, folder: LaunchFolder) -> Exit:
        if ending := record.read_exit(folder.path):
            return Exit(**ending)
        folder.path.mkdir(parents=True, exist_ok=True)  # A power cut may have taken it.
        return await aside(self._follow(folder, None))

    async def stop(self, folder: LaunchFolder) -> None:
        await aside(self._stop(folder))

    async def close(self) -> None:
        await aside(self._close())

    async def _stop(self, folder: LaunchFolder) -> None:
        if remote := self._remotes.get(folder.id):
            remote.stopping.set()
        else:
            self._stopped_early.add(folder.id)

    async def _close(self) -> None:
        links, self._links = self._links, None
        for link in links or ():
            await link.close()

    async def _follow(self, folder: LaunchFolder, process: Process | None) -> Exit:
        cluster, mailbox = self._link(folder.path.parents[1])
        inbox = mailbox.follow(folder)
        lost_after = self._lost_after if process else self._agreed_lost_after(folder)
        remote = self._remotes[folder.id] = Remote(cluster, mailbox, inbox, lost_after)
        if folder.id in self._stopped_early:
            remote.stopping.set()
        try:
            ticket = await self._ticket(mailbox.store, remote, folder, process) if process else None
            exit = await remote.follow(ticket)
        except StoreError as error:
            exit = Exit("blocked", time.time(), detail=str(error))
        finally:
            del self._remotes[folder.id]
        # Recorded before its blobs go, and so that a launch that was lost stays lost.
        record.mark_started(folder.path)
        record.write_exit(folder.path, asdict(exit), durable=False)
        mailbox.settle(inbox)
        return exit

    async def _ticket(self, store: Store, remote: Remote, folder: LaunchFolder, process: Process) -> Ticket:
        seal = await store.persist(
            lambda: in_thread(baggage.send, store, folder, process, self._workdir), self._lost_after, remote.stopping
        )
        ticket = Ticket(folder.id, store.url, seal, self._lost_after)
        (folder.path / _TICKET).write_text(json.dumps(asdict(ticket)))
        return ticket

    def _agreed_lost_after(self, folder: LaunchFolder) -> float:
        """A resume may give another `--lost-after`, but the host's lease was cut to the one in its ticket."""
        try:
            return float(json.loads((folder.path / _TICKET).read_bytes())["lost_after"])
        except (FileNotFoundError, ValueError):
            return self._lost_after

    def _link(self, run_folder: Path) -> tuple[Cluster, Mailbox]:
        if self._links is None:
            run = hashlib.sha256(os.fsencode(run_folder)).hexdigest()[:16]
            cluster = Cluster(self._connection, self._queue, f"{self._queue}/{run}", self._lost_after)
            self._links = cluster, Mailbox(Store(f"{self._blobs}/{run}"), run_folder)
        return self._links
