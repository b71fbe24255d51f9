import os
import select
import socket
import subprocess
import threading
from collections import namedtuple
from contextlib import closing, suppress

from cluster import LOOPBACK, Host
from support import TOOLS, wait_until

Start = namedtuple("Start", "job launch host pid")

FLOW = """
from inspan import Command, Job

async def main(run, script: str, jobs: int = 1, outputs: bool = False):
    worker = Command(["sh", "-c", script])
    results = await run.all(Job(f"j{n}", "Go.", worker=worker, outputs=["a"] * outputs) for n in range(jobs))
    return [result.text.strip() for result in results]
"""
HELD = 'until [ -e "$NOTES/go" ] || [ -e "$NOTES/go-$INSPAN_LAUNCH" ]; do sleep 0.1; done; echo $INSPAN_LAUNCH'


class Site:
    """Runs a workflow of shell jobs on a cluster. Each worker notes its start in a folder that the test reads."""

    def __init__(self, cli, folder, stack, server, s3):
        self.cli, self.folder, self.server, self.s3 = cli, folder, server, s3
        self.queue = f"queue-{os.urandom(4).hex()}"
        self.blobs = f"{s3.url}/{self.queue}" if s3 else str(folder / "blobs")
        self.notes = folder / "notes"
        self.notes.mkdir()
        (self.notes / "starts").touch()
        self._stack = stack
        self._hidden = []
        self._store_env = s3.client_env if s3 else {}
        stack.callback(self.release)
        cli.env |= self._store_env
        (cli.cwd / "flow.py").write_text(FLOW)

    def hosts(self, *names, flags=(), address=None, env=None):
        address, env = address or self.server.address, self._store_env | (env or {})
        flags = ["--queue", self.queue, *flags]
        started = (Host(self.folder / name, address, *flags, env=env, hidden=self._hidden) for name in names)
        return [host.ready() for host in [self._stack.enter_context(closing(host)) for host in started]]

    def share_nothing(self):
        """Hosts that start from now on see neither the controller's state, nor its project, nor its user's home."""
        self.cli.home.mkdir(exist_ok=True)
        self._hidden = [self.cli.home, self.cli.cwd, self.cli.env["HOME"]]

    def relay(self):
        return self._stack.enter_context(closing(Relay(self.server.address)))

    @property
    def flags(self):
        return ["--id", "r", "--temporal", self.server.address, "--blobs", self.blobs, "--queue", self.queue]

    def noted(self, script):
        return f'NOTES={self.notes}; echo $INSPAN_JOB $INSPAN_LAUNCH ${{HOME##*/}} $$ >> "$NOTES/starts"; {script}'

    def words(self, script, *more):
        return ["run", "flow.py", f"script={self.noted(script)}", *self.flags, "--json", *more]

    def run(self, script, *more, code=0):
        return self.cli(*self.words(script, *more), code=code).json

    def start(self, script, *more):
        return self.cli.start(*self.words(script, *more), stderr=subprocess.DEVNULL)

    def starts(self, at_least=0):
        def read():
            lines = (self.notes / "starts").read_text().split("\n")[:-1]
            return [Start(*words[:3], int(words[3])) for words in map(str.split, lines)]

        wait_until(lambda: len(read()) >= at_least, f"{at_least} workers to start")
        return read()

    def release(self, launch=None):
        (self.notes / (f"go-{launch}" if launch else "go")).touch()

    def temporal(self, *words):
        argv = [TOOLS / "temporal", *words, "--address", self.server.address, "--output", "json"]
        return subprocess.run(argv, env=self.server.env, capture_output=True, text=True, check=True).stdout


def launches(status):
    return [launch for job in status["jobs"] for launch in job["launches"]]


def outcomes(status):
    return [launch["outcome"] for launch in launches(status)]


class Relay:
    """A way to a server that can be cut as a cable is: connections stay open, and nothing passes."""

    def __init__(self, target):
        self._target = (LOOPBACK, int(target.rpartition(":")[2]))
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self._listener.getsockname()[1]}"
        self._whole = threading.Event()
        self.cut, self.mend = self._whole.clear, self._whole.set
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.mend()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, near):
        with suppress(OSError), near, socket.create_connection(self._target) as far:
            while True:
                source = select.select([near, far], [], [])[0][0]
                self._whole.wait()
                if not (data := source.recv(2**16)):
                    return
                (far if source is near else near).sendall(data)
