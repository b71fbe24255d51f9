"""What one task of a backlog costs among many, as a ratio to one among few.

python benchmarks/backlog.py [--few 40] [--many 400] [--until merge]

The builder, the reviewer and the verify command are one line of shell each, so all the time is inspan's own. Every
fourth task comes after the one before it. Builders take turns among 16 files, so that the project does not grow.
"""

import argparse

from bench import INSPAN, adopt_orphans, new_bench, timed, wait_for_orphans

BUILD = "task=${INSPAN_JOB%%/*}; echo $task > file$((task % 16))"


def per_task(tasks, until):
    """Seconds of wall time and of CPU, and kB of ledger."""
    with new_bench() as bench:
        (bench.folder / "tasks").mkdir()
        for task in range(tasks):
            head = f"---\nafter: {task - 1}\n---\n" if task % 4 == 3 else ""
            (bench.folder / f"tasks/{task}.md").write_text(f"{head}Task {task}\n\n{'Say what to do. ' * 60}")
        bench.run("git init && git commit --allow-empty --message Begin")
        workers = [f"--worker={bench.worker('build', BUILD)}", f"--reviewer={bench.reviewer}"]

        def backlog():
            bench.run([INSPAN, "backlog", "../tasks", "--id=b", "--verify=true", f"--until={until}", *workers])
            wait_for_orphans()

        seconds = timed(backlog)
        ledger = sum(file.stat().st_size for file in bench.folder.glob("state/runs/b/ledger.*")) / 1000
        return [figure / tasks for figure in (*seconds, ledger)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=int, default=40)
    parser.add_argument("--many", type=int, default=400)
    parser.add_argument("--until", default="merge")
    options = parser.parse_args()
    adopt_orphans()
    few, many = (per_task(tasks, options.until) for tasks in (options.few, options.many))
    for label, small, large in zip(("wall s", "CPU s", "ledger kB"), few, many, strict=True):
        print(
            f"{label:<9} for each of {options.few}: {small:.2f}; of {options.many}: {large:.2f}; {large / small:.2f}x"
        )


if __name__ == "__main__":
    main()
