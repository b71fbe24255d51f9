"""False alarms: how many of a project's past commits a lane's screening would send back.

python benchmarks/screening.py CLONE... [--commits 1500]

Each of the latest commits but merges is screened against its parent, as an adopted change is.
"""

import argparse
import asyncio
from pathlib import Path

from inspan.lane.screening import screen
from inspan.workspace import Repository


async def measure(clone, count):
    repository = await Repository.open(clone)
    history = await repository.git("rev-list", "--parents", "--no-merges", "--min-parents=1", f"-{count}", "HEAD")
    pairs = [line.split() for line in history.splitlines()]
    refused = 0
    for commit, parent in pairs:
        if refusal := (await screen(repository, parent, commit, verify="true")).refusal:
            refused += 1
            print(f"  {commit:.12}", *refusal.splitlines()[1:-1])
    print(f"{clone}: {refused} of {len(pairs)} commits sent back")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--commits", type=int, default=1500)
    options = parser.parse_args()
    for clone in options.clones:
        asyncio.run(measure(clone, options.commits))


if __name__ == "__main__":
    main()
