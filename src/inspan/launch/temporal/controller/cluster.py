"""A controller's view of Temporal: whether it is up, and whether the queue has a host."""

from __future__ import annotations

import asyncio
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import TypeVar

from temporalio.client import Client, WorkflowExecutionDescription, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import ActivityError, ApplicationError, WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode
from temporalio.worker import Worker

from inspan.launch.temporal.connection import Connection, Unreachable
from inspan.launch.temporal.protocol import LEASE, LONGEST_LAUNCH, LaunchWorkflow, Receipt, RollCallWorkflow, Ticket

T = TypeVar("T")

RETRY = 0.5
_FIRST_PATIENCE = 10.0
"""Seconds to wait for a cluster or a host that has never been seen: most likely the call is wrong."""
_TASK_TIMEOUT = timedelta(seconds=10)
"""How long a workflow's step stays with a controller that was killed in the middle of it."""
_CALLS_AT_ONCE = 10
"""A thousand calls at once would all time out on a small server, and come again."""
_QUEUE_LOOKS_A_SECOND = 5
_CHORE_TIMEOUT = 5.0
"""Closing waits for chores for as long as one ends in this time."""
_CLOSE_TIMEOUT = 2.0


class Cluster:
    """The controller runs the launches' workflows itself, on `own_queue`, so that a dead host holds none of them up."""

    def __init__(self, connection: Connection, queue: str, own_queue: str, lost_after: float) -> None:
        self.address = connection.address
        self.queue = queue
        self.trouble: Unreachable | None = None
        """Of the latest call."""
        self._host_seen_at = -math.inf
        self._failed_at = -math.inf
        self._connection = connection
        self._own_queue = own_queue
        self._lost_after = lost_after
        self._down_since = 0.0
        self._connecting: asyncio.Task[Client] | None = None
        self._worker: asyncio.Task[None] | None = None
        self._roll_call: asyncio.Task[bool] | None = None
        self._ask_again_at = 0.0
        self._last_look = -math.inf
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._probe: asyncio.Task[None] | None = None
        self._recovery: asyncio.Task[None] | None = None
        self._chores: set[asyncio.Task[None]] = set()

    @property
    def is_down(self) -> bool:
        """Whether it has failed for too long to be restarting."""
        return bool(self.trouble) and time.monotonic() - self._down_since > self._patience(self._worker is not None)

    @property
    def has_no_host(self) -> bool:
        """By the latest roll call."""
        return bool((call := self._roll_call) and call.done() and not call.cancelled() and not call.result())

    def note_a_host(self) -> None:
        """One has shown life. A roll call can go unanswered all the same, if a dead host's last poll takes it."""
        self._host_seen_at = time.monotonic()

    def book_a_look(self) -> float:
        """When a queued launch may next be described. However long the queue, the server must have time to empty it."""
        self._last_look = max(self._last_look + 1 / _QUEUE_LOOKS_A_SECOND, time.monotonic())
        return self._last_look

    async def is_shaky(self) -> bool:
        """Whether it has failed us lately. A host may find it again later than we do."""
        if not self._failed_lately:
            if self._probe is None or self._probe.done():
                self._probe = asyncio.create_task(self._try_it())
            await asyncio.wait([self._probe])
        return self._failed_lately

    async def submit(self, ticket: Ticket) -> None:
        with suppress(WorkflowAlreadyStartedError):
            await self._call(
                lambda client: client.start_workflow(
                    LaunchWorkflow.run,
                    args=[self.queue, asdict(ticket)],
                    id=ticket.launch,
                    task_queue=self._own_queue,
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                    execution_timeout=LONGEST_LAUNCH,
                    task_timeout=_TASK_TIMEOUT,
                    request_eager_start=True,
                )
            )

    async def receipt(self, launch: str) -> Receipt:
        """Waits through outages, and for ever if the workflow was ended from outside: a worker may still be running."""
        while True:
            try:
                handle = (await self._client()).get_workflow_handle(launch, result_type=Receipt)
                receipt: Receipt = await handle.result()
                return receipt
            except WorkflowFailureError as failure:
                # Such as from another program's worker, on a queue of the same name.
                if isinstance(error := failure.cause, ActivityError) and isinstance(error.cause, ApplicationError):
                    return Receipt(error.identity, trouble=f"it cannot run the launch: {error.cause!s:.300}")
            except (Unreachable, RPCError):
                pass
            await asyncio.sleep(RETRY)

    async def describe(self, launch: str) -> WorkflowExecutionDescription | None:
        return await self._call(lambda client: _if_found(client.get_workflow_handle(launch).describe()))

    async def cancel(self, launch: str) -> None:
        await self._call(lambda client: _if_found(client.get_workflow_handle(launch).cancel()))

    def abandon(self, launch: str, reason: str) -> None:
        """Close the launch's workflow as soon as the server allows, so that its host's answer is refused."""

        async def terminate() -> None:
            while True:
                with suppress(Unreachable):
                    await self._call(lambda it: _if_found(it.get_workflow_handle(launch).terminate(reason=reason)))
                    return
                await asyncio.sleep(RETRY)

        chore = asyncio.create_task(terminate())
        self._chores.add(chore)
        chore.add_done_callback(self._chores.discard)

    def roll_call(self) -> asyncio.Task[bool]:
        """Gives False if the queue has no host. All waiting launches share one, and its answer for a while."""
        if self._roll_call is None or (self._roll_call.done() and time.monotonic() > self._ask_again_at):
            self._roll_call = asyncio.create_task(self._call_the_roll())
        return self._roll_call

    async def close(self) -> None:
        while self._chores and not self.trouble:
            if not (await asyncio.wait(self._chores, timeout=_CHORE_TIMEOUT))[0]:
                break
        started = (*self._chores, self._probe, self._recovery, self._roll_call, self._connecting, self._worker)
        if tasks := [task for task in started if task]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=_CLOSE_TIMEOUT)

    async def _call_the_roll(self) -> bool:
        seconds, began = self._patience(self._host_seen_at > -math.inf), time.monotonic()
        answered = True
        with suppress(Unreachable, RPCError, WorkflowFailureError):
            answered = await (await self._client()).execute_workflow(
                RollCallWorkflow.run,
                args=[self.queue, seconds],
                id=f"roll-call-{os.urandom(8).hex()}",
                task_queue=self._own_queue,
                execution_timeout=timedelta(seconds=2 * seconds) + _TASK_TIMEOUT,
                task_timeout=_TASK_TIMEOUT,
            )
            if answered:
                self.note_a_host()
        self._ask_again_at = time.monotonic() + self._lost_after / 4
        return answered or max(self._failed_at, self._host_seen_at) > began

    def _patience(self, seen: bool) -> float:
        return max(self._lost_after, _FIRST_PATIENCE) if seen else _FIRST_PATIENCE

    @property
    def _failed_lately(self) -> bool:
        return time.monotonic() - self._failed_at < self._lost_after * LEASE

    async def _try_it(self) -> None:
        with suppress(Unreachable):
            await self._call_now(lambda client: _if_found(client.get_workflow_handle("probe").describe()))

    async def _await_recovery(self) -> None:
        """Launches that have a pulse make no calls, and `trouble` must not outlast its cause."""
        while self.trouble:
            await asyncio.sleep(RETRY)
            await self._try_it()

    async def _call(self, request: Callable[[Client], Awaitable[T]]) -> T:
        asked = time.monotonic()
        async with self._turns:
            if self.trouble and self._failed_at > asked:  # Or each in the line would wait for its own timeout.
                raise type(self.trouble)(*self.trouble.args)
            return await self._call_now(request)

    async def _call_now(self, request: Callable[[Client], Awaitable[T]]) -> T:
        try:
            client = await self._client()
            try:
                async with asyncio.timeout(max(self._lost_after / 6, 1)):
                    answer = await request(client)
            except (RPCError, TimeoutError) as error:
                raise self._connection.failure(error) from None
        except Unreachable as trouble:
            self._failed_at = time.monotonic()
            self._down_since = self._down_since if self.trouble else self._failed_at
            self.trouble = trouble
            if self._recovery is None or self._recovery.done():
                self._recovery = asyncio.create_task(self._await_recovery())
            raise
        self.trouble = None
        return answer

    async def _client(self) -> Client:
        if self._connecting is None or (self._connecting.done() and self._connecting.exception()):
            self._connecting = asyncio.create_task(self._connect())
        return await asyncio.shield(self._connecting)

    async def _connect(self) -> Client:
        client = await self._connection.open()
        self._worker = asyncio.create_task(self._run_workflows(client))
        return client

    async def _run_workflows(self, client: Client) -> None:
        while True:
            worker = Worker(
                client,
                task_queue=self._own_queue,
                workflows=[LaunchWorkflow, RollCallWorkflow],
                # The server offers each adopted workflow to the dead controller first, for this long.
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
                max_concurrent_workflow_tasks=16,
            )
            with suppress(RuntimeError):  # The server went away as the worker started.
                await worker.run()
            await asyncio.sleep(RETRY)


async def _if_found(request: Awaitable[T]) -> T | None:
    try:
        return await request
    except RPCError as error:
        if error.status is RPCStatusCode.NOT_FOUND:
            return None
        raise
