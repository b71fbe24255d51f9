"""A bench for the base: workflows given as text, and a shell worker whose own log is the witness."""

import os
import shlex
import signal
import sys
import textwrap
from dataclasses import dataclass

from support import wait_until

from inspan import Command, Job, open_run
from inspan._system import LINUX

# macOS has no `setsid`, and shows no shell's environment. There a Python stays above the daemon, with the marker.
_NEW_SESSION = "import os, subprocess, sys; os.setsid(); subprocess.call(sys.argv[1:])"
DETACH = f'detach() {{ exec {"setsid" if LINUX else shlex.join([sys.executable, "-c", _NEW_SESSION])} "$@"; }}'
WITNESS = r"""
LAB=$1
echo "start $INSPAN_LAUNCH $$ $PPID $INSPAN_JOB" >> "$LAB/witness"
trap 'echo "end $INSPAN_LAUNCH $$ $PPID $INSPAN_JOB" >> "$LAB/witness"' EXIT
gate() { until [ -e "$LAB/gates/$1" ]; do [ -d "$LAB/gates" ] || exit 9; sleep 0.02; done; }
signal() { touch "$LAB/gates/$1"; }
first_time() { [ ! -e "$LAB/gates/once-$1" ] && signal "once-$1"; }
"""
FOLLOW_THE_PROMPT = r"""eval "$(sed -n 's/^\$ //p' "$INSPAN_PROMPT_FILE" | tail -n 1)" """

PRELUDE = """\
import asyncio, os, time
from pathlib import Path
from inspan import *

LAB = Path({lab!r})

def sh(name, script, **fields):
    return Job(name, "$ " + script, **fields)

def mark(text):
    with (LAB / "marks").open("a") as marks:
        print(text, file=marks)

def is_open(name):
    return (LAB / "gates" / name).exists()

def gate(name):
    while not is_open(name):
        time.sleep(0.02)

"""


def sh(name, script, **fields):
    """A job that the lab's worker runs as a shell script."""
    return Job(name, f"$ {script}", **fields)


@dataclass
class Sighting:
    kind: str
    launch: str
    pid: int
    keeper: int
    job: str


class Lab:
    """Drives one run, `r`, of the workflow last given to `write`."""

    def __init__(self, cli, folder, flags=()):
        self.cli = cli
        self.folder = folder / "lab"
        self.run_folder = cli.home / "runs/r"
        self.flow = cli.cwd / "flow.py"
        (self.folder / "gates").mkdir(parents=True)
        self.play(FOLLOW_THE_PROMPT)
        (self.folder / "witness").touch()
        (self.folder / "marks").touch()
        self.worker = Command(["sh", self.folder / "worker.sh", self.folder])
        self.flags = ["--worker", self.worker.name, "--workdir", cli.cwd, *flags]

    def play(self, script):
        """What the worker does in every launch, once it has signed the log."""
        (self.folder / "worker.sh").write_text(DETACH + WITNESS + script)

    def write(self, source):
        self.flow.write_text(PRELUDE.format(lab=str(self.folder)) + textwrap.dedent(source))

    def edit(self, old, new):
        source = self.flow.read_text()
        assert old in source
        self.flow.write_text(source.replace(old, new))

    def start(self, *args, **options):
        return self.cli.start("run", "flow.py", "--id", "r", "--json", *self.flags, *args, **options)

    def run(self, *args, code=0):
        return self.cli("run", "flow.py", "--id", "r", "--json", *self.flags, *args, code=code)

    def resume(self, *args, code=0):
        return self.cli("resume", "r", "--json", *args, code=code)

    def start_resume(self, *args):
        return self.cli.start("resume", "r", "--json", *args)

    def opened(self, **options):
        """The same run, with this process as its controller."""
        return open_run(self.run_folder, **{"workdir": self.cli.cwd, "worker": self.worker} | options)

    def status(self):
        return self.cli.status("r")

    def states(self):
        return {job["name"]: job["state"] for job in self.status()["jobs"]}

    def outcomes(self):
        return {job["name"]: [launch["outcome"] for launch in job["launches"]] for job in self.status()["jobs"]}

    def open(self, *gates):
        for gate in gates:
            (self.folder / "gates" / gate).touch()

    def wait_for_signal(self, gate):
        wait_until((self.folder / "gates" / gate).exists, f"the signal {gate}")

    def sightings(self):
        lines = (line.split(" ", 4) for line in (self.folder / "witness").read_text().split("\n")[:-1])
        return [Sighting(kind, launch, int(pid), int(keeper), job) for kind, launch, pid, keeper, job in lines]

    def starts(self, job=None):
        return [seen for seen in self.sightings() if seen.kind == "start" and job in (None, seen.job)]

    @property
    def launched(self):
        return [seen.job for seen in self.starts()]

    @property
    def marks(self):
        return (self.folder / "marks").read_text().splitlines()

    def wait_for(self, job=None, count=1):
        """The latest start, once that job has started that many times."""
        wait_until(lambda: len(self.starts(job)) >= count, f"launch {count} of {job or 'any job'}")
        return self.starts(job)[-1]

    def wait_for_mark(self, text):
        wait_until(lambda: text in self.marks, f"the mark {text}")

    def wait_for_adoption(self, count=1):
        def adopted():
            return sum(launch["adopted"] for job in self.status()["jobs"] for launch in job["launches"])

        wait_until(lambda: adopted() >= count, "adoption")

    def most_at_once(self):
        running = most = 0
        for seen in self.sightings():
            running += 1 if seen.kind == "start" else -1
            most = max(most, running)
        return most

    def kill_keeper(self, job):
        os.kill(self.starts(job)[-1].keeper, signal.SIGKILL)

    def close(self):
        """Ends every worker that still waits at a gate, wherever it runs."""
        (self.folder / "gates").rename(self.folder / "closed")
