"""Starts a process in bubblewrap, or under Landlock."""

from __future__ import annotations

import errno
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from tempfile import TemporaryFile

from inspan.launch.processes import SANDBOX
from inspan.launch.sandbox import bubblewrap, landlock
from inspan.launch.sandbox.enclosure import Child, Enclosure, Spawn, script, temporary_in

_ERRORS = {os.strerror(number): number for number in errno.errorcode}


class InBubblewrap(Enclosure):
    def start(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> Child:
        self._status, arguments = self._unnamed_file(), self._unnamed_file()
        words = [*bubblewrap.isolation(), *bubblewrap.mounts(self._plan["rules"]), "--chdir", workdir]
        words += ["--json-status-fd", str(self._status)]
        passed, env = [self._status, arguments], {**env, **temporary_in("/tmp")}
        with ExitStack() as until_started:
            if proxy := self._proxy:
                channel = until_started.enter_context(proxy.listen_inside())
                words.append("--unshare-net")
                passed.append(channel.fileno())
                env |= proxy.variables
                argv = [*script("listen.py"), str(channel.fileno()), ",".join(map(str, proxy.ports)), *argv]
            # bubblewrap itself runs outside, so no variable may tell the loader where its libraries are.
            for name in [name for name in env if name.startswith("LD_")]:
                words += ["--setenv", name, env.pop(name)]
            os.pwrite(arguments, b"".join(os.fsencode(word) + b"\0" for word in words), 0)
            argv, bwrap = [SANDBOX, "--args", str(arguments), "--", *argv], self._plan["programs"][0]
            # Landlock binds only the thread that asks, and its children. A thread costs less than a fork.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(landlock.close_abstract_sockets).result()
                return thread.submit(spawn, argv, executable=bwrap, env=env, pass_fds=passed).result()

    def start_error(self, program: str) -> OSError | None:
        if b"exit-code" in os.pread(self._status, 4096, 0):  # It states one only for a program that ran.
            return None
        with self._folder.stderr.open(errors="replace") as stderr:
            said = stderr.readline(500).strip()
        if said.startswith("bwrap: execvp "):
            cause = said.rpartition(": ")[2]
            return OSError(_ERRORS.get(cause), cause, program)
        return OSError(None, said) if said.startswith("bwrap: ") else None

    def _unnamed_file(self) -> int:
        return self._cleanup.enter_context(TemporaryFile(dir=self._folder.path)).fileno()


class UnderLandlock(Enclosure):
    is_wrapped = False

    def start(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> Child:
        private = self._private_folder()
        env, ports = {**env, **temporary_in(private)}, None
        if proxy := self._proxy:
            proxy.listen_here()
            env, ports = env | proxy.variables, proxy.ports
        ruleset = self._owned(landlock.ruleset({**self._plan["rules"], private: "write"}, ports))

        def restrict() -> None:
            landlock.drop_capabilities()
            landlock.restrict(ruleset)

        return spawn(argv, env=env, preexec_fn=restrict)
