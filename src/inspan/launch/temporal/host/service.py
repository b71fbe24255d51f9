"""Offers this machine to a queue."""

from __future__ import annotations

import asyncio
import re
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from temporalio import activity
from temporalio.client import AsyncActivityCancelledError, AsyncActivityHandle, Client, WorkflowExecutionStatus
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from inspan.core.model.errors import BadCall, InspanError
from inspan.launch.local import LocalLauncher
from inspan.launch.temporal.connection import Connection, Refused, Unreachable
from inspan.launch.temporal.host.checkouts import Checkouts
from inspan.launch.temporal.host.crew import Crew
from inspan.launch.temporal.host.hosted_launch import LEASE_FILE, HostedLaunch
from inspan.launch.temporal.host.paths import Workdir
from inspan.launch.temporal.host.rooms import clear
from inspan.launch.temporal.protocol import (
    LAUNCH,
    LONGEST_LAUNCH,
    ROLL_CALL,
    NewerVersion,
    Receipt,
    Ticket,
    queue_name,
    roll_call_queue,
)
from inspan.launch.temporal.store import in_thread

_RETRY = 0.5
_STALE_ROOM = 86_400
_DELIVERY_TIMEOUT = timedelta(seconds=10)


class Host:
    def __init__(
        self,
        address: str,
        *,
        name: str,
        folder: Path,
        queue: str | None,
        slots: int,
        workdirs: Sequence[str],
        checkouts: Checkouts,
        tell: Callable[[str], None],
    ) -> None:
        if not re.fullmatch(r"[\w.:@-]{1,64}", name, re.ASCII):
            raise BadCall(f"a host's name is up to 64 letters, digits and any of . : @ - _, not {name!r}")
        self._connection = Connection(address, identity=name)
        self._name = name
        self._folder = folder
        self._queue = queue_name(queue)
        self._slots = slots
        self._workdirs = [Workdir.parse(text) for text in workdirs]
        if len({it.theirs for it in self._workdirs}) < len(self._workdirs):
            raise BadCall("two --workdir flags map the same path; write each as THEIRS=OURS, with its own THEIRS")
        self._checkouts = checkouts
        self._tell = tell
        self._launcher = LocalLauncher()
        self._hosted: set[HostedLaunch] = set()
        self._crews: dict[tuple[str, float], Crew] = {}
        self._draining = asyncio.Event()

    def stop(self) -> None:
        """The first call drains the host, and the next stops its workers."""
        if not self._draining.is_set():
            self._draining.set()
            self._tell(f"draining: {len(self._hosted)} still running; another signal stops them")
            return
        for hosted in self._hosted:
            hosted.evict("it was stopped along with the host")

    async def serve(self) -> None:
        """Returns once the host has drained."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._clear_stale_rooms()
        if (client := await self._connect()) is None:
            return
        self._client = client
        launches = Worker(
            client,
            task_queue=self._queue,
            activities=[self._launch],
            max_concurrent_activities=self._slots,
            graceful_shutdown_timeout=LONGEST_LAUNCH,
        )
        roll_call = Worker(client, task_queue=roll_call_queue(self._queue), activities=[_present])
        workers = [asyncio.create_task(worker.run()) for worker in (launches, roll_call)]
        self._tell(f"{self._name} takes launches from the queue {self._queue}, {self._slots} at once")
        draining = asyncio.create_task(self._draining.wait())
        try:
            await asyncio.wait([*workers, draining], return_when=asyncio.FIRST_COMPLETED)
            closing = [asyncio.create_task(worker.shutdown()) for worker in (launches, roll_call)]
            for worker in workers:
                if worker.done():
                    worker.result()
            await asyncio.gather(*closing)
        except RuntimeError as error:
            raise InspanError(f"{self._connection.failure(error)}; start the host again") from None
        finally:
            await self._launcher.close()

    async def _connect(self) -> Client | None:
        told = None
        while not self._draining.is_set():
            try:
                return await self._connection.open()
            except Refused as refusal:
                raise BadCall(f"{refusal}; check $TEMPORAL_NAMESPACE, $TEMPORAL_API_KEY and temporal.toml") from None
            except Unreachable as trouble:
                if told != (told := str(trouble)):
                    self._tell(f"{trouble}; still trying")
            await asyncio.sleep(_RETRY)
        return None

    @activity.defn(name=LAUNCH)
    async def _launch(self, written: dict[str, Any]) -> Receipt:
        try:
            ticket = Ticket.read(written)
            if not re.fullmatch(r"\w+", ticket.launch):
                raise BadCall(f"{ticket.launch!r:.80} is not a launch's id")
            room = Path(tempfile.mkdtemp(prefix="launch-", dir=self._folder))
            (room / LEASE_FILE).touch()
            hosted = HostedLaunch(ticket, room, self._name, self._launcher, self._workdirs, self._checkouts)
        except (OSError, BadCall, NewerVersion) as error:
            self._tell(f"refused a launch: {error}")
            return Receipt(self._name, trouble=str(error))
        handle = self._client.get_async_activity_handle(task_token=activity.info().task_token)
        self._hosted.add(hosted)
        try:
            with self._leased(ticket, hosted, partial(self._heartbeat, handle, hosted)):
                receipt = await hosted.run(lambda news: self._tell(f"{ticket.launch} {hosted.job}: {news}"))
            if not (hosted.is_recalled and receipt.archive):
                await self._deliver(handle, receipt, hosted)
            self._tell(f"{ticket.launch} {hosted.job}: {hosted.summary}")
        finally:
            self._hosted.remove(hosted)
            await in_thread(clear, room)
            with suppress(OSError):
                await in_thread(self._checkouts.cache.trim)
        return activity.raise_complete_async()

    @contextmanager
    def _leased(self, ticket: Ticket, hosted: HostedLaunch, heartbeat: Callable[[], Awaitable[bool]]) -> Iterator[None]:
        renewer, run = hosted.renewer, (ticket.store, ticket.lost_after)
        upkeep = [asyncio.create_task(duty) for duty in (renewer.beat(heartbeat), renewer.plead(hosted.store))]
        if ticket.has_pulse:
            if run not in self._crews:
                self._crews[run] = Crew(hosted.store, ticket.lost_after, self._name)
            self._crews[run].heartbeats[hosted] = heartbeat
        try:
            yield
        finally:
            for task in upkeep:
                task.cancel()
            if ticket.has_pulse:
                del self._crews[run].heartbeats[hosted]
                if not self._crews[run].heartbeats:
                    self._crews.pop(run).disband()

    async def _heartbeat(self, handle: AsyncActivityHandle, hosted: HostedLaunch) -> bool:
        """Not the SDK's `activity.heartbeat`, which never says whether the server has heard."""
        try:
            await handle.heartbeat(rpc_timeout=timedelta(seconds=hosted.renewer.lease.seconds / 2))
        except AsyncActivityCancelledError:
            hosted.stopping.set()
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                await self._evict_if_given_up(hosted)
            return False
        return True

    async def _deliver(self, handle: AsyncActivityHandle, receipt: Receipt, hosted: HostedLaunch) -> None:
        """Not by returning it: the SDK drops an answer after some seconds of an outage."""
        while True:
            try:
                await handle.complete(receipt, rpc_timeout=_DELIVERY_TIMEOUT)
                return
            except RPCError as error:
                if error.status is RPCStatusCode.NOT_FOUND:
                    hosted.summary += " (the cluster no longer waits for it)"
                    return
            if hosted.evicted.is_set():
                return
            await asyncio.sleep(_RETRY)

    async def _evict_if_given_up(self, hosted: HostedLaunch) -> None:
        """A server that has lost its records refuses a heartbeat in the same way, and then the launch goes on."""
        with suppress(RPCError):
            found = await self._client.get_workflow_handle(hosted.id).describe(rpc_timeout=_DELIVERY_TIMEOUT)
            if found.status is WorkflowExecutionStatus.TERMINATED:
                hosted.evict("its workflow was terminated")

    def _clear_stale_rooms(self) -> None:
        """Those of a host that was killed. No lease lasts this long, so their workers are gone."""
        for room in self._folder.iterdir():
            with suppress(OSError):
                if time.time() - (room / LEASE_FILE).stat().st_mtime > _STALE_ROOM:
                    clear(room)


@activity.defn(name=ROLL_CALL)
async def _present() -> None:
    pass
