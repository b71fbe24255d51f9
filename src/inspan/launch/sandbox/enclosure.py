"""The keeper's side: starts a process by its plan, and clears up after it."""

from __future__ import annotations

import errno
import fcntl
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from inspan.core.model.folder import LaunchFolder
from inspan.launch.processes import SANDBOX
from inspan.launch.sandbox import bubblewrap, landlock, refusals
from inspan.launch.sandbox.placeholders import placeholder
from inspan.launch.sandbox.plan import Plan
from inspan.launch.sandbox.planted import Planted

if TYPE_CHECKING:
    from inspan.launch.sandbox.proxy import Proxy

Spawn: TypeAlias = Callable[..., subprocess.Popen[bytes]]
_TEMPORARY = ("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR")
_LISTEN = (os.path.realpath(sys.executable), "-I", "-S", str(Path(__file__).resolve().with_name("listen.py")))
_ERRORS = {os.strerror(number): number for number in errno.errorcode}


class Enclosure:
    def __init__(self, plan: Plan, folder: Path, cleanup: ExitStack) -> None:
        self._plan = plan
        self._folder = folder
        self._cleanup = cleanup
        fcntl.flock(self._owned(os.open(plan["cache"], os.O_RDONLY)), fcntl.LOCK_SH)  # Against `gc`.
        self._planted = Planted(plan["watched"], plan["rules"])
        self._is_gone: dict[str, Callable[[], bool]] = {}
        self._status: int | None = None
        self._proxy = self._open_proxy()
        self.is_wrapped = plan["bwrap"] is not None
        """Whether the child is bubblewrap, which hands on no signal and dies of any."""

    def start(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> subprocess.Popen[bytes]:
        if bwrap := self._plan["bwrap"]:
            for path in self._plan["placeholders"]:
                self._is_gone[path] = self._cleanup.enter_context(placeholder(path))
            return self._in_bubblewrap(spawn, bwrap, argv, env, workdir)
        return self._under_landlock(spawn, argv, env)

    def sweep(self, workdir: str, *, failed: bool) -> list[str]:
        """Call it once every process has ended. Returns what the user should know."""
        folder = LaunchFolder(self._folder)
        said = (folder.problem, folder.stdout, folder.stderr)
        refusal = refusals.explain(said, self._plan["rules"], Path(workdir), failed=failed)
        refused = (self._proxy.refusal if self._proxy else None, refusal)
        uncovered = [path for path, is_gone in self._is_gone.items() if is_gone()]
        return [*self._plan["warnings"], *self._planted.set_aside(uncovered), *filter(None, refused)]

    def start_error(self, program: str) -> OSError | None:
        """After an exit: why the program never ran. bubblewrap states an exit code only for one that did."""
        if self._status is None or b"exit-code" in os.pread(self._status, 4096, 0):
            return None
        with (self._folder / "stderr").open(errors="replace") as stderr:
            said = stderr.readline(500).strip()
        if said.startswith("bwrap: execvp "):
            cause = said.rpartition(": ")[2]
            return OSError(_ERRORS.get(cause), cause, program)
        return OSError(None, said) if said.startswith("bwrap: ") else None

    def _open_proxy(self) -> Proxy | None:
        if self._plan["hosts"] is None:
            return None
        from inspan.launch.sandbox.proxy import Proxy

        return self._cleanup.enter_context(Proxy(self._plan["hosts"], self._plan["upstream"]))

    def _in_bubblewrap(
        self, spawn: Spawn, bwrap: str, argv: Sequence[str], env: Mapping[str, str], workdir: str
    ) -> subprocess.Popen[bytes]:
        self._status, arguments = (self._owned(os.memfd_create(name)) for name in ("status", "arguments"))
        words = [*bubblewrap.isolation(), *bubblewrap.mounts(self._plan["rules"]), "--chdir", workdir]
        words += ["--json-status-fd", str(self._status)]
        passed, env = [self._status, arguments], {**env, **dict.fromkeys(_TEMPORARY, "/tmp")}
        with ExitStack() as until_started:
            if proxy := self._proxy:
                channel = until_started.enter_context(proxy.listen_inside())
                words.append("--unshare-net")
                passed.append(channel.fileno())
                env |= proxy.variables
                argv = [*_LISTEN, str(channel.fileno()), ",".join(map(str, proxy.ports)), *argv]
            # bubblewrap itself runs outside, so no variable may tell the loader where its libraries are.
            for name in [name for name in env if name.startswith("LD_")]:
                words += ["--setenv", name, env.pop(name)]
            os.pwrite(arguments, b"".join(os.fsencode(word) + b"\0" for word in words), 0)
            argv = [SANDBOX, "--args", str(arguments), "--", *argv]
            # Landlock binds only the thread that asks, and its children. A thread costs less than a fork.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(landlock.close_abstract_sockets).result()
                return thread.submit(spawn, argv, executable=bwrap, env=env, pass_fds=passed).result()

    def _under_landlock(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        temporary = tempfile.TemporaryDirectory(prefix="inspan-", ignore_cleanup_errors=True)
        private = os.path.realpath(self._cleanup.enter_context(temporary))
        env, ports = {**env, **dict.fromkeys(_TEMPORARY, private)}, None
        if proxy := self._proxy:
            proxy.listen_here()
            env, ports = env | proxy.variables, proxy.ports
        ruleset = self._owned(landlock.ruleset({**self._plan["rules"], private: "write"}, ports))

        def restrict() -> None:
            landlock.drop_capabilities()
            landlock.restrict(ruleset)

        return spawn(argv, env=env, preexec_fn=restrict)

    def _owned(self, descriptor: int) -> int:
        self._cleanup.callback(os.close, descriptor)
        return descriptor
