"""How long `inspan ui` takes to open a run of many jobs, and a page of a large log, in Chromium.

    python benchmarks/page.py [--jobs 10000] [--log-mb 100] [--state DIR]

Each is timed from navigation to the first painted frame, beside two peers: the same page for a small run or log, and
the command that prints the same thing. The runs are real. `--state` keeps them for the next time.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from inspan import Job, runs

INSPAN = [sys.executable, "-m", "inspan"]
REPEATS = 5


async def main(run, jobs: int):
    await run.all(Job(f"job/{number}", "Work.") for number in range(jobs))


def make_run(name, jobs, worker):
    """Returns the path of its first launch's page."""
    command = [*INSPAN, "run", __file__, f"jobs={jobs}", "--id", name, "--worker", worker, "-j", "8"]
    subprocess.run(command, check=True, capture_output=True)
    return f"/runs/{name}/launches/{runs.find(name).launches('job/0')[0]['id']}"


def printer(size):
    return f"cmd:sh -c 'yes {'word ' * 15} | head -c {size}'"


def median_seconds(act, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        act()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def command_seconds(*words, repeats=REPEATS):
    return median_seconds(lambda: subprocess.run([*INSPAN, *words], check=True, stdout=subprocess.DEVNULL), repeats)


def measure(jobs, log_mb):
    make_run("few", 10, "cmd:true")
    make_run(f"many-{jobs}", jobs, "cmd:true")
    short_log = make_run("short", 1, printer(100_000))
    long_log = make_run(f"long-{log_mb}", 1, printer(log_mb * 10**6))
    server = subprocess.Popen([*INSPAN, "ui", "--no-open"], stdout=subprocess.PIPE, text=True)
    try:
        site, token = server.stdout.readline().strip().split("/?")
        with sync_playwright() as playwright:
            tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

            def page_seconds(path, query=""):
                def load():
                    assert tab.goto(f"{site}{path}?{token}&{query}").ok
                    tab.evaluate("new Promise(painted => requestAnimationFrame(() => setTimeout(painted)))")

                return median_seconds(load)

            few, many = page_seconds("/runs/few"), page_seconds(f"/runs/many-{jobs}")
            short, long = page_seconds(short_log), page_seconds(long_log, f"at={log_mb * 10**6 // 2}")
        memory = psutil.Process(server.pid).memory_info().rss
    finally:
        server.terminate()
    status = command_seconds("status", f"many-{jobs}", "--json")
    logs = command_seconds("logs", f"long-{log_mb}", repeats=1)
    print(f"run of {jobs:,} jobs: {many:.3f} s; {many / few:.1f}x one of 10 jobs; {many / status:.2f}x `status --json`")
    print(f"middle of a {log_mb} MB log: {long:.3f} s; {long / short:.1f}x one of 100 kB; {long / logs:.3f}x `logs`")
    print(f"server's memory afterwards: {memory / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--log-mb", type=int, default=100)
    parser.add_argument("--state", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["INSPAN_HOME"] = str(options.state or scratch)
        measure(options.jobs, options.log_mb)
