"""Serves the model, and fails as a test asks."""

import json
import re
import socketserver
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlencode, urlsplit

from lane.github import rest
from lane.github.graphql import GraphQL
from lane.github.model import Model, Refused

_FAILURES = {403: "You have exceeded a secondary rate limit", 404: "Not Found", 502: "Server Error"}


class GitHub(Model):
    def __init__(self, bare, socket):
        super().__init__(bare)
        self.effects = []
        """The name and input of each mutation that was asked for, even in vain."""
        self.asked = Counter()
        self.downloads = {}
        self.on = {}
        """Functions by operation, called once it is done and before gh is answered; or, as `NAME:before`, first."""
        self.failures = {}
        """By operation, the statuses that its next requests get. With "lost", it is done and the answer is a 502.
        Any other text is a refusal."""
        self.lock = threading.RLock()
        """Hold it to change several things at once under a running lane."""
        self._server = socketserver.ThreadingUnixStreamServer(str(socket), lambda *args: _Handler(self, *args))
        self._server.daemon_threads = True
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def count(self, effect):
        return [name for name, _ in self.effects].count(effect)

    def after(self, operation, times, act):
        """Call `act` once, when the operation has been done so many more times."""
        due = self.asked[operation] + times
        self.on[operation] = lambda: self.asked[operation] == due and act()

    def serve(self, operation, work):
        with self.lock:
            failure = (self.failures.get(operation) or [None]).pop(0)
            if failure in _FAILURES:
                raise _Failed(failure)
            if failure not in (None, "lost"):
                raise Refused(failure, 403)
            self.on.get(f"{operation}:before", lambda: None)()
            self.catch_up()
            answer = work()
            self.asked[operation] += 1
            self.on.get(operation, lambda: None)()
        if failure == "lost":
            raise _Failed(502)
        return answer


class _Failed(Exception):
    pass


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, github, *connection):
        self.github = github
        super().__init__(*connection)

    def handle_one_request(self):
        with suppress(ConnectionError):  # The test has killed gh.
            try:
                super().handle_one_request()
            except _Failed as failed:
                [status] = failed.args
                self._reply({"message": _FAILURES[status]}, status)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        query, variables = request["query"], request.get("variables") or {}
        kind, operation = re.search(r"(query|mutation)\s+(\w+)", query).groups()

        def work():
            if kind == "mutation":
                self.github.effects.append((operation, variables.get("input", variables)))
            return GraphQL(self.github).answer(operation, query, variables)

        try:
            self._reply({"data": self.github.serve(operation, work)})
        except Refused as refusal:
            self._reply({"errors": [{"message": str(refusal)}]})

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path in self.github.downloads:
            self._reply(self.github.downloads.pop(url.path))
            return
        query = parse_qs(url.query)
        page = int(query.get("page", [1])[0])
        name, read = rest.resource(self.github, url.path, query)
        try:
            body, more = self.github.serve(name, lambda: read(page))
        except Refused as refusal:
            self._reply({"message": str(refusal)}, refusal.status)
        else:
            if isinstance(body, bytes):  # GitHub sends the reader on to its storage, by a link that soon expires.
                self.github.downloads[f"/download{url.path}"] = body
                self._reply(b"", 302, Location=f"https://storage.example/download{url.path}")
            else:
                following = f"https://api.github.com{url.path}?{urlencode(query | {'page': page + 1}, doseq=True)}"
                self._reply(body, **{"Link": f'<{following}>; rel="next"'} if more else {})

    def _reply(self, reply, status=200, **headers):
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if body is reply else "application/json")
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
