"""What whoever writes notes should know of the store."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

from inspan.memory import iwe
from inspan.memory.context.session_index import Listed, areas, recent
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.state import Rejection
from inspan.memory.layout import Layout
from inspan.memory.policy import Policy
from inspan.memory.schemas import Schemas, Written
from inspan.memory.search.index import Index

_REJECTIONS = 50


@dataclass(frozen=True)
class Brief:
    policy: str | None
    schemas: list[Written]
    areas: dict[str, int]
    recent: list[Listed]
    rejections: list[Rejection]

    def markdown(self) -> str:
        sections = {
            "Policy": self.policy or "There is no MEMORY.md. Write a starter with `inspan memory init`.",
            "Schemas": "\n\n".join(map(str, self.schemas)),
            "Areas": "\n".join(f"- {area}: {count}" for area, count in self.areas.items()),
            "Recent notes": "\n".join(f"- {note}" for note in self.recent),
            "Rejections": "\n".join(f"- {each}" for each in self.rejections),
        }
        return "\n\n".join(f"# {name}\n\n{text or 'None.'}" for name, text in sections.items()) + "\n"


def brief(index: Index) -> Brief:
    layout = index.layout
    policy = Policy.read(layout)
    text = policy.note.body if policy else None
    return Brief(text, Schemas(layout).written, areas(index), recent(index), rejections(layout))


def rejections(layout: Layout) -> list[Rejection]:
    """The latest that the user turned down here, and then in IWE."""
    with opened(layout) as state:
        ours = state.rejections(_REJECTIONS)
    titles = islice(iwe.rejected_titles(layout), _REJECTIONS - len(ours))
    return ours + [Rejection(None, title, "") for title in dict.fromkeys(titles)]
