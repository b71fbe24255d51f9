"""What a person can do with the inbox."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from inspan import BadCall, InspanError, inside_launch, runs
from inspan.memory.inbox import moving, splicing, staging, writing
from inspan.memory.inbox.candidates import Candidate, describe
from inspan.memory.inbox.draft import Draft, current, digest_of, titled
from inspan.memory.inbox.settled import Settled
from inspan.memory.inbox.state import Offer, Staging, State, Waiting, transaction
from inspan.memory.layout import MAX_NOTE_BYTES, Layout, clean_key
from inspan.memory.notes import frontmatter
from inspan.memory.schemas import Schemas
from inspan.memory.search.index import with_index

if TYPE_CHECKING:
    from inspan.memory.search.semantic import Embedder


class Changed(InspanError):
    """A candidate, or the note that it updates, is not as it was shown."""


@contextmanager
def opened(layout: Layout, *, create: bool = False) -> Iterator[State]:
    """The store's state, with no keep left unfinished."""
    with transaction(layout.state, create=create) as state:
        moving.sign(layout)
        writing.finish(layout, state)
        yield state


class Inbox:
    """The proposals that wait for a person. Get one from `Store.inbox`.

    A method that takes `digest` acts only on the candidate as it was shown: with that digest, or by default as `show`
    last returned it. Otherwise it raises `Changed`. All of them refuse inside a launch.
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
        """Those named, or all. This records nothing."""
        schemas = Schemas(self._layout)
        with opened(self._layout) as state:
            every = list(state.keys())
            drafts = [self._draft(state, key, schemas) for key in dict.fromkeys(map(clean_key, keys)) or every]
            texts = {key: [each.edit or titled(each.offer) for each in state.waiting(key)] for key in every}
        if not drafts:
            return []
        return with_index(self._layout, lambda index: describe(index, self._embedder(), drafts, texts))

    def show(self, *keys: str) -> list[Candidate]:
        """`candidates`, recorded as seen by a person. What an agent looks at inside a launch does not count."""
        candidates = self.candidates(*keys)
        if not inside_launch():
            with opened(self._layout) as state:
                for candidate in candidates:
                    if state.waiting(candidate.key):
                        state.show(candidate.key, candidate.digest, listed=True)
        return candidates

    def keep(self, key: str, *, digest: str | None = None, as_key: str | None = None) -> str:
        """Write the candidate to the store, under `as_key` if given, and return the key that was written."""
        with self._reviewing(key, digest) as (state, draft):
            if as_key is not None and (as_key := clean_key(as_key)) != draft.note.key:
                if current(self._layout, as_key) is not None:
                    raise BadCall(f"{as_key} is a note already; to add to it, merge in `inspan memory inbox`")
                draft = Draft.of(self._layout, Schemas(self._layout), as_key, draft.proposals)
            if draft.problems:
                problems = "".join(f"\n  {problem}" for problem in draft.problems)
                raise InspanError(f"{draft.note.key} cannot be kept; edit it in `inspan memory inbox`:{problems}")
            writing.write(self._layout, state, draft)
            return draft.note.key

    def skip(self, key: str, *, digest: str | None = None, reason: str = "") -> str:
        """Reject the candidate, and return its key. Later readers are told of it, and of `reason`."""
        with self._reviewing(key, digest) as (state, draft):
            reason = staging.one_line(reason)
            state.settle([proposal.id for proposal in draft.proposals], "skipped", draft.note.key, reason)
            return draft.note.key

    def keep_all(self, *keys: str) -> Settled:
        """`keep` those named, or all that `show` has returned. One that is refused stops no other."""
        written, refused = self._each(keys, self.keep)
        return Settled(written=written, refused=refused)

    def skip_all(self, *keys: str, reason: str = "") -> Settled:
        """`skip` those named, or all that `show` has returned. One that is refused stops no other."""
        skipped, refused = self._each(keys, lambda key: self.skip(key, reason=reason))
        return Settled(skipped=skipped, refused=refused)

    def edit(self, key: str, note: str, *, digest: str | None = None) -> None:
        """Replace `Candidate.note`, the whole file that would be written. The result must be shown again."""
        note = note.encode(errors="replace").decode()
        if not frontmatter.split(note)[1].strip() or len(note.encode()) > MAX_NOTE_BYTES:
            raise BadCall(f"a note must have a body, of at most {MAX_NOTE_BYTES // 2**20} MiB; to drop it, skip it")
        with self._reviewing(key, digest) as (state, draft):
            state.edit(draft.note.key, splicing.rewrite(draft.note.after, note), digest_of(draft.note.before))

    def rename(self, key: str, new_key: str, *, digest: str | None = None) -> str:
        """Give the candidate a key that no candidate or note has, and return that."""
        return self._move(key, new_key, digest, taken=False)

    def merge(self, key: str, into: str, *, digest: str | None = None) -> str:
        """Join the candidate to another, or make it an update of a note, and return that key. No body is dropped."""
        return self._move(key, into, digest, taken=True)

    def _each(self, keys: tuple[str, ...], settle: Callable[[str], str]) -> tuple[list[str], dict[str, str]]:
        _require_a_person()
        with opened(self._layout) as state:
            # Sorted, a hub comes before the notes under it, whose links would change it.
            chosen = sorted(set(map(clean_key, keys))) or state.listed()
            for key in chosen:
                _proposals(state, key)
            if not chosen and state.keys():
                raise Changed("no candidate has been shown yet; see them with `inspan memory inbox`")
        done, refused = [], {}
        for key in chosen:
            try:
                done.append(settle(key))
            except InspanError as error:
                refused[key] = str(error)
        return done, refused

    def _move(self, key: str, target: str, digest: str | None, *, taken: bool) -> str:
        target = clean_key(target)
        with self._reviewing(key, digest) as (state, draft):
            exists = bool(state.waiting(target)) or current(self._layout, target) is not None
            if exists != taken:
                raise BadCall(f"{target} is taken; merge instead" if exists else f"no candidate or note is {target}")
            state.move(draft.note.key, target)
        return target

    @contextmanager
    def _reviewing(self, key: str, digest: str | None) -> Iterator[tuple[State, Draft]]:
        _require_a_person()
        key = clean_key(key)
        with opened(self._layout) as state:
            draft = self._draft(state, key, Schemas(self._layout))
            seen = state.shown(key) if digest is None else digest
            if seen != draft.digest:
                what = "has not been shown yet" if seen is None else "or its note changed since it was shown"
                raise Changed(f"{key} {what}; see it with `inspan memory inbox`")
            yield state, draft

    def _draft(self, state: State, key: str, schemas: Schemas) -> Draft:
        return Draft.of(self._layout, schemas, key, _proposals(state, key))


def _proposals(state: State, key: str) -> list[Waiting]:
    if not (proposals := state.waiting(key)):
        raise BadCall(f"no candidate has the key {key!r}; see `inspan memory inbox`")
    return proposals


def _require_a_person() -> None:
    runs.refuse_inside_launch("review the inbox")
