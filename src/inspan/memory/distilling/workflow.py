"""The workflow that reads transcripts, window by window, and stages what its readers propose."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from inspan import BadCall, Fail, Job, JobFailed, Reject, Result, Run
from inspan._secrets import masked
from inspan._threads import in_thread
from inspan.memory.descriptor import DESCRIPTOR
from inspan.memory.distilling import proposals
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.staging import stage
from inspan.memory.inbox.state import Offer, Span, Staging
from inspan.memory.layout import Layout, find_project
from inspan.memory.policy import Policy
from inspan.memory.transcripts import MAX_WINDOW_CHARS, Cursor, Reader, Transcript, Window
from inspan.memory.transcripts.coverage import coverage
from inspan.memory.transcripts.windows import anchor
from inspan.runs import Options, StoredRun, create

T = TypeVar("T")

_MIN_WINDOW_CHARS = 2000
_THREADS = 2
"""For reading and searching. A backlog of hundreds would otherwise open as many transcripts and indexes at once."""


@dataclass(frozen=True)
class Source:
    id: str
    harness: str
    path: Path
    unread: list[tuple[int, int]]


@dataclass(frozen=True)
class Work:
    policy: str
    window_chars: int
    sources: list[Source]


@dataclass
class SessionRead:
    """What came of one transcript."""

    session: str
    read_lines: int = 0
    staged: list[str] = field(default_factory=list)
    """The keys that it added a proposal to."""
    repeated: list[str] = field(default_factory=list)
    """The keys of proposals that were not offered again, since the same one was skipped or kept."""
    error: str | None = None


@dataclass(frozen=True)
class Distilled:
    """What `distill` did."""

    sessions: list[SessionRead]


async def distill(run: Run, store: Path, sessions: Sequence[str] = (), *, backlog: bool = False) -> Distilled:
    """Read what is unread of `sessions` (ids or files), or of the project's backlog, into the inbox of `store`."""
    store = Path(store)
    work = await run.step("survey", survey, store, find_project(run.workdir), list(map(str, sessions)), backlog)
    layout = Layout.open(store)
    ids = [source.id for source in work.sources]
    names = [id if ids.index(id) == number else f"{id}~{number}" for number, id in enumerate(ids)]
    disk = asyncio.Semaphore(_THREADS)
    passes = [_Pass(run, layout, work, disk, source, name) for source, name in zip(work.sources, names, strict=True)]
    report = Distilled(await run.gather(*(each.read() for each in passes)))
    if errors := [each.error for each in report.sessions if each.error]:
        run.report(report)
        raise Fail(
            f"{len(errors)} of {len(ids)} transcripts were not read to the end: {errors[0]}",
            run.command("resume", "--redo-failed"),
        )
    return report


def create_run(store: Path, sessions: Sequence[str], backlog: bool, *, id: str | None, options: Options) -> StoredRun:
    """Store a run of `distill`, once it is known that the policy and the sessions are there."""
    survey(store, find_project((options.workdir or Path()).resolve()), list(sessions), backlog)
    args = {"store": store, "sessions": sessions, "backlog": backlog}
    return create(DESCRIPTOR.address, args, id=id, options=options)


def survey(store: Path, project: Path, sessions: list[str], backlog: bool) -> Work:
    """The policy and the lines to read, fixed once so that a resume asks for the same jobs."""
    if bool(sessions) == backlog:
        raise BadCall("name the sessions or transcript files to read, or pass --backlog; see `inspan memory sessions`")
    layout = Layout.open(store)
    policy = Policy.require(layout)
    sources = [
        Source(each.transcript.id, each.transcript.harness, each.transcript.path, unread)
        for each in coverage(layout, project, sessions)
        if (unread := each.gaps(with_passed=not backlog))
    ]
    window_chars = max(int(policy.window_size or MAX_WINDOW_CHARS), _MIN_WINDOW_CHARS)
    return Work(masked(policy.note.body), window_chars, sources)


class _Pass:
    """One transcript, read in order. It holds one window at a time, and stops at the first that fails."""

    def __init__(
        self, run: Run, layout: Layout, work: Work, disk: asyncio.Semaphore, source: Source, name: str
    ) -> None:
        self._run = run
        self._layout = layout
        self._work = work
        self._disk = disk
        self._source = source
        self._name = name
        self._outcome = SessionRead(source.id)

    async def read(self) -> SessionRead:
        source, cursor = self._source, Cursor()
        try:
            transcript = Transcript(source.path, source.id, source.harness)
            reader = await self._on_disk(Reader, transcript)
            for first, last in source.unread:
                cursor = await self._on_disk(reader.seek, first, cursor)
                while cursor.line <= last:
                    window, cursor = await self._on_disk(reader.window, cursor, last, self._work.window_chars)
                    if window.line_end < window.line_start:
                        raise OSError(f"{source.path} became shorter while it was being read")
                    mark = anchor(source.path, cursor.offset)
                    await self._read_window(
                        window, Span(window.line_start, window.line_end, "read", cursor.offset, mark)
                    )
        except (JobFailed, OSError) as error:
            self._outcome.error = str(error)
        return self._outcome

    async def _on_disk(self, work: Callable[..., T], *args: object) -> T:
        with self._run.working:
            async with self._disk:
                return await in_thread(work, *args)

    async def _read_window(self, window: Window, span: Span) -> None:
        name = f"{self._name}/{window.line_start}-{window.line_end}"
        try:
            offers = await self._ask(name, window) if window.text else []
        except JobFailed as failure:
            # One bad proposal does not cost the sound ones beside it, but the window stays unread.
            if given := [proposals.Proposal(**each) for each in failure.notes.get("proposals", ())]:
                await self._stage(name, proposals.verify(self._layout, window, given)[0], None)
            raise
        await self._stage(name, offers, span)
        self._outcome.read_lines += window.line_end - window.line_start + 1

    async def _ask(self, name: str, window: Window) -> list[Offer]:
        async def background() -> str:
            return await self._on_disk(proposals.background, self._layout, window)

        def check(result: Result) -> None:
            if faults := proposals.verify(self._layout, window, result.value.proposals)[1]:
                result.note(proposals=result.value.proposals)
                raise Reject("\n".join(faults))

        recalled = await self._run.step(f"recall/{name}", background)
        policy = self._work.policy
        job = Job(
            f"read/{name}", proposals.prompt(policy, recalled, window), key=[policy, recalled, window.text],
            access="read", returns=proposals.Proposals, check=check,
        )  # fmt: skip
        return proposals.verify(self._layout, window, (await self._run.do(job)).value.proposals)[0]

    async def _stage(self, name: str, offers: list[Offer], span: Span | None) -> None:
        def record(offers: list[Offer], span: Span | None) -> list[Staging]:
            with opened(self._layout, create=True) as state:
                if span:
                    state.cover(self._source.id, span)
                return [stage(self._layout, state, offer) for offer in offers]

        for offer, status in zip(offers, await self._run.step(f"stage/{name}", record, offers, span), strict=True):
            keys = self._outcome.staged if status in ("staged", "waiting") else self._outcome.repeated
            if offer.key not in keys:
                keys.append(offer.key)
