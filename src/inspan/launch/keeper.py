"""The process that owns a launch: it outlives the controller, enforces the limits, and leaves no descendant.

It takes one request per line on stdin and answers each with the launch's ending. Serving launches one after another
saves starting a Python for each. It exits when the controller has gone and its own launch has ended.
"""

from __future__ import annotations

import errno
import json
import math
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from inspan.launch import record
from inspan.launch.processes import is_wrapper
from inspan.launch.stall import Stall
from inspan.launch.system import tree_of, try_lock
from inspan.launch.terminal import Gone, Terminal

if TYPE_CHECKING:
    from inspan.launch.sandbox.enclosure import Enclosure

STOP_GRACE = 3.0
"""Seconds between SIGTERM and SIGKILL."""
_WRAPPER_GRACE = 0.02
"""Seconds for the first process of a sandbox to follow its program. That is quicker than to search for it."""
_SANDBOX_TRIES = 5
"""A sandbox fails to start if something that it covers, such as a socket, goes away at that moment."""
_FULL_BYTES = 2**16
_LONGEST_WAIT = 3600.0
_TERMINAL_POLL = 0.25
_SCRIPT_FAULTS: dict[int | None, str | None] = {
    errno.EACCES: "it is not executable; chmod +x it",
    errno.ENOENT: "its #! line names no program; check it, and save the file with Unix line endings",
    errno.ENOEXEC: "it does not begin with a #! line; add one, and save the file without a BOM",
}


class Signals:
    """Makes a stop request and a child's death wake `select`."""

    def __init__(self) -> None:
        self.stop = False
        self.wakeup, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "stop", True))


class Watch:
    """One worker, from its start until nothing of it is left."""

    def __init__(self, request: dict[str, Any], signals: Signals, cleanup: ExitStack) -> None:
        folder = Path(request["folder"])
        self.request = request
        self.signals = signals
        self.write_error: OSError | None = None
        files = [cleanup.enter_context((folder / name).open("wb")) for name in ("stdout", "stderr")]
        self.terminal = Terminal(Path(request["terminal"]), cleanup) if "terminal" in request else None
        self.enclosure = _enclosure(request, cleanup)
        self.is_wrapped = bool(self.enclosure and self.enclosure.is_wrapped)
        self.tree = tree_of(folder)
        argv, env, workdir = request["argv"], request["env"], request["workdir"]
        env = self.terminal.described_in(env) if self.terminal else env
        with (folder / "prompt.md").open("rb") as prompt:
            spawn = partial(self.terminal.spawn if self.terminal else _spawn, stdin=prompt, cwd=workdir)
            self.worker = self.enclosure.start(spawn, argv, env, workdir) if self.enclosure else spawn(argv, env=env)
        pipes = [cleanup.enter_context(pipe) for pipe in (self.worker.stdout, self.worker.stderr) if pipe]
        self.sinks: dict[int, BinaryIO] = {pipe.fileno(): file for pipe, file in zip(pipes, files, strict=False)}
        # The monotonic clock stands still while the machine sleeps, and ignores a clock that is set.
        self.timeout = request["timeout"] or math.inf
        self.deadline = time.monotonic() + self.timeout
        self.stall = Stall(request["stall"], folder, request["env"], self.tree.cpu_seconds)

    def run(self) -> dict[str, Any]:
        try:
            ending = self._wait()
            if ending["end"] != "exited":
                self._ask_to_stop()
            deadline = time.monotonic() + _WRAPPER_GRACE
            while self.is_wrapped and self._reap() and (left := deadline - time.monotonic()) > 0:
                self._pump(left)
        finally:
            while self._reap():
                self.tree.signal(signal.SIGKILL)
                self._pump(0.01)
        while self._pump(0):
            pass
        if self.write_error:
            ending = {"end": "blocked", "detail": f"cannot save the worker's output: {self.write_error.strerror}"}
        elif _is_full(self.request["folder"]):  # Whatever the worker did about it, its files may be cut off.
            ending = {"end": "blocked", "detail": "cannot save the worker's files: No space left on device"}
        if self.enclosure and (
            warnings := self.enclosure.sweep(self.request["workdir"], failed=ending.get("code") != 0)
        ):
            ending["warnings"] = warnings
        return ending

    def _wait(self) -> dict[str, Any]:
        lease = self.request["lease"]
        while True:
            unwatched = self.tree.follow(self.worker.pid)
            self._collect()
            now = time.monotonic()
            if self.worker.returncode is not None:
                code = self.worker.returncode
                return {"end": "exited", "code": self.enclosure.exit_code(code) if self.enclosure else code}
            if self.signals.stop or self.write_error or (self.terminal and self.terminal.is_gone):
                return {"end": "stopped"}
            leased = _lease_left(lease) if lease else _TERMINAL_POLL if self.terminal else _LONGEST_WAIT
            if leased <= 0:
                return {"end": "lost", "detail": "its lease ran out"}
            if now >= self.deadline:
                return {"end": "timeout", "detail": f"{self.timeout:g} seconds"}
            if self.stall.is_over:
                return {"end": "stalled", "detail": f"{self.stall.seconds:g} seconds"}
            if now < self.stall.next_look:
                self._pump(min(self.deadline - now, self.stall.next_look - now, leased, unwatched))
            else:
                self.stall.look()
                self._pump(0)  # A look takes time, in which the worker may have spoken.

    def _ask_to_stop(self) -> None:
        self.tree.signal(signal.SIGTERM, spares=is_wrapper if self.enclosure else None)
        deadline = time.monotonic() + STOP_GRACE
        while self._reap() and self.worker.returncode is None and (left := deadline - time.monotonic()) > 0:
            self._pump(left)

    def _reap(self) -> bool:
        """Returns whether any process of the launch lives."""
        return self._collect() or self.tree.has_strays()

    def _collect(self) -> bool:
        """Collect dead children. Returns whether any lives."""
        try:
            while (dead := os.waitpid(-1, os.WNOHANG))[0]:
                if dead[0] == self.worker.pid:
                    self.worker.returncode = os.waitstatus_to_exitcode(dead[1])
        except ChildProcessError:
            return False
        return True

    def _pump(self, seconds: float) -> bool:
        """Copy what the worker has printed. Returns whether there was anything to read."""
        ready = select.select([self.signals.wakeup, *self.sinks], [], [], seconds)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 16)
            if descriptor == self.signals.wakeup:
                continue
            if not data:
                del self.sinks[descriptor]
                continue
            self.stall.hear()
            try:
                while data:
                    data = data[os.write(self.sinks[descriptor].fileno(), data) :]
            except OSError as error:
                self.write_error = error
        return bool(ready)


def keep(request: dict[str, Any], signals: Signals) -> dict[str, Any]:
    folder = Path(request["folder"])
    signals.stop = False
    with ExitStack() as cleanup:
        lock = try_lock(folder / record.LOCK)
        if lock is not None:
            cleanup.callback(os.close, lock)
        if lock is None or record.has_started(folder):
            return {"end": "unstarted", "time": time.time()}
        os.write(lock, b"%d\n" % os.getpid())
        record.mark_started(folder)
        ending = _start_and_watch(request, signals)
        # A live controller syncs what it accepts. With none, the work must be able to wait out a power cut.
        record.write_exit(folder, ending, durable=os.getppid() != request["controller"])
        return ending


def _start_and_watch(request: dict[str, Any], signals: Signals, tries: int = _SANDBOX_TRIES) -> dict[str, Any]:
    with ExitStack() as cleanup:
        try:
            watch = Watch(request, signals, cleanup)
        except OSError as error:
            return _unstartable(request, error)
        except Gone:
            return {"end": "stopped", "time": time.time()}
        ending = {**watch.run(), "time": time.time()}
        failure = (
            watch.enclosure.start_error(request["argv"][0]) if watch.enclosure and ending.get("code") == 1 else None
        )
    if failure and not failure.filename and tries > 1:
        return _start_and_watch(request, signals, tries - 1)
    return _unstartable(request, failure) if failure else ending


def _spawn(argv: list[str], **options: Any) -> subprocess.Popen[Any]:
    return subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True, **options)


def _enclosure(request: dict[str, Any], cleanup: ExitStack) -> Enclosure | None:
    if "sandbox" not in request:
        return None
    from inspan.launch.sandbox.enclosure import enclose

    return enclose(request["sandbox"], Path(request["folder"]), cleanup)


def _is_full(folder: str) -> bool:
    disk = os.statvfs(folder)
    return disk.f_blocks > 0 and (disk.f_bavail if os.geteuid() else disk.f_bfree) * disk.f_frsize < _FULL_BYTES


def _lease_left(lease: dict[str, Any]) -> float:
    try:
        return float(Path(lease["file"]).stat().st_mtime + lease["seconds"] - time.time())
    except FileNotFoundError:
        return 0


def _unstartable(request: dict[str, Any], error: OSError) -> dict[str, Any]:
    program = request["argv"][0]
    if error.filename != program:
        return _blocked(f"cannot start {program}", error)
    cause = error.strerror
    if Path(request["workdir"], program).is_file():
        elsewhere = "/" not in program and error.errno == errno.ENOENT
        cause = f"it is not on PATH; write ./{program}" if elsewhere else _SCRIPT_FAULTS.get(error.errno, cause)
    return {"end": "blocked", "detail": f"cannot start {program}: {cause}"[:500], "time": time.time()}


def _blocked(what: str, error: OSError) -> dict[str, Any]:
    where = f" ({error.filename})" if error.filename else ""
    return {"end": "blocked", "detail": f"{what}: {error.strerror}{where}"[:500], "time": time.time()}


def main() -> None:
    signals = Signals()
    for line in sys.stdin.buffer:
        if not line.endswith(b"\n"):
            return  # The controller died in the middle of a request.
        request = json.loads(line)
        try:
            ending = keep(request, signals)
        except OSError as error:
            ending = _blocked("cannot write the launch's folder", error)
        with suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), json.dumps(ending).encode() + b"\n")


if __name__ == "__main__":
    main()
