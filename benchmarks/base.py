"""The base against a bare asyncio loop, DBOS and LangGraph, all running the same worker process.

Usage: base.py [speed] [start] [replay] [kill] [memory] [growth]     With no names, all of them.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

ENGINES = Path(__file__).with_name("engines")
INSPAN = Path(sys.executable).with_name("inspan")
DURABLE = ("dbos", "langgraph", "inspan")
ROUNDS = 3


@contextmanager
def scratch():
    # Beside the project, since /tmp is often memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=ENGINES) as folder:
        yield Path(folder)


def command(engine, folder, jobs, width, *worker):
    return [sys.executable, ENGINES / f"on_{engine}.py", folder, str(jobs), str(width), *worker]


def measure(argv, **env):
    """Its stdout, its seconds from start to exit, and its peak resident megabytes."""
    began = time.perf_counter()
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=os.environ | env) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, f"{argv} ended with status {status}"
    return output, time.perf_counter() - began, usage.ru_maxrss / 1024


def medians(engines, trial, rounds=ROUNDS):
    """The engines take turns, so that a busy moment falls on all of them."""
    taken = {engine: [] for engine in engines}
    for _ in range(rounds):
        for engine in engines:
            with scratch() as folder:
                taken[engine].append(trial(engine, folder))
    return {engine: statistics.median(figures) for engine, figures in taken.items()}


def report(title, unit, figures):
    peers = [f"{name} {figure:.2f}" for name, figure in figures.items()]
    ratios = [f"{figures['inspan'] / figures[name]:.3f} of {name}" for name in DURABLE[:2]]
    print(f"{title} ({unit}): {', '.join(peers)}. inspan is {' and '.join(ratios)}", flush=True)


def speed():
    for jobs, width in ((500, 1), (2000, 8)):

        def trial(engine, folder, jobs=jobs, width=width):
            return float(measure(command(engine, folder, jobs, width))[0]) / jobs * 1000

        report(f"time per job, {jobs} jobs, {width} at once", "ms", medians(("asyncio", *DURABLE), trial))


def start():
    def trial(engine, folder):
        ours = [INSPAN, "run", ENGINES / "one_job.py", "--worker", "cmd:/bin/echo done"]
        return measure(ours if engine == "inspan" else command(engine, folder, 1, 1), INSPAN_HOME=str(folder))[1]

    report("a one-job run, whole process", "s", medians(DURABLE, trial, rounds=7))


def replay():
    with scratch() as root:

        def one_pass(engine):
            (folder := root / engine).mkdir(exist_ok=True)
            worker = ["/bin/sh", "-c", f"echo >> '{folder}/witness'"]
            seconds = float(measure(command(engine, folder, 10_000, 1, *worker), STOP_AT_END="1")[0])
            assert (folder / "witness").stat().st_size == 10_000, f"{engine} ran finished jobs again"
            return seconds

        for engine in DURABLE:
            one_pass(engine)
        report("replay of 10,000 finished jobs", "s", medians(DURABLE, lambda engine, _: one_pass(engine)))


def kill():
    counts = []
    for engine in DURABLE:
        with scratch() as folder:
            witness = folder / "witness"
            witness.touch()
            script = f"cd '{folder}'; echo $INSPAN_JOB >> witness; until [ -e go ]; do sleep 0.05; done"
            argv = command(engine, folder, 16, 8, "/bin/sh", "-c", script)
            with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as controller:
                while len(witness.read_text().split()) < 8:
                    assert controller.poll() is None
                    time.sleep(0.05)
                controller.send_signal(signal.SIGKILL)
            (folder / "go").touch()
            measure(argv)
            starts = Counter(witness.read_text().split())
            assert len(starts) == 16
            counts.append(f"{engine} {sum(count > 1 for count in starts.values())}")
    print(f"workers started twice after kill -9 with 8 running: {', '.join(counts)}", flush=True)


def memory():
    def trial(engine, folder):
        return measure(command(engine, folder, 10_000, 8))[2]

    report("peak memory, 10,000 jobs, 8 at once", "MB", medians(DURABLE, trial, rounds=1))
    with scratch() as folder:
        loud = measure(command("inspan", folder, 1, 1, "head", "-c", "1G", "/dev/zero"))[2]
    print(f"peak memory, a worker that prints 1 GB (MB): inspan {loud:.0f}", flush=True)


def growth():
    for jobs in (10_000, 100_000):
        with scratch() as folder:
            output, _, peak = measure(command("inspan", folder, jobs, 8))
            again = float(measure(command("inspan", folder, jobs, 8))[0])
            status = measure([INSPAN, "status", folder / "run", "--json"])[1]
            each = float(output) / jobs * 1000
            print(
                f"{jobs:,} jobs: {each:.2f} ms a job, {peak:.0f} MB, replay {again:.2f} s, status {status:.2f} s",
                flush=True,
            )
    with scratch() as home:
        measure([INSPAN, "run", ENGINES / "one_job.py", "--worker", "cmd:true", "--id", "0"], INSPAN_HOME=str(home))
        for made, runs in ((1, 100), (100, 1000)):
            for number in range(made, runs):
                shutil.copytree(home / "runs/0", home / f"runs/{number}")
            print(f"listing {runs:,} runs: {measure([INSPAN, 'status'], INSPAN_HOME=str(home))[1]:.2f} s", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, start, replay, kill, memory, growth)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in sys.argv[1:] or parts:
        parts[name]()
