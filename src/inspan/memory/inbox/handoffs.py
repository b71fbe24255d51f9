"""Handoff notes as candidates."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from inspan import BadCall, inside_launch
from inspan._secrets import masked
from inspan.memory.context.pack import Pack
from inspan.memory.inbox import staging
from inspan.memory.inbox.draft import Draft
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.state import Offer, Staging
from inspan.memory.layout import Layout, read_note, with_line_feeds
from inspan.memory.notes.parsing import Note
from inspan.memory.schemas import Schemas
from inspan.memory.search.duplicates import Duplicate

FOLDER = "notes"
"""Where a handoff goes, unless its front matter has a `key`."""


@dataclass(frozen=True)
class Planned:
    key: str
    title: str
    path: str
    tags: list[str]
    body: str
    source: str
    source_hash: str
    """SHA-256 of the file's bytes."""
    duplicates: list[Duplicate]
    updates: bool
    """Whether there is a note at `path` already."""
    result: Staging | None
    """What became of it, if it was staged."""
    next: str


@dataclass(frozen=True)
class Blocked:
    source: str
    reason: str


@dataclass(frozen=True)
class Plan:
    context: Pack | None
    candidates: list[Planned]
    blockers: list[Blocked]


def plan_files(
    layout: Layout, project: Path, files: Iterable[Path], duplicates: Callable[[str], list[Duplicate]], *, stage: bool
) -> tuple[list[Planned], list[Blocked]]:
    planned, blocked = [], []
    for file in dict.fromkeys(files):
        try:
            data = _read(file)
            offer = _offer(layout, project, file, data)
        except BadCall as error:
            blocked.append(Blocked(str(file), str(error)))
            continue
        path = f"{offer.key}.md"
        candidate = Planned(
            key=offer.key,
            title=offer.title,
            path=path,
            tags=Note.parse(path, offer.body).tags,
            body=offer.body,
            source=str(file),
            source_hash=sha256(data).hexdigest(),
            duplicates=duplicates(offer.body),
            updates=(layout.root / path).exists(),
            result=None,
            next=_command(layout, "plan", str(file.absolute()), "--stage"),
        )
        planned.append(_stage(layout, offer, candidate) if stage else candidate)
    return planned, blocked


def _read(file: Path) -> bytes:
    try:
        if not file.is_file():
            raise BadCall("it is not a file" if file.exists() else "there is no such file")
        return read_note(file)
    except OSError as error:
        raise BadCall(f"it cannot be read: {error.strerror}") from None


def _offer(layout: Layout, project: Path, file: Path, data: bytes) -> Offer:
    try:
        text = with_line_feeds(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise BadCall("it is not UTF-8 text; save it as that")
    note = Note.parse(file.stem, text)
    title = masked(note.title)[: staging.MAX_TITLE_CHARS]
    slug = "-".join(re.findall(r"[^\W_]+", title.lower()))[:60].strip("-") or sha256(data).hexdigest()[:8]
    # The source is cited in a note that will be committed, so it is not given as this machine's path.
    source = str(file.resolve().relative_to(project)) if file.resolve().is_relative_to(project) else file.name
    first, last = (note.blocks[0].start + 1, note.blocks[-1].end) if note.blocks else (None, None)
    key = note.field("key") or f"{FOLDER}/{slug}"
    return staging.cleaned(layout, Offer(key, title, text, source, first, last, note.body))


def _stage(layout: Layout, offer: Offer, candidate: Planned) -> Planned:
    with opened(layout, create=True) as state:
        result = staging.stage(layout, state, offer)
        proposals = state.waiting(offer.key)
        # A plan shows the whole body. If that is all there is to the candidate, it may be kept by name at once.
        if result == "staged" and len(proposals) == 1 and not candidate.updates and not inside_launch():
            digest = Draft.of(layout, Schemas(layout), offer.key, proposals).digest
            state.show(offer.key, digest, listed=False)
            return replace(candidate, result=result, next=_command(layout, "keep", offer.key, "--digest", digest))
    return replace(candidate, result=result, next=_command(layout, "inbox"))


def _command(layout: Layout, *words: str) -> str:
    return shlex.join(["inspan", "memory", *words, "--store", str(layout.base)])
