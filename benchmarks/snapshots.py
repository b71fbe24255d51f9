"""The time of a snapshot, as a ratio to `git status` on the same committed tree; and what `inspan ask` costs.

python benchmarks/snapshots.py [--files 20000] [--per-directory 20] [--rounds 15] [--megabytes 200] [--growth]
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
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


def growth(megabytes):
    """Each command's time against `git add` of the large file, its largest process, and what it adds to the disk."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch, "folder"), Path(scratch, "state")
        make_tree(folder, 200, 20)
        with (folder / "large").open("wb") as file:
            file.writelines(os.urandom(10**6) for _ in range(megabytes))
        git(folder, "init", "--quiet")
        added = seconds(lambda: git(folder, "add", "--all"))
        print(f"git add of {megabytes} MB: {added:.1f} s")

        def stored():
            return sum(path.lstat().st_size for path in home.rglob("*"))

        def measure(case, *words):
            command = [Path(sys.executable).with_name("inspan"), "ask", *words]
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            before, started = stored(), time.perf_counter()
            process = subprocess.Popen(command, cwd=folder, env=os.environ | {"INSPAN_HOME": str(home)}, **streams)
            _, status, usage = os.wait4(process.pid, 0)
            took, process.returncode = time.perf_counter() - started, status
            if status:
                raise SystemExit(f"{case}: {command} failed")
            memory, disk = usage.ru_maxrss * 1024 / 1e6, (stored() - before) / 1e6
            print(f"{case:<32} {took:5.1f} s   ratio {took / added:5.2f}   peak {memory:4.0f} MB   adds {disk:6.2f} MB")

        for case in ("first session", "second session"):
            measure(case, "look", "--worker", "cmd:true")
        for case in ("first with --verify", "second with --verify"):
            measure(case, "echo x >> notes", "--worker", "cmd:sh", "--verify", "true")
        earlier = set(home.glob("runs/*"))
        measure("an edit of one byte of it", "printf x >> large", "--worker", "cmd:sh")
        (session,) = set(home.glob("runs/*")) - earlier
        measure("its undo", "--undo", session.name)
        talker = f"cmd:sh -c 'yes a long reply | head -c {megabytes}000000'"
        measure("a reply of that size, as JSON", "talk", "--worker", talker, "--json")
        measure("--list after it", "--list")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    parser.add_argument("--per-directory", type=int, default=20)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--megabytes", type=int, default=200)
    parser.add_argument("--growth", action="store_true", help="measure only what sessions cost")
    options = parser.parse_args()
    growth(options.megabytes)
    if options.growth:
        return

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
