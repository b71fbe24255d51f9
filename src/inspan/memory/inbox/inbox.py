"""The inbox, as a workflow or a page uses it."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inspan import BadCall, InspanError, runs
from inspan.memory.inbox import splicing, staging, writing
from inspan.memory.inbox.candidates import Candidate, describe
from inspan.memory.inbox.draft import Draft, current, digest_of, titled
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.state import Offer, Settlement, Staging, State, Waiting
from inspan.memory.layout import MAX_NOTE_BYTES, Layout, clean_key
from inspan.memory.notes import frontmatter
from inspan.memory.schemas import Schemas
from inspan.memory.search.index import with_index

if TYPE_CHECKING:
    from inspan.memory.search.semantic import Embedder


class Changed(InspanError):
    """A candidate, or the note that it updates, is not as it was shown."""


class Inbox:
    """The proposals that wait for a person. Get one from `Store.inbox`.

    A method that takes `digest` acts only on a candidate that still has it, and otherwise raises `Changed`. Those
    methods refuse inside a launch. Doing the same again with the same digest does nothing, so a step may be repeated.
    """

    def __init__(self, layout: Layout, embedder: Callable[[], Embedder | None]) -> None:
        self._layout = layout
        self._embedder = embedder

    def stage(
        self, key: str, title: str, body: str, *, session: str, quote: str = "", lines: tuple[int, int] | None = None
    ) -> Staging:
        """Propose a note. The answer is `staged`, or that the same proposal is `waiting`, `kept` or `skipped`."""
        first, last = lines or (None, None)
        offer = staging.cleaned(self._layout, Offer(key, title, body, session, first, last, quote))
        with opened(self._layout, create=True) as state:
            return staging.stage(self._layout, state, offer)

    def keys(self) -> list[str]:
        """Of every candidate."""
        with opened(self._layout) as state:
            return list(state.keys())

    def candidates(self, *keys: str) -> list[Candidate]:
        """Those named, or all."""
        schemas = Schemas(self._layout)
        with opened(self._layout) as state:
            every = list(state.keys())
            drafts = [self._draft(state, key, schemas) for key in dict.fromkeys(map(clean_key, keys)) or every]
            texts = {key: [each.edit or titled(each.offer) for each in state.waiting(key)] for key in every}
        if not drafts:
            return []
        return with_index(self._layout, lambda index: describe(index, self._embedder(), drafts, texts))

    def keep(self, key: str, *, digest: str, as_key: str | None = None) -> str:
        """Write the candidate to the store, under `as_key` if given, and return the key that was written."""
        target = clean_key(key if as_key is None else as_key)
        with self._reviewing(key) as (state, key):
            if any(each.written == target for each in state.settlements(key, digest)):
                return target
            draft = self._as_shown(state, key, digest)
            shown = _settlement(draft)
            if target != key:
                if current(self._layout, target) is not None:
                    raise BadCall(f"{target} is a note already; to add to it, merge in `inspan memory inbox`")
                draft = Draft.of(self._layout, Schemas(self._layout), target, draft.proposals)
            if draft.problems:
                problems = "".join(f"\n  {problem}" for problem in draft.problems)
                raise InspanError(f"{target} cannot be kept; edit it in `inspan memory inbox`:{problems}")
            writing.write(self._layout, state, draft, shown)
            return target

    def skip(self, key: str, *, digest: str, reason: str = "") -> str:
        """Reject the candidate, and return its key. Later readers are told of it, and of `reason`."""
        with self._reviewing(key) as (state, key):
            if not any(each.outcome == "skipped" for each in state.settlements(key, digest)):
                state.settle(_settlement(self._as_shown(state, key, digest), staging.one_line(reason)))
            return key

    def edit(self, key: str, note: str, *, digest: str) -> str:
        """Replace `Candidate.note`, the whole file that would be written, and return the new digest."""
        note = note.encode(errors="replace").decode()
        if not frontmatter.split(note)[1].strip() or len(note.encode()) > MAX_NOTE_BYTES:
            raise BadCall(f"a note must have a body, of at most {MAX_NOTE_BYTES // 2**20} MiB; to drop it, skip it")
        with self._reviewing(key) as (state, key):
            draft = self._draft(state, key, Schemas(self._layout))
            note = splicing.rewrite(draft.note.after, note)
            if not all(each.edit == note == draft.note.after for each in draft.proposals):
                before = self._as_shown(state, key, digest).note.before
                state.edit(key, note, digest_of(before), before)
            return self._draft(state, key, Schemas(self._layout)).digest

    def undo(self, key: str, *, digest: str | None = None) -> str:
        """Take back the last keep or skip of `key`, or the one with `digest`, and return the key that waits again.

        A note that has changed since it was kept stays as it is, and this raises.
        """
        with self._reviewing(key) as (state, key):
            for settlement in state.settlements(key, digest):
                if settlement.written:
                    writing.take_back(self._layout, state, settlement)
                else:
                    state.unsettle(settlement)
                return settlement.key
            if not state.waiting(key):
                raise BadCall(f"there is no keep or skip of {key!r} to take back")
            return key

    @contextmanager
    def _reviewing(self, key: str) -> Iterator[tuple[State, str]]:
        require_a_person()
        key = clean_key(key)
        with opened(self._layout) as state:
            yield state, key

    def _as_shown(self, state: State, key: str, digest: str) -> Draft:
        draft = self._draft(state, key, Schemas(self._layout))
        if digest != draft.digest:
            raise Changed(f"{key} or its note changed since it was shown; see it with `inspan memory inbox`")
        return draft

    def _draft(self, state: State, key: str, schemas: Schemas) -> Draft:
        return Draft.of(self._layout, schemas, key, proposals_of(state, key))


def proposals_of(state: State, key: str) -> list[Waiting]:
    if not (proposals := state.waiting(key)):
        for each in state.settlements(key):
            raise BadCall(f"{key} was already {each.outcome}; `inspan memory undo {shlex.quote(key)}` takes that back")
        raise BadCall(f"no candidate has the key {key!r}; see `inspan memory inbox`")
    return proposals


def _settlement(draft: Draft, reason: str = "") -> Settlement:
    return Settlement(draft.note.key, draft.digest, draft.title, [each.id for each in draft.proposals], reason)


def require_a_person() -> None:
    runs.refuse_inside_launch("review the inbox")
