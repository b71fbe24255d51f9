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


async def measure(folder, launches, srt):
    project, seconds = furnish(folder), defaultdict(list)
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
                    start = time.perf_counter()
                    await run.do(Job(f"{kind}-{number}", "Go.", worker=worker, retries=0))
                    seconds[kind].append(time.perf_counter() - start)
    return {kind: statistics.median(times[1:]) * 1000 for kind, times in seconds.items()}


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
        medians = asyncio.run(measure(Path(folder), max(arguments.launches, SRT_EVERY), srt))
    added = {kind: median - medians["unconfined"] for kind, median in medians.items()}
    print(f"{'':12}{'median ms':>10}{'added ms':>10}{'of srt':>8}    load {os.getloadavg()[0]:.1f}")
    for kind, median in medians.items():
        print(f"{kind:12}{median:10.1f}{added[kind]:10.1f}{added[kind] / added['srt']:8.3f}")


if __name__ == "__main__":
    main()
