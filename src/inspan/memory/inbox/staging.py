"""The way into the inbox."""

from __future__ import annotations

from inspan import BadCall
from inspan._secrets import masked
from inspan.memory.inbox.state import Offer, Staging, State
from inspan.memory.layout import Layout, clean_key
from inspan.memory.notes.parsing import Note

MAX_TITLE_CHARS = 300
MAX_BODY_CHARS = 1_000_000


def cleaned(layout: Layout, offer: Offer) -> Offer:
    """`offer` with its secrets masked, or BadCall if it could never be a note."""
    key = clean_key(offer.key)
    layout.file(key)
    if masked(key) != key:
        raise BadCall("the key looks like a secret; choose another")
    if max(len(offer.body), len(offer.quote)) > MAX_BODY_CHARS:
        raise BadCall(f"{key}: the body or quote is over the limit of {MAX_BODY_CHARS:,} characters; split the note")
    title, session = one_line(_safe(offer.title)), one_line(_safe(offer.session))
    body = _safe(offer.body).removeprefix("\ufeff").lstrip("\n").rstrip()
    if not 0 < len(title) <= MAX_TITLE_CHARS or not session:
        raise BadCall(f"{key}: a proposal needs a source, and a title of 1 to {MAX_TITLE_CHARS} characters")
    note = Note.parse(key, body)
    if note.warning or not note.blocks:
        raise BadCall(f"{key}: the body {f'has {note.warning}' if note.warning else 'is empty'}")
    return offer._replace(key=key, title=title, body=body, session=session, quote=_safe(offer.quote))


def stage(layout: Layout, state: State, offer: Offer) -> Staging:
    """Add a cleaned offer, unless the same one is waiting, was skipped, or was kept in a note that still exists."""
    if earlier := state.earlier(offer):
        outcome, key = earlier
        if outcome != "kept" or any((root / f"{key}.md").exists() for root in layout.roots()):
            return outcome
    state.add(offer)
    return "staged"


def one_line(text: str) -> str:
    return " ".join(_storable(text[: 10 * MAX_TITLE_CHARS]).split())


def _safe(text: str) -> str:
    return masked(_storable(text))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode().replace("\r\n", "\n").replace("\0", "")
