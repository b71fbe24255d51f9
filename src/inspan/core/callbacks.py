"""Calling the workflow's own code (steps, checks and `prepare`), and keeping account of the calls that it makes."""

from __future__ import annotations

import asyncio
import fcntl
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from inspect import CORO_CREATED, getcoroutinestate, isawaitable, iscoroutinefunction
from pathlib import Path
from typing import Any

from inspan._threads import start_thread
from inspan.core.activity import Activity
from inspan.core.model.errors import BadCall, Fail, Reject, StorageError
from inspan.core.model.result import JobFailed
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Owner

THREADS_LOCK = "threads.lock"
"""Held by a process in which a sync step or check has outlived its pass."""


class Callbacks:
    def __init__(self, activity: Activity, ledger: Ledger, folder: Path) -> None:
        self.names: set[str] = set()
        """Of all that this pass has asked for."""
        self.finished: set[tuple[str, str]] = set()
        """The name of each callback that has run to its end in this pass, and for a check, what it judged."""
        self.check_bug: Exception | None = None
        """Remembered, so that the run fails even if the workflow swallows it."""
        self._taken: set[str] = set()
        self._activity = activity
        self._ledger = ledger
        self._threads_lock = folder / THREADS_LOCK
        self._threads: set[Future[Any]] = set()
        self._owners: ContextVar[tuple[Owner, ...]] = ContextVar("inspan_owners", default=())
        self.unawaited: dict[object, tuple[tuple[Owner, ...], Coroutine[Any, Any, Any], str, object]] = {}
        """The calls of the run that have not begun: where each was made, and its method and subject."""

    @property
    def owners(self) -> tuple[Owner, ...]:
        """The callbacks that the present code runs in, outermost first."""
        return self._owners.get()

    def claim(self, name: str) -> None:
        if name in self._taken:
            raise BadCall(
                f"the name {name!r} is used twice in one run; each job, step and decision needs its own. "
                'In a loop, put the round in the name or use run.scope(f"round-{n}")'
            )
        self.names.add(name)
        self._taken.add(name)
        for owner in self._owners.get():
            self._ledger.add_owner(name, owner)

    def free(self, prefix: str) -> set[str]:
        """Let the names that begin so be claimed again. Returns them."""
        freed = {name for name in self._taken if name.startswith(prefix)}
        self._taken -= freed
        return freed

    async def require_all_awaited(self) -> None:
        """One that was given to a task, and has not even begun, is as forgotten as one that nothing holds."""
        unbegun = {key: call for key, call in self.unawaited.items() if call[0] == self.owners}
        if unbegun:
            await asyncio.sleep(0)  # It begins now, unless its task was cancelled.
        for key, (_, coroutine, method, subject) in unbegun.items():
            if unheld := getcoroutinestate(coroutine) == CORO_CREATED:
                coroutine.close()
            if self.unawaited.pop(key, None) is None or unheld:
                raise BadCall(f"run.{method}({subject or '...'!s:.80}) was never awaited; put `await` before it")

    async def call(self, owner: Owner, function: Callable[..., Any], *args: Any) -> Any:
        """Sync or async, without blocking any other job."""

        outer = self.owners
        self._owners.set((*outer, owner))
        try:
            await self._wait_for_earlier_threads()
            value = function(*args) if iscoroutinefunction(function) else await self._in_thread(function, *args)
            if isawaitable(value):
                with self._activity.working(active=False):
                    value = await value
            await self.require_all_awaited()
            self.finished.add((owner.name, "" if owner.kind == "step" else owner.key))
            return value
        except SystemExit as exit:  # asyncio would tear the loop down around the live launches.
            raise RuntimeError(f"a step, check or prepare called sys.exit({exit.code!r})") from exit
        finally:
            self._owners.set(outer)

    async def check(self, owner: Owner, check: Callable[[Any], object], subject: object) -> Reject | None:
        """Tells a verdict from a bug."""
        try:
            if (answer := await self.call(owner, check, subject)) is not None:
                whose = f"job {owner.name!r}" if owner.kind == "check" else "run.all"
                raise BadCall(
                    f"the check of {whose} returned {answer!r:.60}; return None to accept, or raise Reject(reason)"
                )
        except Reject as rejection:
            return rejection
        except (Fail, JobFailed, StorageError):
            raise
        except Exception as error:
            self.check_bug = self.check_bug or error
            raise
        return None

    def leave_threads(self) -> None:
        """A thread cannot be stopped. One that outlives its pass holds a lock, for which a later pass waits."""
        if threads := [thread for thread in self._threads if not thread.done()]:
            with suppress(OSError):
                lock = self._threads_lock.open("a")
                fcntl.flock(lock, fcntl.LOCK_SH)
                start_thread(wait, threads).add_done_callback(lambda _: lock.close())

    async def _wait_for_earlier_threads(self) -> None:
        while self._threads_lock.exists():
            with self._activity.working(), self._threads_lock.open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._threads_lock.unlink()
                except BlockingIOError:
                    await asyncio.sleep(0.05)

    async def _in_thread(self, function: Callable[..., Any], *args: Any) -> Any:
        with self._activity.working():
            self._threads.add(thread := start_thread(function, *args))
            try:
                return await asyncio.wrap_future(thread)
            finally:
                if thread.done():
                    self._threads.remove(thread)
