import itertools
import shutil
import subprocess
import sys

import pytest
from memory.helpers import paths, propose, tree, write

from inspan.memory import Store

# Forks a child for each number on stdin.
# It keeps `db/port`, or takes that back, and stops just before that effect on the disk.
KEEPER = """
import os, signal, sys
from inspan.memory import Store
from inspan.runs import refuse_inside_launch

def stop(frame, event, function):
    global left
    effects = ("replace", "fsync", "unlink", "mkdir", "rmdir", "chmod", "write", "commit", "executemany")
    on_disk = event == "c_call" and function.__name__ in effects and not isinstance(function.__self__, str)
    if on_disk and (left := left - 1) == 0:
        if sys.argv[2] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(28, "No space left on device")

inbox = Store(sys.argv[1]).inbox
candidates = inbox.candidates()
refuse_inside_launch("warm up")
for line in sys.stdin:
    left = int(line)
    if not (child := os.fork()):
        sys.setprofile(stop)
        try:
            inbox.keep("db/port", digest=candidates[0].digest) if candidates else inbox.undo("db/port")
        finally:
            os._exit(int(left <= 0))
    print(os.waitpid(child, 0)[1], flush=True)
"""


@pytest.fixture
def interrupted(cli, store, tmp_path):
    """Yields after each interruption of a keep, from the same start, and last after a keep that had none."""

    def each(how, undo=False):
        propose(store, "db/port"), propose(store, "db/port", session="s2")
        if undo:
            store.inbox.keep("db/port", digest=store.inbox.candidates()[0].digest)
        folders = {
            folder: shutil.copytree(folder, tmp_path / f"saved{n}", symlinks=True)
            for n, folder in enumerate([store.path, cli.home / "memory"])
        }
        argv = [sys.executable, "-c", KEEPER, store.path, how]
        with subprocess.Popen(argv, env=cli.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as keeper:
            for step in itertools.count(1):
                print(step, file=keeper.stdin, flush=True)
                stopped = int(keeper.stdout.readline())
                yield
                if not stopped:
                    return
                for folder, saved in folders.items():
                    for path in folder.iterdir():
                        shutil.rmtree(path) if path.is_dir() else path.unlink()
                    shutil.copytree(saved, folder, dirs_exist_ok=True)

    return each


@pytest.mark.parametrize("how", ["kill", "full disk"])
@pytest.mark.parametrize("existing", [{"db.md": "# DB\n"}, {"db/port.md": "# Port\n\nOld.\n"}], ids=["new", "update"])
def test_an_interruption_at_each_step_leaves_all_or_nothing(store, interrupted, how, existing):
    write(store.path, existing)
    nothing, seen = (tree(store.path), ["db/port"]), []
    for _ in interrupted(how):
        found = "db/port.md" in paths(store.search("5433"))
        seen.append((tree(store.path), store.inbox.keys()))
        assert found == (seen[-1] != nothing)
    files, waiting = everything = seen[-1]
    assert not waiting and b"s2#L3-4" in files["db/port.md"] and b"(db/port)" in files.get("db.md", b"(db/port)")
    assert [each for each in seen if each not in (nothing, everything)] == []
    assert seen.count(nothing) > 5 and seen.count(everything) > 3


def test_an_undo_that_is_killed_at_each_step_leaves_all_or_nothing(store, interrupted):
    write(store.path, {"db.md": "# DB\n"})
    undone = (["db/port"], tree(store.path))
    seen = [(store.inbox.keys(), tree(store.path)) for _ in interrupted("kill", undo=True)]
    assert seen[-1] == undone and seen[0][0] == [] and "db/port.md" in seen[0][1]
    assert [each for each in seen if each not in (seen[0], undone)] == []


def test_a_keep_that_cannot_be_finished_yet_is_not_forgotten(store, interrupted):
    write(store.path, {"db.md": "# DB\n"})
    next(True for _ in interrupted("kill") if (store.path / "db/port.md").exists())
    write(store.path, {"db.md": b"# DB \xff\n"})
    assert store.search("5433") and "cannot be finished yet" in store.warnings[0]
    write(store.path, {"db.md": "# DB\n"})
    assert not store.inbox.keys() and "(db/port)" in (store.path / "db.md").read_text()


def test_a_killed_keep_is_finished_after_the_store_moved(cli, store, interrupted):
    write(store.path, {"db.md": "# DB\n"})
    next(True for _ in interrupted("kill") if (store.path / "db/port.md").exists())
    moved = store.path.rename(cli.cwd / "moved")
    assert not Store(moved).inbox.keys() and "(db/port)" in (moved / "db.md").read_text()


def test_an_edit_to_the_hub_after_a_kill_survives(store, interrupted):
    write(store.path, {"db.md": "# DB\n"})
    for _ in interrupted("kill"):
        with (store.path / "db.md").open("a") as hub:
            hub.write("\nBy hand.\n")
        kept, text = not store.inbox.keys(), (store.path / "db.md").read_text()
        assert (text.count("By hand."), text.count("(db/port)")) == (1, kept)
