"""Starts a process in srt's sandbox, by way of `inside.py`."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from inspan.launch.processes import SANDBOX
from inspan.launch.sandbox import srt
from inspan.launch.sandbox.enclosure import Child, Enclosure, Spawn, script, temporary_in

_JAVA = "JAVA_TOOL_OPTIONS"
"""Java reads no proxy's variable. srt adds an agent to this one that does."""


class InSrt(Enclosure):
    def start(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> Child:
        is_open = self._proxy is None
        # On Linux, this machine's loopback is out of reach but by the proxy.
        proxy = self._proxy or self._open_proxy(["*"] if srt.ON_SEATBELT else ["*", "localhost"])
        proxy.listen_here()
        folder = self._private_folder("/tmp")  # Other launches cannot read there, and a socket's path must be short.
        words, own = srt.command(self._plan["programs"], self._plan["rules"], folder, proxy.ports, loopback=is_open)
        own |= {name: value for name, value in env.items() if name.startswith("INSPAN_") or name == _JAVA}
        addresses = [name for name, value in proxy.variables.items() if value.startswith("http:")]
        wanted = {
            "argv": argv,
            "workdir": workdir,
            "env": {**env, **temporary_in(f"{folder}/tmp"), **proxy.variables},
            "from_srt": {**dict.fromkeys(addresses, "HTTP_PROXY"), _JAVA: _JAVA},
        }
        self._file = self._owned(os.open(path := f"{folder}/tmp/launch", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600))
        with open(self._file, "w", closefd=False) as file:
            json.dump(wanted, file)
        return spawn([*words, *script("inside.py"), path, SANDBOX], env=own, cwd=folder)

    def exit_code(self, of_the_child: int) -> int:
        news = self._news()
        return code if isinstance(code := news.get("code"), int) else (news.get("started") and of_the_child) or 1

    def start_error(self, program: str) -> OSError | None:
        if (news := self._news()).get("started"):
            return None
        if error := news.get("error"):
            return OSError(*error)
        with self._folder.stderr.open(errors="replace") as stderr:
            return OSError(None, f"srt: {srt.complaint(stderr.read(5000))}")

    def _news(self) -> dict[str, Any]:
        with suppress(ValueError, TypeError):
            return dict(json.loads(os.pread(self._file, 2**13, 0)))
        return {}
