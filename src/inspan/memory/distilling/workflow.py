"""The workflow that reads transcripts, window by window, and stages what its readers propose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inspan import BadCall, Fail, JobFailed, Run
from inspan._secrets import masked
from inspan.memory.checkouts import find_project
from inspan.memory.descriptor import DESCRIPTOR
from inspan.memory.distilling.reading import Distilled, Reading, SessionRead
from inspan.memory.inbox.state import Span
from inspan.memory.layout import Layout
from inspan.memory.policy import Policy
from inspan.memory.transcripts import MAX_WINDOW_CHARS, Cursor, Reader, Transcript
from inspan.memory.transcripts.coverage import coverage
from inspan.memory.transcripts.windows import anchor
from inspan.runs import Options, StoredRun, create

_MIN_WINDOW_CHARS = 2000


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


async def distill(run: Run, store: Path, sessions: Sequence[str] = (), *, backlog: bool = False) -> Distilled:
    """Read what is unread of `sessions` (ids or files), or of the project's backlog, into the inbox of `store`."""
    store = Path(store)
    work = await run.step("survey", survey, store, find_project(run.workdir), list(map(str, sessions)), backlog)
    reading = Reading(run, Layout.open(store), work.policy)
    ids = [source.id for source in work.sources]
    names = [id if ids.index(id) == number else f"{id}~{number}" for number, id in enumerate(ids)]
    passes = (_read(reading, source, name, work.window_chars) for source, name in zip(work.sources, names, strict=True))
    report = Distilled(await run.gather(*passes))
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


async def _read(reading: Reading, source: Source, name: str, window_chars: int) -> SessionRead:
    """One transcript, in order. It holds one window at a time, and stops at the first that fails."""
    outcome, cursor = SessionRead(source.id), Cursor()
    try:
        reader = Reader(Transcript(source.path, source.id, source.harness))
        for first, last in source.unread:
            cursor = await reading.on_disk(reader.seek, first, cursor)
            while cursor.line <= last:
                window, cursor = await reading.on_disk(reader.window, cursor, last, window_chars)
                if window.line_end < window.line_start:
                    raise OSError(f"{source.path} became shorter while it was being read")
                span = Span(
                    window.line_start, window.line_end, "read", cursor.offset, anchor(source.path, cursor.offset)
                )
                label = f"{name}/{span.first}-{span.last}"
                offers, failure = await reading.ask(label, window) if window.text else ([], None)
                if offers or not failure:
                    for offer, status in await reading.stage(label, source.id, offers, None if failure else span):
                        outcome.add(offer.key, status)
                if failure:
                    raise failure
                outcome.read_lines += span.last - span.first + 1
    except (JobFailed, OSError) as error:
        outcome.error = str(error)
    return outcome
