"""A lane's own time, as a ratio to the same change by hand: `git worktree add`, commit and merge.

python benchmarks/lane.py [--files 50000] [--rounds 5] [--reviewers 1]

The builder, the reviewers and the verify command are one line of shell each, so the whole `inspan lane start --until
merge` process counts as the lane's own time. Removing checkouts is timed apart on both sides: by hand it is a further
command, and a lane leaves it to a process that goes on after it.
"""

import argparse
import ctypes
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from snapshots import make_tree

BUILD = "for n in 0 1 2 3 4 5 6 7 8 9; do echo $$ >> package0/part0/module$n.py; done; echo $$ > new$$.py"
REVIEW = """echo '{"verdict": "pass", "findings": []}'"""
BY_HAND = f"""
    git worktree add --quiet -b by-hand ../by-hand
    (cd ../by-hand && sh -c '{BUILD}' && git add --all && git commit --quiet --message=Change)
    git merge --quiet by-hand
"""
PR_SET_CHILD_SUBREAPER = 36
REMOVAL = "git worktree remove ../by-hand && git branch --quiet --delete by-hand"


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime


def timed(work, *args):
    """Seconds of wall time, and of CPU in all processes that ended meanwhile."""
    before = clocks()
    work(*args)
    return [end - start for start, end in zip(before, clocks(), strict=True)]


def wait_for_orphans():
    with suppress(ChildProcessError):
        while True:
            os.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--reviewers", type=int, default=1)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        scratch, project = Path(name), Path(name, "project")
        env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        env |= {"HOME": name, "INSPAN_HOME": f"{name}/state"}
        (scratch / ".gitconfig").write_text("[user]\nname = B\nemail = b@example.invalid\n[gc]\nauto = 0\n")
        (scratch / "build").write_text(BUILD)
        (scratch / "review").write_text(REVIEW)
        make_tree(project, options.files, 20)

        def run(command):
            done = subprocess.run(command, shell=isinstance(command, str), cwd=project, env=env, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()

        run("git init && git add --all && git commit -m Tree && git gc && sleep 1 && git status")
        lane = [Path(sys.executable).with_name("inspan"), "lane", "start", "Change", "--verify=true", "--until=merge"]
        lane += [f"--worker=cmd:sh {scratch}/build", *[f"--reviewer=cmd:sh {scratch}/review"] * options.reviewers]
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # So that what outlives a lane is counted.
        rounds = [
            (timed(run, f"set -e{BY_HAND}"), timed(run, REMOVAL), timed(run, lane), timed(wait_for_orphans))
            for _ in range(options.rounds)
        ]
        run(f"test $(git rev-list --count HEAD) = {1 + 2 * options.rounds} && test -z $(ls -A ../state/worktrees)")

    for clock, label in enumerate(("wall", "CPU")):
        times = [[part[clock] for part in parts] for parts in rounds]
        medians = [statistics.median(column) for column in zip(*times, strict=True)]
        print("{:<4} by hand {:.1f} s + {:.1f} s to remove; a lane {:.1f} s + {:.1f} s".format(label, *medians))
        show("ratio", [ours / hand for hand, _, ours, _ in times])
        show("with the removals", [sum(it[2:]) / sum(it[:2]) for it in times])


def show(label, ratios):
    print(f"     {label}: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
