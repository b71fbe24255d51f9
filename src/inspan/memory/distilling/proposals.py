"""What a reader of one window is told, and what code accepts from it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from string import Template

from inspan import BadCall
from inspan._secrets import masked
from inspan.memory.brief import rejections
from inspan.memory.context.session_index import areas
from inspan.memory.inbox.opening import opened
from inspan.memory.inbox.staging import cleaned
from inspan.memory.inbox.state import Offer
from inspan.memory.layout import Layout
from inspan.memory.schemas import Schemas
from inspan.memory.search.index import Index, with_index
from inspan.memory.search.ranking import best_of_each_note, search
from inspan.memory.transcripts import Window
from inspan.memory.transcripts.finding import READER_OPENING

MAX_PROPOSALS = 200
MIN_QUOTE_CHARS = 4

_RELATED_NOTES = 8
_LISTED = 50


@dataclass(frozen=True)
class Proposal:
    key: str
    title: str
    body: str
    quote: str


@dataclass(frozen=True)
class Proposals:
    proposals: list[Proposal]


def background(layout: Layout, window: Window) -> str:
    """What the store and the inbox hold that bears on `window`."""

    def from_store(index: Index) -> dict[str, str]:
        hits = best_of_each_note(search(index, window.text, _RELATED_NOTES, None))
        notes = (f"key: {hit.path.removesuffix('.md')}\n{masked(hit.text)[:2000]}" for hit in hits)
        return {"areas": ", ".join(areas(index)), "related-notes": "\n\n".join(notes)}

    with opened(layout) as state:
        waiting = list(state.keys().items())[:_LISTED]
    parts = with_index(layout, from_store) | {
        "schemas-that-notes-must-meet": "\n\n".join(map(str, Schemas(layout).written)),
        "candidates-waiting-for-review": "\n".join(f"- {key}: {title}" for key, title in waiting),
        "rejected-before-and-not-to-be-proposed-again": "\n".join(f"- {each}" for each in rejections(layout)),
    }
    return masked("\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in parts.items() if text))


def prompt(policy: str, background: str, window: Window) -> str:
    template = Path(__file__).with_name("reader.md").read_text(encoding="utf-8")
    place = {"first": window.line_start, "last": window.line_end, "window": window.text}
    return Template(template).substitute(place, opening=READER_OPENING, policy=policy, background=background)


def verify(layout: Layout, window: Window, given: list[Proposal]) -> tuple[list[Offer], list[str]]:
    """The proposals that stand, with the lines of their quotes; and why each of the others does not."""
    if len(given) > MAX_PROPOSALS:
        return [], [f"there are {len(given)} proposals, and the limit is {MAX_PROPOSALS}"]
    offers, faults = [], []
    for each in given:
        try:
            if len(each.quote.strip()) < MIN_QUOTE_CHARS:
                raise BadCall(f"{each.key!r:.100}: the quote is too short to support anything; give a sentence")
            if not (lines := window.locate(each.quote) or window.locate(masked(each.quote))):
                raise BadCall(f"{each.key!r:.100}: the quote is not in the conversation; copy it exactly, or drop it")
            offers.append(cleaned(layout, Offer(each.key, each.title, each.body, window.session, *lines, each.quote)))
        except BadCall as error:
            faults.append(str(error))
    return offers, faults
