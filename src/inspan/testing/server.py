"""A model on loopback that answers from a script, so that real agent CLIs run with no account."""

from __future__ import annotations

import contextlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, TypeAlias

from inspan.core.model.errors import BadCall
from inspan.testing import wire
from inspan.testing.request import Api, Json, Request
from inspan.testing.turn import Turn, tool_call

Turns: TypeAlias = Turn | str | Sequence[Turn | str]
Script: TypeAlias = Turns | Callable[[Request], Turns]

_APIS: dict[str, Api] = {
    "/messages": "anthropic",
    "/responses": "responses",
    "/chat/completions": "chat",
    ":streamGenerateContent": "gemini",
    ":generateContent": "gemini",
}


class ModelServer:
    """Serves `script` inside a `with` block, in the Anthropic, OpenAI (Responses, chat) and Gemini formats.

    A list gives one turn to each request, in order. A function is called with each request, from several threads at
    once; if it returns a list, the turn is chosen by the number of tool results since the latest prompt, so each
    conversation walks that list on its own. In both, text stands for `Turn(text)` and the last turn repeats.
    """

    requests: list[Request]
    """Every model request so far, oldest first."""

    def __init__(self, script: Script = "Done.") -> None:
        self.requests = []
        self._arrival = threading.Condition()
        self._closing = threading.Event()
        self._errors: list[Exception] = []
        self.play(script)

    def play(self, script: Script) -> None:
        """Answer from the start of another script."""
        with self._arrival:
            self._script, self._first = script, len(self.requests)

    def wait_for_requests(self, count: int, *, timeout: float = 120) -> None:
        """Block until that many requests have arrived in all."""
        with self._arrival:
            if not self._arrival.wait_for(lambda: len(self.requests) >= count, timeout):
                raise TimeoutError(f"the model had {len(self.requests)} of {count} requests after {timeout} s")

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self) -> Self:
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), lambda *connection: _Handler(self, *connection))
        self._http.socket.listen(128)  # The default backlog of 5 drops connections when many jobs start at once.
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self._errors:
            raise self._errors[0]

    def _turn_for(self, request: Request) -> Turn:
        with self._arrival:
            script, position = self._script, len(self.requests) - self._first
            self.requests.append(request)
            self._arrival.notify_all()
        try:
            if callable(script):
                script, position = script(request), len(request.results)
            turn = _pick(script, position)
            tool_call(turn, request.harness)
        except Exception as error:
            # Raised again in the test's own thread. No client retries a 400, so the test gets there soon.
            self._errors.append(error)
            return Turn(f"The script raised {error!r}", status=400)
        return turn


def _pick(turns: Turns, position: int) -> Turn:
    if isinstance(turns, list | tuple) and turns:
        turns = turns[min(position, len(turns) - 1)]
    if not isinstance(turns, Turn | str):
        raise BadCall(f"a script gives a Turn, text, or a list of them, not {turns!r}")
    return Turn(turns) if isinstance(turns, str) else turns


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, model: ModelServer, *connection: Any) -> None:
        self._model = model
        with contextlib.suppress(ConnectionError):  # Tests kill clients on purpose.
            super().__init__(*connection)

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        self._send(404, {}, {"error": {"message": f"The scripted model has no {self.path}"}})

    def do_POST(self) -> None:
        data = self._read_body()
        path = self.path.partition("?")[0]
        if path.endswith(("/count_tokens", ":countTokens")):
            return self._send(200, {}, {"input_tokens": 100, "totalTokens": 100})
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        if api is None:
            return self.do_GET()
        try:
            body = dict(json.loads(data))
        except (TypeError, ValueError):
            return self._send(400, {}, {"error": {"message": "The body is not a JSON object"}})
        harness = path.split("/")[2] if path.startswith("/cli/") else None
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        request = Request(api, harness, model, body, {name.lower(): value for name, value in self.headers.items()})
        return self._answer(request, streamed=bool(body.get("stream")) or path.endswith(":streamGenerateContent"))

    def _answer(self, request: Request, *, streamed: bool) -> None:
        self.close_connection = True
        turn = self._model._turn_for(request)
        if turn.hang:
            self._model._closing.wait()
        elif turn.status is not None or turn.limit_until is not None:
            status, headers, body = wire.failure(request.api, turn)
            self._send(status, {**headers, **turn.headers}, body)
        elif streamed:
            self._stream(request, turn)
        elif not turn.cut:
            self._send(200, turn.headers, wire.whole(request, turn))

    def _read_body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _stream(self, request: Request, turn: Turn) -> None:
        frames = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in wire.stream(request, turn)
        ]
        data = ("".join(frames) + ("data: [DONE]\n\n" if request.api == "chat" else "")).encode()
        self._start(200, {"content-type": "text/event-stream", **turn.headers}, len(data))
        self.wfile.write(frames[0].encode() if turn.cut else data)

    def _send(self, status: int, headers: Mapping[str, str], body: Json) -> None:
        data = json.dumps(body).encode()
        self._start(status, {"content-type": "application/json", **headers}, len(data))
        self.wfile.write(data)

    def _start(self, status: int, headers: Mapping[str, str], length: int) -> None:
        self.send_response(status)
        for name, value in {**headers, "content-length": str(length), "connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()
