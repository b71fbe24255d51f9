"""The time of a snapshot, as a ratio to `git status` on the same committed tree.

python benchmarks/snapshots.py [--files 20000] [--per-directory 20] [--rounds 15]
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from inspan.workspace import Snapshots


def git(folder, *args):
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def make_tree(folder, count, per_directory):
    files = []
    for number in range(count):
        directory = number // per_directory
        file = folder / f"package{directory // 30}" / f"part{directory}" / f"module{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value_{number} = {number}\n" * 100)
        files.append(file)
    (folder / ".gitignore").write_text("__pycache__/\n*.log\nbuild/\n")
    return files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--per-directory", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder, store = Path(scratch, "folder"), Path(scratch, "store")
        files = make_tree(folder, options.files, options.per_directory)
        serial = itertools.count()

        def snapshot():
            Snapshots(folder, store).take()

        def edit():
            for file in files[:: len(files) // 10]:
                file.write_text(f"edited = {next(serial)}\n")
            (files[0].parent / f"new{next(serial)}.py").write_text("new = True\n")

        def show(case, ours, peer, theirs):
            print(f"{case:<28} {ours * 1000:7.0f} ms   {peer:<10} {theirs * 1000:7.0f} ms   ratio {ours / theirs:.2f}")

        git(folder, "init", "--quiet")
        added = seconds(lambda: git(folder, "add", "--all"))
        git(folder, "commit", "--quiet", "--message=tree")
        # Both tools read a file again while its time stamp is too fresh to trust.
        time.sleep(2)
        git(folder, "status")
        show("first snapshot", seconds(snapshot), "git add", added)
        for case, change in (("repeat, nothing changed", lambda: None), ("repeat, 10 edits and 1 new", edit)):
            ours, theirs = [], []
            for _ in range(options.rounds):
                change()
                ours.append(seconds(snapshot))
                theirs.append(seconds(lambda: git(folder, "status", "--porcelain")))
            show(case, statistics.median(ours), "git status", statistics.median(theirs))


if __name__ == "__main__":
    main()
