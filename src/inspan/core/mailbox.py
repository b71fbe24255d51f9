"""The run's messages, as one pass knows them. A job takes its own through its `History`, and a scope asks."""

from __future__ import annotations

import asyncio
import fcntl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from inspan.core.model.message import Message, Told
from inspan.core.reporter import Reporter
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Sent

TERMINALS = "terminals"
"""A folder of the run. Whoever asks to attach holds a lock on a file in it, which names their terminal."""


class Mailbox:
    def __init__(self, ledger: Ledger, reporter: Reporter) -> None:
        self._ledger = ledger
        self._reporter = reporter
        self._sent: list[Sent] = []
        self._unread: set[int] = set()
        self._listeners: dict[asyncio.Timeout, tuple[str, int]] = {}
        self._news = asyncio.Event()
        self.look()
        self._unread.clear()
        if told := {it.address for it in self._undelivered() if it.kind == "job" or self.terminal_of(it)}:
            for name in told.intersection(name for name, _ in ledger.failed_jobs()):
                ledger.reopen_owners(name)

    def look(self) -> None:
        """Take in what has been sent since the last look."""
        if new := self._ledger.messages(after=self._sent[-1].id if self._sent else 0):
            self._sent += new
            self._unread.update(it.id for it in new)
            self._ledger.put("noticed", new[-1].id)
            for timer, (scope, after) in self._listeners.items():
                if self._of_scope(scope, after) and not timer.expired():
                    timer.reschedule(0)
            self.wake()

    async def news(self) -> None:
        """Returns at the next message, or `wake`."""
        await self._news.wait()

    def wake(self) -> None:
        self._news.set()
        self._news = asyncio.Event()

    @property
    def has_unread(self) -> bool:
        """Whether something came during this pass that no launch and no scope has had."""
        return bool(self._unread)

    def mark_read(self, ids: Iterable[int]) -> None:
        self._unread.difference_update(ids)

    def for_job(self, name: str, scope: str, after: int | None) -> list[Sent]:
        """With `after`, those of its scope too. A request to attach lasts as long as its terminal."""
        if not self._sent:
            return []
        own = [it for it in self._sent if it.address == name and (it.kind == "job" or self.terminal_of(it))]
        return own if after is None else sorted([*own, *self._of_scope(scope, after)])

    def read(self, scope: str, after: int) -> list[Message]:
        self.look()
        found = self._of_scope(scope, after)
        self.mark_read(it.id for it in found)
        return [it.message for it in found]

    @asynccontextmanager
    async def listening(self, scope: str, after: int) -> AsyncIterator[None]:
        if not self.read(scope, after):
            timer = asyncio.timeout(None)
            try:
                async with timer:
                    self._listeners[timer] = scope, after
                    yield
            except TimeoutError:
                if not timer.expired():
                    raise
            finally:
                del self._listeners[timer]
        if messages := self.read(scope, after):
            raise Told(messages)

    def terminal_of(self, sent: Sent) -> Path | None:
        """The file of a request to attach, while the person is still there."""
        file = self._ledger.path.parent / TERMINALS / sent.text
        return file if sent.kind == "attach" and is_attended(file) else None

    def warn_of_undelivered(self) -> None:
        for sent in self._undelivered():
            if sent.kind == "job":
                self._reporter.tell(
                    "warning", sent.address, f"no launch of this job got the message {sent.text!r:.200}"
                )

    def _undelivered(self) -> list[Sent]:
        delivered = self._ledger.deliveries() if self._sent else {}
        return [it for it in self._sent if it.id not in delivered]

    def _of_scope(self, scope: str, after: int) -> list[Sent]:
        return [it for it in self._sent if it.kind == "scope" and it.address == scope and it.id > after]


def is_attended(terminal: Path) -> bool:
    try:
        with terminal.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
