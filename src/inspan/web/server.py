"""The page's addresses, and serving them."""

from __future__ import annotations

import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from inspan import BadCall, InspanError
from inspan.web import decisions, inbox, launches, listing, messages, repairs, run_page
from inspan.web.guard import Guard
from inspan.web.rendering import STATIC, page
from inspan.web.routing import Mistakes, action

ROUTES = [
    Route("/", listing.show),
    Route("/runs/{run}", run_page.show),
    Route("/runs/{run}/file", run_page.file),
    Route("/runs/{run}/report", run_page.download),
    action("/runs/{run}/resume", run_page.resume),
    action("/runs/{run}/cancel", run_page.cancel),
    action("/runs/{run}/repair", repairs.repair),
    Route("/runs/{run}/decision", decisions.show),
    Route("/runs/{run}/decision/file", decisions.file),
    action("/runs/{run}/answer", decisions.answer),
    action("/runs/{run}/tell", messages.request_changes),
    action("/runs/{run}/launches/{launch}/tell", messages.to_job),
    Route("/runs/{run}/launches/{launch}", launches.show),
    Route("/runs/{run}/launches/{launch}/file", launches.file),
    Route("/memory", inbox.show),
    *(action(f"/memory/{verb}", inbox.settle) for verb in ("keep", "edit", "skip")),
    action("/memory/undo", inbox.undo),
    Mount("/static", StaticFiles(directory=STATIC)),
]


def serve(port: int, store: Path | None, announce: Callable[[str, str], None]) -> None:
    """Serve on loopback until interrupted. Port 0 is any free one.

    Once it can be opened, `announce` gets its address, and another that works only once, for a command line.
    `store` is the memory store whose inbox is shown; with None, the one found from the current directory.
    """
    token = secrets.token_urlsafe(24)
    app = Starlette(routes=ROUTES, exception_handlers=dict.fromkeys((HTTPException, InspanError, OSError), _explain))
    app.state.store = store
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise BadCall(f"cannot listen on port {port}: {error.strerror}; choose another --port, or none") from None
    with listener:
        guard, home = Guard(app, token), f"http://127.0.0.1:{listener.getsockname()[1]}/"
        announce(f"{home}?token={token}", f"{home}?ticket={guard.ticket()}")
        config = uvicorn.Config(
            guard,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_level="warning",
            access_log=False,
            timeout_graceful_shutdown=2,
        )
        uvicorn.Server(config).run([listener])


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif request.method == "POST":
        status, message = 409, str(error)
    else:
        status, message = 404 if isinstance(error, BadCall) else 500, str(error)
    reasons = error.reasons if isinstance(error, Mistakes) else {"": message}
    return page(request, "error.html", code=status, reasons=reasons)
