"""Who may talk to the page, and what a browser may do with its replies."""

from __future__ import annotations

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inspan.web.rendering import refusal

MAX_BODY_BYTES = 16 * 2**20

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

        fault = self._fault(Request(scope))
        await (refusal(*fault) if fault else self._app)(scope, receive, send_guarded)

    def _fault(self, request: Request) -> tuple[int, str] | None:
        host, length = request.headers.get("host", ""), request.headers.get("content-length")
        if not _LOOPBACK.fullmatch(host):
            return 403, "This page answers only as 127.0.0.1 or localhost."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "This request came from another site."
        if not secrets.compare_digest(request.query_params.get("token", "").encode(), self._token.encode()):
            return 403, "This address lacks the token, or has an old one. Open the address that `inspan ui` printed."
        if request.method == "POST" and ("transfer-encoding" in request.headers or int(length or 0) > MAX_BODY_BYTES):
            return 413, f"A form must state its length, of at most {MAX_BODY_BYTES // 2**20} MiB."
        return None
