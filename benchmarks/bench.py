"""What the benchmarks of lanes share: a scratch project with a home and a state folder of its own, and the clocks."""

import ctypes
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

INSPAN = Path(sys.executable).with_name("inspan")
_PASS = """echo '{"verdict": "pass", "findings": []}'"""
_PR_SET_CHILD_SUBREAPER = 36


class Bench:
    def __init__(self, folder):
        self.folder, self.project = folder, folder / "project"
        self._env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        self._env |= {"HOME": str(folder), "INSPAN_HOME": str(folder / "state")}
        self.project.mkdir()
        (folder / ".gitconfig").write_text("[user]\nname = B\nemail = b@example.invalid\n[gc]\nauto = 0\n")
        self.reviewer = self.worker("review", _PASS)

    def worker(self, name, script):
        (self.folder / name).write_text(script)
        return f"cmd:sh {self.folder / name}"

    def start(self, command, stderr=subprocess.DEVNULL):
        """In the project. Text goes to a shell."""
        place = {"cwd": self.project, "env": self._env}
        return subprocess.Popen(
            command, shell=isinstance(command, str), stdout=subprocess.DEVNULL, stderr=stderr, **place
        )

    def run(self, command):
        process = self.start(command, stderr=subprocess.PIPE)
        _, errors = process.communicate()
        assert process.returncode == 0, errors.decode()[-3000:]


@contextmanager
def new_bench():
    with tempfile.TemporaryDirectory() as name:
        yield Bench(Path(name))


def timed(work, *args):
    """Seconds of wall time, and of CPU in all processes that ended meanwhile."""
    before = _clocks()
    work(*args)
    return [end - start for start, end in zip(before, _clocks(), strict=True)]


def adopt_orphans():
    """So that what outlives a command can be waited for, and is counted. Linux only."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for_orphans():
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime
