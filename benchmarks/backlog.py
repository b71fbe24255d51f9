"""What one task of a backlog costs among many, as a ratio to one among few.

python benchmarks/backlog.py [--few 40] [--many 400] [--until merge]

The builder, the reviewer and the verify command are one line of shell each, so all the time is inspan's own. Every
fourth task comes after the one before it. Builders take turns among 16 files, so that the project does not grow.
"""

import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from lane import PR_SET_CHILD_SUBREAPER, REVIEW, timed, wait_for_orphans

BUILD = "task=${INSPAN_JOB%%/*}; echo $task > file$((task % 16))"


def per_task(tasks, until):
    """Seconds of wall time and of CPU, and kB of ledger."""
    with tempfile.TemporaryDirectory() as name:
        scratch, project = Path(name), Path(name, "project")
        env = {key: os.environ[key] for key in ("PATH", "PYTHONPATH") if key in os.environ}
        env |= {"HOME": name, "INSPAN_HOME": f"{name}/state"}
        (scratch / ".gitconfig").write_text("[user]\nname = B\nemail = b@example.invalid\n")
        (scratch / "build").write_text(BUILD)
        (scratch / "review").write_text(REVIEW)
        for folder in (project, scratch / "tasks"):
            folder.mkdir()
        for task in range(tasks):
            head = f"---\nafter: {task - 1}\n---\n" if task % 4 == 3 else ""
            (scratch / f"tasks/{task}.md").write_text(f"{head}Task {task}\n\n{'Say what to do. ' * 60}")

        def run(command):
            done = subprocess.run(command, shell=isinstance(command, str), cwd=project, env=env, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()[-3000:]
            wait_for_orphans()

        run("git init && git commit --allow-empty --message Begin")
        backlog = [Path(sys.executable).with_name("inspan"), "backlog", "../tasks", "--id=b", "--verify=true"]
        backlog += [f"--until={until}", f"--worker=cmd:sh {name}/build", f"--reviewer=cmd:sh {name}/review"]
        seconds = timed(run, backlog)
        ledger = sum(file.stat().st_size for file in scratch.glob("state/runs/b/ledger.*")) / 1000
        return [figure / tasks for figure in (*seconds, ledger)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few", type=int, default=40)
    parser.add_argument("--many", type=int, default=400)
    parser.add_argument("--until", default="merge")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # So that what outlives a backlog is counted.
    few, many = (per_task(tasks, options.until) for tasks in (options.few, options.many))
    for label, small, large in zip(("wall s", "CPU s", "ledger kB"), few, many, strict=True):
        print(
            f"{label:<9} for each of {options.few}: {small:.2f}; of {options.many}: {large:.2f}; {large / small:.2f}x"
        )


if __name__ == "__main__":
    main()
