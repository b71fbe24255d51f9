"""One window, from its reader's job to the inbox."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from inspan import Fallback, Job, JobFailed, Reject, Result, Run, Worker
from inspan._threads import in_thread
from inspan.memory.distilling import proposals
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.staging import stage
from inspan.memory.inbox.state import Offer, Span, Staging
from inspan.memory.layout import Layout
from inspan.memory.transcripts import Window

T = TypeVar("T")

_THREADS = 2
"""For reading and searching. A backlog of hundreds would otherwise open as many transcripts and indexes at once."""


@dataclass
class SessionRead:
    """What came of one transcript or text."""

    session: str
    read_lines: int = 0
    staged: list[str] = field(default_factory=list)
    """The keys that it added a proposal to."""
    repeated: list[str] = field(default_factory=list)
    """The keys of proposals that were not offered again, since the same one was skipped or kept."""
    error: str | None = None

    def add(self, key: str, status: Staging) -> None:
        keys = self.staged if status in ("staged", "waiting") else self.repeated
        if key not in keys:
            keys.append(key)


@dataclass(frozen=True)
class Distilled:
    """What `distill` did."""

    sessions: list[SessionRead]


class Reading:
    def __init__(
        self,
        run: Run,
        layout: Layout,
        policy: str,
        worker: Worker | Fallback | None = None,
        workdir: Path | None = None,
    ) -> None:
        self._run = run
        self._layout = layout
        self._policy = policy
        self._worker, self._workdir = worker, workdir
        self._disk = asyncio.Semaphore(_THREADS)

    async def on_disk(self, work: Callable[..., T], *args: object) -> T:
        with self._run.working:
            async with self._disk:
                return await in_thread(work, *args)

    async def ask(self, name: str, window: Window) -> tuple[list[Offer], JobFailed | None]:
        """The proposals that stand, and the job's failure: one bad proposal does not cost the sound ones beside it."""

        async def background() -> str:
            return await self.on_disk(proposals.background, self._layout, window)

        def check(result: Result) -> None:
            if faults := proposals.verify(self._layout, window, result.value.proposals)[1]:
                result.note(proposals=result.value.proposals)
                raise Reject("\n".join(faults))

        recalled = await self._run.step(f"recall/{name}", background)
        job = Job(
            f"read/{name}", proposals.prompt(self._policy, recalled, window), key=[self._policy, recalled, window.text],
            access="read", returns=proposals.Proposals, check=check, worker=self._worker, workdir=self._workdir,
        )  # fmt: skip
        try:
            given, failure = (await self._run.do(job)).value.proposals, None
        except JobFailed as failed:
            given, failure = [proposals.Proposal(**each) for each in failed.notes.get("proposals", ())], failed
        return proposals.verify(self._layout, window, given)[0], failure

    async def stage(
        self, name: str, session: str, offers: list[Offer], span: Span | None
    ) -> list[tuple[Offer, Staging]]:
        """Put `offers` in the inbox, and in the same transaction record `span` of `session` as read."""

        def record(offers: list[Offer], span: Span | None) -> list[Staging]:
            with opened(self._layout, create=True) as state:
                if span:
                    state.cover(session, span)
                return [stage(self._layout, state, offer) for offer in offers]

        return list(zip(offers, await self._run.step(f"stage/{name}", record, offers, span), strict=True))
