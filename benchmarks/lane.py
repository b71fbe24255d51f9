"""A lane's own time, as a ratio to the same change by hand: `git worktree add`, commit and merge.

python benchmarks/lane.py [--files 50000] [--rounds 5] [--reviewers 1]

The builder, the reviewers and the verify command are one line of shell each, so the whole `inspan lane start --until
merge` process counts as the lane's own time. Removing checkouts is timed apart on both sides: by hand it is a further
command, and a lane leaves it to a process that goes on after it.
"""

import argparse
import statistics

from bench import INSPAN, adopt_orphans, new_bench, timed, wait_for_orphans
from snapshots import make_tree

BUILD = "for n in 0 1 2 3 4 5 6 7 8 9; do echo $$ >> package0/part0/module$n.py; done; echo $$ > new$$.py"
BY_HAND = f"""
    git worktree add --quiet -b by-hand ../by-hand
    (cd ../by-hand && sh -c '{BUILD}' && git add --all && git commit --quiet --message=Change)
    git merge --quiet by-hand
"""
REMOVAL = "git worktree remove ../by-hand && git branch --quiet --delete by-hand"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--reviewers", type=int, default=1)
    options = parser.parse_args()

    with new_bench() as bench:
        run = bench.run
        make_tree(bench.project, options.files, 20)
        run("git init && git add --all && git commit -m Tree && git gc && sleep 1 && git status")
        lane = [INSPAN, "lane", "start", "Change", "--verify=true", "--until=merge"]
        lane += [f"--worker={bench.worker('build', BUILD)}", *[f"--reviewer={bench.reviewer}"] * options.reviewers]
        adopt_orphans()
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
