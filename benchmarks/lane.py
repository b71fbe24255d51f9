"""A lane's own time, as a ratio to the same change by hand: `git worktree add`, commit and merge.

python benchmarks/lane.py [--files 50000] [--rounds 5] [--reviewers 1]

The builder, the reviewers and the verify command are one line of shell each, so the whole `inspan lane start --until
merge` process counts as the lane's own time. A lane also removes its checkouts; by hand, that is timed apart.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from snapshots import make_tree

BUILD = "for n in 0 1 2 3 4 5 6 7 8 9; do echo $$ >> package0/part0/module$n.py; done; echo $$ > new$$.py"
REVIEW = """echo '{"verdict": "pass", "findings": []}'"""
BY_HAND = f"""
    git worktree add --quiet -b by-hand ../by-hand
    (cd ../by-hand && sh -c '{BUILD}' && git add --all && git commit --quiet --message=Change)
    git merge --quiet by-hand
"""
REMOVAL = "git worktree remove ../by-hand && git branch --quiet --delete by-hand"


def clocks():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter(), children.ru_utime + children.ru_stime


def timed(command, folder, env):
    """Seconds of wall time, and of CPU in all its processes."""
    os.sync()  # Else one side would wait for the other's writes.
    before = clocks()
    done = subprocess.run(command, shell=isinstance(command, str), cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return [end - start for start, end in zip(before, clocks(), strict=True)]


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
        timed("git init && git add --all && git commit -m Tree && git gc && sleep 1 && git status", project, env)

        lane = [Path(sys.executable).with_name("inspan"), "lane", "start", "Change", "--verify=true", "--until=merge"]
        lane += [f"--worker=cmd:sh {scratch}/build", *[f"--reviewer=cmd:sh {scratch}/review"] * options.reviewers]
        commands = {"by hand": f"set -e{BY_HAND}", "its removal": REMOVAL, "a lane": lane}
        rounds = [{side: timed(it, project, env) for side, it in commands.items()} for _ in range(options.rounds)]
        commits = subprocess.check_output(["git", "rev-list", "--count", "HEAD"], cwd=project, env=env)
        assert int(commits) == 1 + 2 * options.rounds

    for clock, label in enumerate(("wall", "CPU")):
        times = ", ".join(f"{side} {statistics.median(it[side][clock] for it in rounds):.2f} s" for side in commands)
        ratios = sorted(it["a lane"][clock] / it["by hand"][clock] for it in rounds)
        tidy = [it["a lane"][clock] / (it["by hand"][clock] + it["its removal"][clock]) for it in rounds]
        print(
            f"{label:<4} {times}; ratio {statistics.median(ratios):.2f} ({ratios[0]:.2f} to {ratios[-1]:.2f}), "
            f"or {statistics.median(tidy):.2f} with the removal"
        )


if __name__ == "__main__":
    main()
