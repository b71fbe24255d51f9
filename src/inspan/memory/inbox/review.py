"""The inbox as the command line and the page use it: what a person was shown, and many candidates at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from inspan import BadCall, InspanError, inside_launch
from inspan.memory.inbox.candidates import Candidate
from inspan.memory.inbox.draft import current
from inspan.memory.inbox.inbox import Changed, Inbox, proposals_of, require_a_person
from inspan.memory.inbox.opening import left_behind, opened
from inspan.memory.inbox.state import Settlement
from inspan.memory.layout import clean_key


@dataclass
class Settled:
    """The keys that left the inbox, and why each of the others could not."""

    written: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


class Review(Inbox):
    """Without a `digest`, a method acts on the candidate as `show` last returned it."""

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
        return super().keep(key, digest=self._seen(key, digest), as_key=as_key)

    def skip(self, key: str, *, digest: str | None = None, reason: str = "") -> str:
        return super().skip(key, digest=self._seen(key, digest), reason=reason)

    def keep_all(self, *keys: str) -> Settled:
        """`keep` those named, or all that `show` has returned. One that is refused stops no other."""
        written, refused = self._each(keys, self.keep)
        return Settled(written=written, refused=refused)

    def skip_all(self, *keys: str, reason: str = "") -> Settled:
        """`skip` those named, or all that `show` has returned. One that is refused stops no other."""
        skipped, refused = self._each(keys, lambda key: self.skip(key, reason=reason))
        return Settled(skipped=skipped, refused=refused)

    def rename(self, key: str, new_key: str, *, digest: str | None = None) -> str:
        """Give the candidate a key that no candidate or note has, and return that."""
        return self._move(key, new_key, digest, taken=False)

    def merge(self, key: str, into: str, *, digest: str | None = None) -> str:
        """Join the candidate to another, or make it an update of a note, and return that key. No body is dropped."""
        return self._move(key, into, digest, taken=True)

    def settlements(self, key: str | None = None, limit: int = 1) -> list[Settlement]:
        """The latest keeps and skips, of `key` or of any."""
        with opened(self._layout) as state:
            return state.settlements(key, limit=limit)

    def left_behind(self) -> list[str]:
        """How to take over or drop each inbox whose store is gone."""
        with opened(self._layout):
            return left_behind(self._layout)

    def _each(self, keys: tuple[str, ...], settle: Callable[[str], str]) -> tuple[list[str], dict[str, str]]:
        require_a_person()
        with opened(self._layout) as state:
            # Sorted, a hub comes before the notes under it, whose links would change it.
            chosen = sorted(set(map(clean_key, keys))) or state.listed()
            for key in chosen:
                proposals_of(state, key)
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
        digest = self._seen(key, digest)
        with self._reviewing(key) as (state, key):
            self._as_shown(state, key, digest)
            exists = bool(state.waiting(target)) or current(self._layout, target) is not None
            if exists != taken:
                raise BadCall(f"{target} is taken; merge instead" if exists else f"no candidate or note is {target}")
            state.move(key, target)
        return target

    def _seen(self, key: str, digest: str | None) -> str:
        if digest is None:
            require_a_person()
            with opened(self._layout) as state:
                proposals_of(state, key := clean_key(key))
                if (digest := state.shown(key)) is None:
                    raise Changed(f"{key} has not been shown yet; see it with `inspan memory inbox`")
        return digest
