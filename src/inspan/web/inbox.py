"""The memory inbox. Each action carries the candidate as it was on screen, and is answered with that one card."""

from __future__ import annotations

import re
from bisect import bisect_right
from hashlib import sha256

from starlette.requests import Request
from starlette.responses import Response

from inspan import InspanError
from inspan.memory import Candidate, Changed
from inspan.memory.inbox.merging import merge
from inspan.memory.project import ProjectStore
from inspan.web.rendering import page, url
from inspan.web.routing import Form

_PAGE = 20


def waiting(request: Request) -> int:
    """How many candidates there are. What is wrong with a store is told on the inbox's own page."""
    try:
        return len(_store(request).inbox.keys())
    except InspanError:
        return 0


def show(request: Request) -> Response:
    store, query = _store(request), request.query_params
    keys = store.inbox.keys()
    if card := query.get("card"):
        settled = [] if card in keys and query.get("said") != "settled" else store.inbox.settlements(card)
        chosen = [card] if card in keys and not settled else []
    else:
        # By key, not by number: each card that is settled would move an unread one to the page before.
        chosen = keys[bisect_right(keys, query.get("after", "")) :][:_PAGE]
        latest = {each.key: each for each in reversed(store.inbox.settlements(limit=_PAGE)) if each.key not in keys}
        settled = list(reversed(latest.values()))
    candidates = store.inbox.candidates(*chosen) if chosen else []
    return page(
        request, "inbox.html", store=str(store.path), keys=keys, candidates=candidates, settled=settled,
        lost=store.inbox.left_behind(), card_id=_card_id,
    )  # fmt: skip


def settle(request: Request, form: Form) -> str:
    """Keep, skip or only save. Whichever it is, what was typed in the note is saved first."""
    inbox, verb = _store(request).inbox, request.url.path.rpartition("/")[2]
    key, digest = request.query_params.get("key", ""), request.query_params.get("digest", "")
    shown, reason = form.get("shown"), form.get("reason", "")
    typed = form.get("note")
    if typed == shown or (verb == "skip" and not (typed or "").strip()):
        typed = None

    def card(said: str) -> str:
        return url(request, "memory", card=key, said=said, reason=reason or None)

    if key not in inbox.keys():  # noqa: SIM118
        if not (earlier := inbox.settlements(key)):
            raise Changed(f"{key} is no longer in the inbox: it was renamed or merged. Reload the page to find it.")
        if typed is not None or reason:
            raise Changed(f"{key} was already {earlier[0].outcome}, so what you typed here was not saved.")
        return card("already")
    [now] = inbox.candidates(key)
    seen = now.digest == digest or (shown is not None and _only_gained_links(now, shown))
    if typed is not None and now.digest != digest:
        typed = merge(shown, typed, now.note)
    digest = now.digest if typed is None else inbox.edit(key, typed, digest=now.digest)
    if not seen:
        return card("changed" if typed is None else "carried")
    if verb == "edit":
        return card("unedited" if typed is None else "edited")
    if verb == "skip":
        inbox.skip(key, digest=digest, reason=reason)
    elif (now if typed is None else inbox.candidates(key)[0]).problems:
        return card("unfit")
    else:
        inbox.keep(key, digest=digest)
    return card("settled")


def undo(request: Request, form: Form) -> str:
    query = request.query_params
    key = _store(request).inbox.undo(query.get("key", ""), digest=query.get("digest", ""))
    return url(request, "memory", card=key, said="undone")


def _only_gained_links(now: Candidate, shown: str) -> bool:
    """Keeping `db/x` links it from `db`. That is the reader's own doing, and leaves the card of `db` as it was read."""
    link = re.compile(rf"\[.*\]\({re.escape(now.key.rpartition('/')[2])}/\S+\)")
    old, new = shown.splitlines(), now.note.splitlines()
    # A link that the note does not have yet is part of a proposal, and has not been read.
    proposed = {line[1:] for line in now.diff.splitlines() if line[:1] == "+"} if now.diff else set(new)
    ignored = {"", *filter(link.fullmatch, {*old, *new} - (proposed - {*old}))}
    return [line for line in old if line not in ignored] == [line for line in new if line not in ignored]


def _store(request: Request) -> ProjectStore:
    return ProjectStore(request.app.state.store)


def _card_id(key: str) -> str:
    return f"card-{sha256(key.encode()).hexdigest()[:16]}"
