"""What confinement adds to a launch, beside what `srt` adds to the same program.

python benchmarks/sandbox.py [--launches 100] [--srt PATH]

Each launch is a whole job of an open run, whose worker is `true` with Claude Code's footprint. The kinds take turns.
"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil

from inspan import Command, Job, open_run
from inspan.launch.sandbox import mechanism

SRT = "@anthropic-ai/sandbox-runtime@0.0.84"
TOOLS = Path(__file__).parents[1] / ".tools/bin"
SRT_EVERY = 10


class Confined(Command):
    footprint = "claude"


def furnish(folder):
    """A home and a project with the usual things to hide and to guard."""
    home, project = folder / "home", folder / "project"
    for name in (".ssh", ".aws", ".gnupg", ".docker", ".config/gh", ".codex", ".gemini", ".pi/agent", ".claude"):
        (home / name).mkdir(parents=True)
    subprocess.run(["git", "init", "--quiet", project], check=True)
    os.environ |= {"HOME": str(home), "INSPAN_HOME": str(home / "state")}
    files = {"denyRead": [str(home / ".ssh")], "allowWrite": [str(project)], "denyWrite": []}
    settings = {"network": {"allowedDomains": [], "deniedDomains": []}, "filesystem": files}
    (home / ".srt-settings.json").write_text(json.dumps(settings))
    return project


def cpu_seconds():
    """Of the controller, its keeper, and all that the keeper has started."""
    return time.process_time() + sum(sum(keeper.cpu_times()[:4]) for keeper in psutil.Process().children())


async def measure(folder, launches, srt):
    project, seconds, cpu = furnish(folder), defaultdict(list), defaultdict(list)
    kinds = {
        "unconfined": ("", Command(["true"])),
        "bubblewrap": ("", Confined(["true"])),
        "Landlock": ("/bin/false", Confined(["true"])),
        "srt": ("", Command([srt, "true"])),
    }
    assert mechanism().name == "bubblewrap", "install bubblewrap first"
    async with open_run(folder / "run", workdir=project) as run:
        for number in range(launches + 1):
            for kind, (os.environ["INSPAN_BWRAP"], worker) in kinds.items():
                if kind != "srt" or number % SRT_EVERY == 0:
                    used, start = cpu_seconds(), time.perf_counter()
                    await run.do(Job(f"{kind}-{number}", "Go.", worker=worker, retries=0))
                    seconds[kind].append(time.perf_counter() - start)
                    cpu[kind].append(cpu_seconds() - used)
    return {
        kind: (statistics.median(seconds[kind][1:]) * 1000, statistics.mean(cpu[kind][1:]) * 1000) for kind in kinds
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=100)
    parser.add_argument("--srt", help="by default it is installed with npm; it needs socat and rg on PATH")
    arguments = parser.parse_args()
    os.environ["PATH"] += f"{os.pathsep}{TOOLS}"
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.srt:
            subprocess.run(["npm", "install", "--silent", "--prefix", folder, SRT], check=True)
        srt = arguments.srt or f"{folder}/node_modules/.bin/srt"
        times = asyncio.run(measure(Path(folder), max(arguments.launches, SRT_EVERY), srt))
    added = {
        kind: [it - base for it, base in zip(pair, times["unconfined"], strict=True)] for kind, pair in times.items()
    }
    print(f"{'':12}{'median ms':>10}{'added':>8}{'of srt':>8}{'CPU ms':>8}{'added':>8}  load {os.getloadavg()[0]:.1f}")
    for kind, (wall, cpu) in times.items():
        more, more_cpu = added[kind]
        print(f"{kind:12}{wall:10.1f}{more:8.1f}{more / added['srt'][0]:8.3f}{cpu:8.1f}{more_cpu:8.1f}")


if __name__ == "__main__":
    main()
