"""An HTTP proxy for the allowed hosts alone. It runs in the keeper, so it outlives the controller. It reads no TLS."""

from __future__ import annotations

import base64
import re
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any, Self
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

_HOST = re.compile(r"[\w.-]{1,254}", re.ASCII)
"""Else a name could match a pattern and mean another host: the resolver stops at a NUL."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_PORT_INSIDE = 31280
_FIRST_FREE_PORT = 1024
_MAX_HEAD_BYTES = 2**16
_MAX_CONNECTIONS = 256
_CONNECT_SECONDS = 30
_MOST_NAMED = 10
_HOP_HEADERS = (b"connection:", b"proxy-connection:", b"proxy-authorization:")


class Proxy:
    def __init__(self, hosts: Sequence[str], upstream: Mapping[str, str]) -> None:
        self._allowed = [urlsplit(f"//{host}") for host in hosts]
        self._upstream = upstream
        self._loopback = {it.port or 0: it.hostname for it in self._allowed if it.hostname in _LOOPBACK}
        self._local = {port: host for port, host in self._loopback.items() if port >= _FIRST_FREE_PORT}
        """This machine's ports that are allowed. Programs reach them with no proxy."""
        self._port = next(port for port in range(_PORT_INSIDE, 2**16) if port not in self._local)
        self._open: set[socket.socket] = set()
        self._listener: socket.socket | None = None
        self._room = threading.Semaphore(_MAX_CONNECTIONS)
        self._refused: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for connection in list(self._open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)  # Wakes the thread that waits on it, which closes it.
        if self._listener:
            self._listener.close()  # macOS cannot shut one down.

    @property
    def ports(self) -> list[int]:
        return [self._port, *self._local]

    @property
    def variables(self) -> dict[str, str]:
        # A test's own server is inside. But if ports are allowed that cannot be served there, loopback is this machine.
        outside = self._loopback != self._local
        address = f"http://127.0.0.1:{self._port}"
        names = {"http_proxy": address, "https_proxy": address, "all_proxy": address}
        names["no_proxy"] = "" if outside else ",".join(_LOOPBACK)
        return names | {name.upper(): value for name, value in names.items()} | {"NODE_USE_ENV_PROXY": "1"}

    @property
    def refusal(self) -> str | None:
        """Over HTTPS, a program shows no more of the proxy's answer than its status."""
        flags = " ".join(f"--allow-host {host}" for host in sorted(self._refused))
        return f"the sandbox refused hosts that are not allowed. If the work needs one: {flags}" if flags else None

    def listen_here(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        self._port = listener.getsockname()[1]
        self._listener = listener
        self._attend(listener, self._accept, self._serve)

    def listen_inside(self) -> socket.socket:
        """Returns the channel on which `listen.py` is to send a listener for each of `ports`."""
        ours, theirs = socket.socketpair()
        self._attend(ours, self._receive)
        return theirs

    def _attend(self, connection: socket.socket, work: Callable[..., None], *arguments: Any) -> None:
        def attend() -> None:
            with connection, suppress(OSError):
                work(connection, *arguments)
            self._open.discard(connection)

        self._open.add(connection)
        threading.Thread(target=attend, daemon=True).start()

    def _receive(self, channel: socket.socket) -> None:
        for port, descriptor in zip(self.ports, socket.recv_fds(channel, 1, len(self.ports))[1], strict=False):
            serve = self._serve if port == self._port else self._forward
            self._attend(socket.socket(fileno=descriptor), self._accept, serve)

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        def in_turn(client: socket.socket) -> None:
            try:
                serve(client)
            finally:
                self._room.release()

        while self._room.acquire():
            self._attend(listener.accept()[0], in_turn)

    def _forward(self, client: socket.socket) -> None:
        port = client.getsockname()[1]
        with socket.create_connection((self._local[port], port), _CONNECT_SECONDS) as server:
            self._join(client, server)

    def _serve(self, client: socket.socket) -> None:
        head = _head(client)
        try:
            method, target, version = head[0].decode("ascii").split()
            tunnel = method == "CONNECT"
            url = urlsplit(f"https://{target}" if tunnel else target)
            host, port = url.hostname or "", url.port or (443 if tunnel else 80)
            if not _HOST.fullmatch(host.encode("idna").decode()):
                raise ValueError(host)
        except ValueError:
            return _refuse(client, "400 Bad Request", "this is not a request to an HTTP proxy")
        if not self._allows(host.rstrip("."), port):
            named = host.rstrip(".") if port in (80, 443) else f"{host.rstrip('.')}:{port}"
            if len(self._refused) < _MOST_NAMED:
                self._refused.add(named)
            return _refuse(client, "403 Forbidden", f"{named} is not an allowed host; add --allow-host {named}")
        if (via := self._upstream_for(url)) and via.scheme != "http":
            return _refuse(client, "502 Bad Gateway", f"your own proxy must be http://, not {via.scheme}://")
        try:
            server = socket.create_connection((via.hostname, via.port or 80) if via else (host, port), _CONNECT_SECONDS)
        except OSError as error:
            return _refuse(client, "502 Bad Gateway", f"cannot reach {host}: {error}")
        with server:
            if tunnel and not via:
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # The target is written anew, so that the next proxy reads the host that was checked.
                authority = f"{host}:{port}"
                path = url._replace(scheme="", netloc="").geturl() or "/"
                target = authority if tunnel else f"http://{authority}{path}" if via else path
                headers = [line for line in head[1:-1] if not line.lower().startswith(_HOP_HEADERS)]
                headers += [b"Connection: close\r\n"] * (not tunnel) + _authorization(via)
                server.sendall(b"".join([f"{method} {target} {version}\r\n".encode(), *headers, b"\r\n"]))
            if tunnel and via:
                client.sendall(b"".join(reply := _head(server)))
                if not re.match(rb"\S+ 2", reply[0]):  # The next proxy would take another request, unchecked.
                    return None
            return self._join(client, server)

    def _allows(self, host: str, port: int) -> bool:
        return any(fnmatchcase(host, it.hostname or "") and it.port in (None, port) for it in self._allowed)

    def _upstream_for(self, url: SplitResult) -> SplitResult | None:
        address = self._upstream.get(url.scheme)
        if not address or url.hostname in _LOOPBACK or proxy_bypass_environment(url.netloc, self._upstream):
            return None
        return urlsplit(address if "://" in address else f"http://{address}")

    def _join(self, client: socket.socket, server: socket.socket) -> None:
        server.settimeout(None)
        self._open.add(server)
        sending = threading.Thread(target=_copy, args=(client, server), daemon=True)
        sending.start()
        _copy(server, client)
        sending.join()
        self._open.discard(server)


def _head(connection: socket.socket) -> list[bytes]:
    with connection.makefile("rb", buffering=0) as stream:  # Unbuffered, so that the body stays in the socket.
        head = [stream.readline(_MAX_HEAD_BYTES)]
        while head[-1].strip() and sum(map(len, head)) < _MAX_HEAD_BYTES:
            head.append(stream.readline(_MAX_HEAD_BYTES))
    return head


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(2**16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _authorization(via: SplitResult | None) -> list[bytes]:
    if not (via and via.username):
        return []
    login = unquote(f"{via.username}:{via.password or ''}").encode()
    return [b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(login)]


def _refuse(client: socket.socket, status: str, reason: str) -> None:
    body = f"inspan's sandbox: {reason}\n".encode()
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)
