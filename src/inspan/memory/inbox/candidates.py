"""A candidate, as a person sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from inspan.memory.inbox.draft import Draft
from inspan.memory.inbox.state import Offer
from inspan.memory.search.duplicates import Duplicate, Similar, duplicates, similar_texts
from inspan.memory.search.index import Index
from inspan.memory.search.ranking import best_of_each_note

if TYPE_CHECKING:
    from inspan.memory.search.semantic import Embedder

_DUPLICATES = 3


@dataclass(frozen=True)
class Evidence:
    """One contributor: where it found the fact, and what it proposed."""

    session: str
    lines: tuple[int, int] | None
    quote: str
    title: str
    body: str

    @classmethod
    def of(cls, offer: Offer) -> Evidence:
        lines = (offer.line_start, offer.line_end) if offer.line_start and offer.line_end else None
        return cls(offer.session, lines, offer.quote, offer.title, offer.body)


@dataclass(frozen=True)
class Candidate:
    key: str
    title: str
    body: str
    """Every contributor's body, each different one once; after an edit, the edited text."""
    digest: str
    """Changes whenever the candidate or the note that it updates does."""
    evidence: list[Evidence]
    duplicates: list[Duplicate]
    """Notes in the store that are like it."""
    similar: list[Similar]
    note: str
    """The whole file that keeping it would write."""
    diff: str | None
    """Against the existing note, if it updates one."""
    hub: str | None
    """The key of the note that would gain a link to it."""
    problems: list[str]
    """Why it cannot be kept as it is."""


def describe(
    index: Index, embedder: Embedder | None, drafts: list[Draft], texts: dict[str, list[str]]
) -> list[Candidate]:
    """`texts` has each contributor's text, for every key in the inbox."""
    similar = similar_texts(index, texts, [draft.note.key for draft in drafts])
    return [
        Candidate(
            key=draft.note.key,
            title=draft.title,
            body=draft.body,
            digest=draft.digest,
            evidence=[Evidence.of(proposal.offer) for proposal in draft.proposals],
            duplicates=_duplicates(index, embedder, draft.note.key, texts[draft.note.key]),
            similar=similar[draft.note.key],
            note=draft.note.after,
            diff=draft.diff,
            hub=draft.hub.key if draft.hub else None,
            problems=draft.problems,
        )
        for draft in drafts
    ]


def _duplicates(index: Index, embedder: Embedder | None, key: str, texts: list[str]) -> list[Duplicate]:
    """Each contributor's text is compared alone: joined to others, a copy would no longer look like one."""
    found = [each for text in dict.fromkeys(texts) for each in duplicates(index, text, _DUPLICATES + 1, embedder)]
    wanted = [each for each in found if each.path != f"{key}.md" or each.label == "likely duplicate"]
    return best_of_each_note(sorted(wanted, key=lambda each: -each.score))[:_DUPLICATES]
