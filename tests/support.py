"""What every test shares: the installed program in a scrubbed environment, and ways to wait on events."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from warm import Interpreters

ROOT = Path(__file__).parents[1]
TOOLS = ROOT / ".tools/bin"
PROGRAM = Path(sys.executable).with_name("inspan")
PATIENCE = 90
INHERITED = {name: os.environ[name] for name in ("PYTHONPATH", "INSPAN_PORTABLE") if name in os.environ}
_AT_START = {"LANG": "C.UTF-8"} | INHERITED
WARM = Interpreters(_AT_START)
WARM_FOR_HOSTS = Interpreters(_AT_START, "inspan.launch.temporal.controller.launcher", "s3fs")


def wait_until(condition, what="the condition"):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + PATIENCE
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < deadline, f"timed out waiting for {what}"
        time.sleep(0.02 + min(now - began, 0.3))  # A costly look leaves the processor to what it waits for.


async def until(condition, what="the condition"):
    """`wait_until`, for a test whose own loop runs the controller."""
    return await asyncio.to_thread(wait_until, condition, what)


def python_examples(page):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.DOTALL | re.MULTILINE)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def _done(expected, code, *output):
    done = Done(code, *((stream or b"").decode(errors="replace") for stream in output))
    assert expected in (None, code), f"exit {code}, not {expected}\n{done.out}\n{done.err}"
    return done


def _bytes(text):
    return text.encode() if isinstance(text, str) else text


class Cli:
    """Runs `inspan` as a user would. Its PATH holds no agent CLI unless a test adds one to `env`."""

    def __init__(self, folder):
        self.cwd = folder / "project"
        self.home = folder / "state"
        self.cwd.mkdir(exist_ok=True)
        (folder / "user").mkdir(exist_ok=True)
        self.program = PROGRAM
        self.env = {
            "PATH": f"{self.program.parent}:/usr/bin:/bin",
            "HOME": str(folder / "user"),
            "LANG": "C.UTF-8",
            "INSPAN_HOME": str(self.home),
        } | INHERITED
        self.warm = WARM
        """What a command that runs to its end is forked from. If false, it begins afresh, as a started one does."""
        self._started = []

    def __call__(self, *args, code=0, stdin="", env=None, cwd=None, **options):
        """Run to the end. Asserts the exit code, unless `code` is None."""
        if self.warm and self.program == PROGRAM and not options and self.warm.suit(self.env | (env or {})):
            return self.script(PROGRAM, *args, code=code, stdin=stdin, env=env, cwd=cwd)
        process = self.start(*args, stdin=subprocess.PIPE, env=env, cwd=cwd, **options)
        return self.finish(process, code=code, stdin=stdin)

    def script(self, *argv, code=0, stdin="", env=None, cwd=None):
        """Run a Python file to its end, with inspan already imported."""
        variables = {name: os.fspath(value) for name, value in (self.env | (env or {})).items()}
        options = {"env": variables, "cwd": cwd or self.cwd, "stdin": _bytes(stdin), "timeout": PATIENCE}
        return _done(code, *self.warm.run([*map(str, argv)], **options))

    def start(self, *args, env=None, cwd=None, under=(), **popen):
        """Start and return the process. `env` is added; `under` is a command to run it under."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            [*under, self.program, *map(str, args)],
            env=self.env | (env or {}),
            cwd=cwd or self.cwd,
            **{"start_new_session": True, **streams, **popen},
        )
        self._started.append(process)
        return process

    def finish(self, process, code=0, stdin=None):
        output = process.communicate(_bytes(stdin), timeout=PATIENCE)
        return _done(code, process.returncode, *output)

    def kill(self, process):
        """kill -9 of the controller's whole process group."""
        os.killpg(process.pid, signal.SIGKILL)
        process.communicate()

    def status(self, run):
        return self("status", run, "--json").json

    def leftovers(self):
        """Every live process that descends from a command of this test, keepers included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("INSPAN_HOME") == str(self.home) and process.pid != os.getpid():
                    found.append(process)
        return found

    def close(self):
        for process in self.leftovers():
            with suppress(psutil.Error):
                process.kill()
        for process in self._started:
            process.kill()
            process.wait()
            for stream in filter(None, (process.stdin, process.stdout, process.stderr)):
                with suppress(OSError):
                    stream.close()
