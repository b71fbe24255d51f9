"""Who does what next. Pure: the waiting changes, their batch and its proofs go in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

MAX_PROVERS = 4
"""Each verify may be a whole test suite, and one that is starved of CPU may fail for it."""


@dataclass(frozen=True)
class Ticket:
    """One stay of a change in the queue."""

    id: str
    commit: str
    branch: str
    admitted_on: str
    """The base's commit when the change was found fit to merge."""
    rights: str
    """A digest of its sandbox, hooks and hosts. In a batch, each command runs the code of all, so all have the same."""
    terms: str | None
    """A digest of all that its verify depends on, but for the commit. None if it has no verify."""
    pid: int


@dataclass(frozen=True)
class Link:
    ticket: Ticket
    merged: str
    """The base with this change, and with those before it in the batch."""


@dataclass(frozen=True)
class Batch:
    id: str
    onto: str
    links: tuple[Link, ...]


@dataclass(frozen=True)
class Build:
    """Make a new batch."""


@dataclass(frozen=True)
class Prove:
    """Run your verify on the last of these."""

    batch: Batch
    links: tuple[Link, ...]


@dataclass(frozen=True)
class Land:
    """Move the base to the last of these."""

    batch: Batch
    links: tuple[Link, ...]


@dataclass(frozen=True)
class TakeBlame:
    """Your verify failed on the base with your change alone."""

    batch: Batch


Duty: TypeAlias = Build | Prove | Land | TakeBlame
Proofs: TypeAlias = Mapping[tuple[str, str], bool]
"""Whether verify passed, by the commit and the terms."""


def duties(waiting: Sequence[Ticket], batch: Batch | None, proofs: Proofs) -> dict[str, Duty]:
    """By ticket. The whole batch is tried first, and after a failure the first half of what has failed."""
    present = {ticket.id for ticket in waiting}
    links = tuple(takewhile(lambda link: link.ticket.id in present, batch.links if batch else ()))
    if not (batch and links):
        return {ticket.id: Build() for ticket in waiting[:1]}
    red = next((size for size in range(1, len(links) + 1) if _has_failed(links[:size], proofs)), None)
    if red == 1:
        return {links[0].ticket.id: TakeBlame(batch)}
    tried = links[: red // 2] if red else links
    owed = [ticket for terms, ticket in _provers(tried).items() if (tried[-1].merged, terms) not in proofs]
    if not owed:
        return {tried[0].ticket.id: Land(batch, tried)}
    return {ticket.id: Prove(batch, tried) for ticket in owed[:MAX_PROVERS]}


def _has_failed(links: Sequence[Link], proofs: Proofs) -> bool:
    return any(proofs.get((links[-1].merged, terms)) is False for terms in _provers(links))


def _provers(links: Sequence[Link]) -> dict[str, Ticket]:
    """The first change with each of the terms that the last commit must meet. A change has proved its own commit."""
    provers: dict[str, Ticket] = {}
    for ticket in (link.ticket for link in links):
        if ticket.terms and ticket.commit != links[-1].merged:
            provers.setdefault(ticket.terms, ticket)
    return provers
