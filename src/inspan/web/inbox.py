"""The memory inbox. Each action carries the digest of the candidate that was on screen."""

from __future__ import annotations

from starlette.requests import Request
from starlette.responses import Response

from inspan import InspanError
from inspan.memory import Store
from inspan.web.rendering import page, url
from inspan.web.routing import Form, Slice

_PAGE = 20


def waiting(request: Request) -> int:
    """How many candidates there are. What is wrong with a store is told on the inbox's own page."""
    try:
        return len(_store(request).inbox.keys())
    except InspanError:
        return 0


def show(request: Request) -> Response:
    store = _store(request)
    keys = Slice.of(store.inbox.keys(), request, _PAGE)
    candidates = store.inbox.candidates(*keys.rows) if keys.rows else []
    return page(request, "inbox.html", store=str(store.path), keys=keys, candidates=candidates)


def keep(request: Request, form: Form) -> str:
    key, digest = _seen(request)
    return _back(request, news=f"Kept {_store(request).inbox.keep(key, digest=digest)}. Nothing is committed.")


def skip(request: Request, form: Form) -> str:
    key, digest = _seen(request)
    _store(request).inbox.skip(key, digest=digest, reason=form.get("reason", ""))
    return _back(request, news=f"Skipped {key}. It will not be offered again.")


def edit(request: Request, form: Form) -> str:
    key, digest = _seen(request)
    _store(request).inbox.edit(key, form.get("note", ""), digest=digest)
    return _back(request, news=f"Saved your edit of {key}. It is not kept yet.")


def _store(request: Request) -> Store:
    return Store(request.app.state.store)


def _seen(request: Request) -> tuple[str, str]:
    return request.query_params.get("key", ""), request.query_params.get("digest", "")


def _back(request: Request, **news: str) -> str:
    return url(request, "memory", page=request.query_params.get("page"), **news)
