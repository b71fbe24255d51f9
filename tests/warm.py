"""Runs a Python script in a fork of an interpreter that has already imported inspan.

Imports are three quarters of a short command's time, and the tests run thousands. A fork is still a process of its own,
with its own session, variables, folder and pipes.
"""

import atexit
import gc
import os
import pkgutil
import re
import runpy
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from itertools import cycle
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

_READ_AT_START = re.compile(r"PYTHON.*|LANG|LC_.*|TZ|INSPAN_PORTABLE")
_PACKAGES = ("cli", "core", "runs", "harness", "workspace", "ask", "audit", "backlog", "lane", "memory")
_LEFT_OUT = ("_program", ".sitecustomize", ".semantic")
"""Programs of their own, and what needs an extra."""
_MODULES = ("inspan.launch.local", "inspan.launch.sandbox.planning", "inspan.testing")
_LIBRARIES = ("difflib", "jsonschema", "pathspec", "platformdirs.unix", "ruamel.yaml", "tomllib")


class Interpreters:
    """Two take turns, so that a run and its resume do not share the order of their sets. They end when we do."""

    def __init__(self, env, *further_modules):
        self._further_modules = further_modules
        self._env = _read_at_start(env)
        self._turns = cycle(self._start() for _ in range(2))
        self._choosing = threading.Lock()

    def suit(self, env):
        """Whether `env` has nothing that it is too late to give a fork."""
        return _read_at_start(env) == self._env

    def run(self, argv, *, env, cwd, stdin, timeout):
        """The exit code of `python ARGV`, and its two outputs."""
        (given, giving), (out, to_out), (err, to_err) = os.pipe(), os.pipe(), os.pipe()
        waiter, theirs = Pipe()
        with self._choosing, theirs:
            socket.send_fds(next(self._turns)[0], [b"."], [given, to_out, to_err, theirs.fileno()])
        for end in (given, to_out, to_err):
            os.close(end)
        with waiter:
            waiter.send((argv, env, Path(cwd).absolute()))
            pid = waiter.recv()
            _beside(_write, giving, stdin or b"")
            output = [_beside(_read, out), _beside(_read, err)]
            try:
                assert waiter.poll(timeout), f"timed out waiting for {argv}"
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
            return waiter.recv(), *(stream.result(timeout) for stream in output)

    def _start(self):
        ours, theirs = socket.socketpair()
        with theirs:
            # Python fits its streams to what they are at its start, and a script's are pipes.
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            argv = [sys.executable, "-P", __file__, str(theirs.fileno()), *self._further_modules]
            server = subprocess.Popen(argv, env=self._env, pass_fds=[theirs.fileno()], start_new_session=True, **pipes)
        assert ours.recv(1), server.communicate()[1].decode()
        return ours, server


def _read_at_start(env):
    return {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}


def _beside(function, *args):
    """In a thread that nobody joins, as whatever a script leaves behind may hold its pipes open."""
    future = Future()
    threading.Thread(target=lambda: future.set_result(function(*args)), daemon=True).start()
    return future


def _read(descriptor):
    with os.fdopen(descriptor, "rb") as pipe:
        return pipe.read()


def _write(descriptor, data):
    with suppress(BrokenPipeError), os.fdopen(descriptor, "wb") as pipe:
        pipe.write(data)


# The interpreter's side


def _import_inspan(further_modules):
    import psutil
    from pydantic import TypeAdapter

    for package in map(import_module, (f"inspan.{name}" for name in _PACKAGES)):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(_LEFT_OUT):
                import_module(module.name)
    for name in (*_MODULES, *_LIBRARIES, *further_modules):
        import_module(name)
    TypeAdapter(int).json_schema()  # pydantic loads the rest of itself on first use.
    assert psutil.Process().num_threads() == 1, "an import has started a thread, which a fork would lack"
    gc.freeze()  # Or each fork's collector would copy every page.


def _fork_for_each_request(requests):
    """Returns in each fork, with the request's descriptors."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests.send(b".")
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        if os.fork() == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return descriptors
        for descriptor in descriptors:
            os.close(descriptor)
    sys.exit()


def _fork_and_report(caller):
    """Returns in the fork. The caller is not its parent, so this process tells it the pid and the exit code."""
    if pid := os.fork():
        try:
            caller.send(pid)
            caller.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        finally:
            os._exit(0)


def _leave(codes):
    """After threads are joined and exit handlers have run. To free every module would copy every page."""
    if codes:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(*codes)


def main():
    codes = []
    atexit.register(_leave, codes)  # The first to be registered is the last to run.
    _import_inspan(sys.argv[2:])
    with socket.socket(fileno=int(sys.argv[1])) as requests:
        *streams, line = _fork_for_each_request(requests)
    with Connection(line) as caller:
        sys.argv, env, cwd = caller.recv()
        _fork_and_report(caller)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            codes.append(ending.code)
        raise


if __name__ == "__main__":
    main()
