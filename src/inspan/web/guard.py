"""Who may talk to the page, and what a browser may do with its replies."""

from __future__ import annotations

import re
import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspan.web.rendering import refusal

MAX_BODY_BYTES = 16 * 2**20
_TICKET_SECONDS = 60

# Any port, so that an SSH tunnel works. A name that only resolves to loopback is DNS rebinding.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",  # With no-referrer, a browser posts the page's own forms with `Origin: null`.
    "cross-origin-resource-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
}


class Guard:
    """The token is in every URL and never in a cookie: a browser sends a cookie to every port of a host,
    so a dev server that a worker started would get it."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token
        self._ticket, self._ticket_ends = "", 0.0

    def ticket(self) -> str:
        """It buys the token once, and soon. A browser's command line shows in `ps` for as long as that runs."""
        self._ticket, self._ticket_ends = secrets.token_urlsafe(24), time.monotonic() + _TICKET_SECONDS
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        own_file = scope["path"].startswith("/static/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # The page's own files cannot go stale, because their addresses hold this server's token.
                headers["cache-control"] = "private, max-age=86400" if own_file else "no-store"
            await send(message)

        await (self._own_reply(Request(scope)) or self._app)(scope, receive, send_guarded)

    def _own_reply(self, request: Request) -> Response | None:
        host, length = request.headers.get("host", ""), request.headers.get("content-length")
        if not _LOOPBACK.fullmatch(host):
            return refusal(403, "This page answers only as 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "This request came from another site.")
        if time.monotonic() < self._ticket_ends and _has(request, "ticket", self._ticket):
            self._ticket_ends = 0
            return RedirectResponse(f"/?token={self._token}", 303)
        if not _has(request, "token", self._token):
            return refusal(
                403, "This address lacks the token, or has an old one. Open the address that `inspan ui` printed."
            )
        if request.method == "POST" and ("transfer-encoding" in request.headers or int(length or 0) > MAX_BODY_BYTES):
            return refusal(413, f"A form must state its length, of at most {MAX_BODY_BYTES // 2**20} MiB.")
        return None


def _has(request: Request, name: str, secret: str) -> bool:
    return secrets.compare_digest(request.query_params.get(name, "").encode(), secret.encode())
