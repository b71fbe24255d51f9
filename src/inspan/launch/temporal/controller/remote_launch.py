"""One launch on a host, as its controller follows it."""

from __future__ import annotations

import asyncio
import math
import shlex
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn, TypeVar

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import WorkflowExecutionDescription, WorkflowExecutionStatus

from inspan._git import GitError
from inspan.core.model.errors import StorageError
from inspan.core.seams.launcher import Exit
from inspan.launch.temporal import archives
from inspan.launch.temporal.blob_names import HostBlob
from inspan.launch.temporal.connection import Refused, Unreachable
from inspan.launch.temporal.controller import receiving
from inspan.launch.temporal.controller.cluster import RETRY, Cluster
from inspan.launch.temporal.controller.store_poller import News, StorePoller
from inspan.launch.temporal.ending import Ending
from inspan.launch.temporal.protocol import LEASE, LOOK, PLEA, QUIET, SILENCE, STORE_PATIENCE, Receipt, Seal, Ticket
from inspan.launch.temporal.store import BadBlob, StoreError, in_thread

T = TypeVar("T")

_FIRST_LOOK = 1.0
_SHORTEST_PAUSE = 0.05
_QUICK = 10.0
_RECEIPT_PATIENCE = 3.0
_QUEUED = PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
_SOUND = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.COMPLETED)


class RemoteLaunch:
    def __init__(self, cluster: Cluster, poller: StorePoller, news: News, *, has_pulse: bool) -> None:
        self.stopping = asyncio.Event()
        self._cluster = cluster
        self._poller = poller
        self._news = news
        self._id = news.folder.id
        self._lost_after = news.lost_after
        self._has_pulse = has_pulse
        self._receipt_is_near = asyncio.Event()
        self._submitted = False
        self._heartbeat: object = None
        self._heard = time.monotonic()
        """No lease of this launch was renewed after this, but by a pulse."""
        self._withdrawn: Exit | None = None

    async def follow(self, ticket: Ticket | None) -> Exit:
        """With no ticket, the launch is an earlier controller's."""
        self._submitted = ticket is None
        duties = (self._answer(ticket), self._watch(), self._obey_stop(), self._hear_pleas())
        watches = [asyncio.create_task(duty) for duty in duties]
        try:
            await asyncio.wait(watches, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for watch in watches:
                watch.cancel()
        first = next(watch for watch in watches if watch.done()).result()
        if isinstance(first, Receipt):
            exit = await self._take(first)
        else:
            exit = await self._bring_home(first) if isinstance(first, Seal) else first
            self._cluster.abandon(self._id, exit.detail or exit.end)
        # The host's clock may be wrong, but a launch cannot have ended in the future.
        return replace(exit, time=min(exit.time, time.time()))

    async def _answer(self, ticket: Ticket | None) -> Receipt | Exit:
        while ticket and not self._submitted:
            try:
                await self._cluster.submit(ticket)
                self._submitted = True
            except Unreachable as trouble:
                if (isinstance(trouble, Refused) or self._cluster.is_down) and (exit := await self._block(trouble)):
                    return exit
                await asyncio.sleep(RETRY)
        # An open request costs the server something, so a launch that is not quick goes without one.
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._lost_after * QUIET, _QUICK)):
                return await self._cluster.receipt(self._id)
        await self._receipt_is_near.wait()
        return await self._cluster.receipt(self._id)

    async def _obey_stop(self) -> Exit:
        await self.stopping.wait()
        while not (exit := await self._withdraw(Exit("unstarted", time.time()))):
            if self._withdrawn:  # A host came for it just then. If that found it gone, only the receipt says so.
                self._receipt_is_near.set()
            with suppress(Unreachable):
                await self._stop_through_the_store()
                await self._cluster.cancel(self._id)
                await asyncio.Future()  # The host's answer ends this wait.
            await asyncio.sleep(RETRY)
        return exit

    async def _stop_through_the_store(self) -> None:
        """Returns if the host may not have heard, so that the answer to a heartbeat must tell it."""
        if self._has_pulse:
            with suppress(StoreError):
                await self._poller.stop(self._news)
                await asyncio.sleep(self._lost_after * QUIET)
                while (left := self._pulse_holds_for) > 0:
                    await asyncio.sleep(left)

    @property
    def _pulse_holds_for(self) -> float:
        return self._news.pulsed_at + self._lost_after * QUIET - time.monotonic()

    # Watching the host

    async def _watch(self) -> Exit | Seal:
        pause = 0 if self._submitted else _FIRST_LOOK
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pause, self._lost_after * LOOK)):
                    await self._news.changed.wait()
            self._news.changed.clear()
            if seal := self._posted_ending:
                if not (self.stopping.is_set() or self._cluster.trouble):
                    self._receipt_is_near.set()
                    await asyncio.sleep(_RECEIPT_PATIENCE)  # So that its workflow ends by itself.
                return seal
            if (pause := self._pulse_holds_for) > 0:
                continue
            if await self._is_taken_before_its_turn():
                self._heard = time.monotonic()
            elif ending := await self._look():
                return ending
            until_verdict = self._verdict_at - time.monotonic()
            pause = _FIRST_LOOK if self._cluster.trouble else max(until_verdict, _SHORTEST_PAUSE)

    async def _is_taken_before_its_turn(self) -> bool:
        if self._news.is_taken or not self._submitted:
            return False
        turn = self._cluster.book_a_look()
        while (early := turn - time.monotonic()) > 0 and not (self._cluster.is_down or self._cluster.has_no_host):
            await asyncio.sleep(min(early, _FIRST_LOOK))
            if self._news.is_taken:
                return True
        return False

    async def _look(self) -> Exit | Seal | None:
        if not (self._submitted or self._news.is_taken):
            self._heard = time.monotonic()
            return None
        asked = time.monotonic()
        try:
            found = await self._cluster.describe(self._id)
        except Unreachable as trouble:
            return await self._in_outage(trouble)
        if found is None:  # It was never submitted, or the server has lost its records.
            await self._grant()
            if ending := await self._withdraw(Exit("unstarted", time.time())) or self._posted_ending:
                return ending
        elif self._is_queued(found):
            self._heard = time.monotonic()
            return await self._if_no_host()
        elif found.status is WorkflowExecutionStatus.CANCELED and self._withdrawn:
            # A workflow drops a receipt that comes together with its cancellation.
            with suppress(StoreError):
                await self._poller.refresh()
                return self._posted_ending or self._withdrawn
        elif self._shows_life(found):
            self._heard = time.monotonic()
        if found and found.status is not WorkflowExecutionStatus.RUNNING:
            self._receipt_is_near.set()
        if asked < self._verdict_at:
            return None
        try:
            await self._persist(self._poller.read_pulses)  # Silence means nothing while they cannot be read.
        except StoreError as error:
            _leave_running(error)
        if asked < self._verdict_at:
            return None
        return self._posted_ending or await self._withdraw(Exit("unstarted", time.time())) or self._lost()

    @property
    def _verdict_at(self) -> float:
        return max(self._heard, self._news.pulsed_at) + self._lost_after * SILENCE

    async def _in_outage(self, trouble: Unreachable) -> Exit | Seal | None:
        """Silence means nothing now. The store carries the lease and the ending."""
        self._heard = time.monotonic()
        if self._posted_ending or not self._cluster.is_down:
            return self._posted_ending
        if exit := await self._block(trouble):
            return exit
        renewed_at = max(self._poller.granted_at, self._news.pulsed_at)
        if time.monotonic() - renewed_at > self._lost_after * LEASE:  # No host is asking any more.
            _leave_running(trouble)
        return None

    async def _hear_pleas(self) -> NoReturn:
        """A host that alone cannot reach the server is cut off, and gets no answer."""
        while True:
            await self._news.pleading.wait()
            if await self._cluster.is_shaky():
                await self._grant()
            await asyncio.sleep(self._lost_after * PLEA / 8)

    async def _grant(self) -> None:
        if self._news.pleas and not self.stopping.is_set():
            self._heard = math.inf  # No verdict while a lease is being renewed.
            with suppress(StoreError):
                await self._poller.grant(self._news)
            self._heard = time.monotonic()

    @staticmethod
    def _is_queued(found: WorkflowExecutionDescription) -> bool:
        activities = found.raw_description.pending_activities
        return found.status is WorkflowExecutionStatus.RUNNING and any(it.state == _QUEUED for it in activities)

    def _shows_life(self, found: WorkflowExecutionDescription) -> bool:
        if found.status not in _SOUND:
            return False
        if not (activities := found.raw_description.pending_activities):
            return True  # The workflow's first or last step is still to be taken.
        last, self._heartbeat = self._heartbeat, activities[0].last_heartbeat_time.ToNanoseconds()
        return last != self._heartbeat

    @property
    def _posted_ending(self) -> Seal | None:
        return self._news.ended.seal if self._news.ended else None

    def _lost(self) -> Exit:
        host = self._news.folder.host.read_text() if self._news.is_taken else "that took it"
        return Exit("lost", time.time(), detail=f"the host {host} went silent")

    # Taking back a launch that no host has

    async def _if_no_host(self) -> Exit | None:
        cluster = self._cluster
        if not (roll_call := cluster.roll_call()).done():
            roll_call.add_done_callback(self._look_if_unanswered)
            return None
        if roll_call.result():
            return None
        detail = f"no host serves the queue {cluster.queue!r} at {cluster.address}"
        start = shlex.join(["inspan", "host", "--temporal", cluster.address, "--queue", cluster.queue])
        return await self._withdraw(Exit("blocked", time.time(), detail=detail, fix=f"({start} &)"))

    def _look_if_unanswered(self, roll_call: asyncio.Task[bool]) -> None:
        if not (roll_call.cancelled() or roll_call.result()):
            self._news.changed.set()

    async def _block(self, trouble: Unreachable) -> Exit | None:
        check = shlex.join(["temporal", "operator", "cluster", "health", "--address", self._cluster.address])
        return await self._withdraw(Exit("blocked", time.time(), detail=str(trouble), fix=check))

    async def _withdraw(self, exit: Exit) -> Exit | None:
        """`exit`, if no host has started the launch."""
        if self._news.is_taken:
            return None
        self._withdrawn = exit
        try:
            return exit if await self._persist(lambda: self._poller.withdraw(self._news)) else None
        except StoreError as error:
            _leave_running(error)

    # Collecting

    async def _take(self, receipt: Receipt) -> Exit:
        self._cluster.note_a_host()
        self._news.name_host(receipt.host)
        if receipt.archive:
            return await self._bring_home(receipt.archive)
        return self._withdrawn or Exit("blocked", time.time(), detail=f"on the host {receipt.host}: {receipt.trouble}")

    async def _bring_home(self, seal: Seal) -> Exit:
        try:
            exit = await self._persist(lambda: self._fetch(seal))
        except BadBlob as damage:
            return Exit("lost", time.time(), detail=f"its result did not arrive whole: {damage}")
        except (StoreError, GitError) as error:
            _leave_running(error)
        # While the server is down, a stop reaches a worker as the end of its lease.
        return replace(exit, end="stopped") if exit.end == "lost" and self.stopping.is_set() else exit

    async def _fetch(self, seal: Seal) -> Exit:
        folder, poller = self._news.folder, self._poller
        with archives.spool(folder.path) as archive:
            await in_thread(poller.store.get, HostBlob.ended(self._id, seal).name, seal, archive)
            ending = Ending.read(archive)
            if ending.lacks_pieces(folder):
                await poller.refresh()
                await poller.copy_streams(self._news)
            async with self._news.copying:
                await in_thread(ending.unpack, archive, folder)
        if not (ending.tree and folder.source.exists()):
            return ending.exit
        warnings = await in_thread(receiving.receive, folder, ending.tree, ending.heads)
        return replace(ending.exit, warnings=[*ending.exit.warnings, *warnings])

    async def _persist(self, work: Callable[[], Awaitable[T]]) -> T:
        patience = 0 if self._cluster.is_down else self._lost_after * STORE_PATIENCE
        return await self._poller.store.persist(work, patience, self.stopping)


def _leave_running(trouble: Exception) -> NoReturn:
    """Nothing is known of the launch, so no outcome would be true. This pauses the run, and a resume adopts it."""
    raise StorageError(f"{trouble}; the launches that hosts have taken are kept for the next resume")
