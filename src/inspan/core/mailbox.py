"""The run's messages, as one pass knows them. A job takes its own through its `History`, and a scope asks."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager

from inspan.core.model.message import Message, Told
from inspan.core.reporter import Reporter
from inspan.core.seams import terminal
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Sent


class Mailbox:
    def __init__(self, ledger: Ledger, reporter: Reporter) -> None:
        self._ledger = ledger
        self._reporter = reporter
        self._sent: list[Sent] = []
        self._unread: set[int] = set()
        self._announced: set[int] = set()
        self._listeners: dict[asyncio.Timeout, Callable[[], object]] = {}
        self._news = asyncio.Event()
        self.look()
        self._unread.clear()
        self.reopen_failed("")

    def reopen_failed(self, prefix: str) -> None:
        """A recorded step would hide from a replay the failed job that has been told to go again."""
        if told := {it.address for it in self._undelivered() if self._is_for_a_job(it)}:
            for name, _ in self._ledger.failed_jobs():
                if name in told and name.startswith(prefix):
                    self._ledger.reopen_owners(name)

    def look(self) -> None:
        """Take in what has been sent since the last look."""
        if new := self._ledger.messages(after=self._sent[-1].id if self._sent else 0):
            self._sent += new
            self._unread.update(it.id for it in new)
            self._ledger.put("noticed", new[-1].id)
            for timer, is_told in self._listeners.items():
                if is_told() and not timer.expired():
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

    async def until_unread(self, prefix: str) -> None:
        """Returns once for each message to that scope, or into it, that nothing has had."""
        while True:
            unread = self._unread - self._announced
            if unread and (found := {it.id for it in self._sent if f"{it.address}/".startswith(prefix)} & unread):
                self._announced |= found
                return
            await self.news()

    def for_job(self, name: str, scope: str, after: int | None) -> list[Sent]:
        """With `after`, those of its scope too."""
        if not self._sent:
            return []
        own = [it for it in self._sent if it.address == name and self._is_for_a_job(it)]
        return own if after is None else sorted([*own, *self._of_scope(scope, after)])

    def read(self, scope: str, after: int) -> list[Message]:
        self.look()
        found = self._of_scope(scope, after)
        self.mark_read(it.id for it in found)
        return [it.message for it in found]

    @asynccontextmanager
    async def listening(self, scope: str, after: int) -> AsyncIterator[None]:
        if not self.read(scope, after):
            async with self.until(lambda: self._of_scope(scope, after)):
                yield
        if messages := self.read(scope, after):
            raise Told(messages)

    @asynccontextmanager
    async def until(self, is_told: Callable[[], object]) -> AsyncIterator[None]:
        """Cancels the block, and goes on after it, if that is true once a message has come."""
        timer = asyncio.timeout(None)
        try:
            async with timer:
                self._listeners[timer] = is_told
                yield
        except TimeoutError:
            if not timer.expired():
                raise
        finally:
            del self._listeners[timer]

    def warn_of_undelivered(self) -> None:
        for sent in self._undelivered():
            if sent.kind == "job":
                self._reporter.tell(
                    "warning", sent.address, f"no launch of this job got the message {sent.text!r:.200}"
                )

    def _is_for_a_job(self, sent: Sent) -> bool:
        if sent.kind == "attach":  # The request lasts as long as the person is there.
            return terminal.is_attended(self._ledger.path.parent / terminal.FOLDER / sent.text)
        return sent.kind == "job"

    def _undelivered(self) -> list[Sent]:
        delivered = self._ledger.deliveries() if self._sent else {}
        return [it for it in self._sent if it.id not in delivered]

    def _of_scope(self, scope: str, after: int) -> list[Sent]:
        return [it for it in self._sent if it.kind == "scope" and it.address == scope and it.id > after]
