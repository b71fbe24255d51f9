import shlex
import shutil
import subprocess

import pytest
from memory.helpers import jsonl, propose, said, write

from inspan.memory.project import ProjectStore


@pytest.fixture
def holdings(store, tmp_path):
    """Gives `store` a candidate, a rejection and coverage, and tells what the store in any folder has of those."""
    write(tmp_path, {"t.jsonl": jsonl([said("user", "Hello")])})
    store.adopt(transcript := str(tmp_path / "t.jsonl"))
    propose(store, "a"), propose(store, "lunch", "Soup.")
    store.inbox.show()
    store.inbox.skip("lunch")

    def of(folder):
        it = ProjectStore(folder)
        return it.inbox.keys(), [each.key for each in it.brief().rejections], it.sessions(transcript)[0].passed_lines

    return of


@pytest.mark.parametrize("link_left", [False, True])
def test_the_inbox_follows_a_renamed_project(cli, holdings, tmp_path, link_left):
    moved = cli.cwd.rename(tmp_path / "renamed")
    if link_left:
        cli.cwd.symlink_to(moved)
    done = cli("memory", "inbox", cwd=moved)
    assert "== a: " in done.out and done.err == ""
    assert holdings(moved / "memory") == holdings(moved.rename(tmp_path / "again") / "memory") == (["a"], ["lunch"], 1)
    assert len(list(cli.home.glob("memory/*"))) == 1


def test_a_copy_takes_the_inbox_only_once_the_original_is_gone(store, holdings, tmp_path):
    copy = shutil.copytree(store.path, tmp_path / "copy")
    assert holdings(copy) == ([], [], 0)
    shutil.rmtree(store.path)
    assert holdings(copy) == (["a"], ["lunch"], 1)


def test_an_inbox_that_cannot_follow_is_pointed_out_until_it_is_joined(cli, store, holdings):
    shutil.rmtree(store.path)
    (clone := cli.cwd / "my notes").mkdir()
    propose(ProjectStore(clone), "b", "Staged before anyone looked.")
    warning = cli("memory", "inbox", "--store", clone).err
    assert holdings(clone) == (["b"], [], 0)
    subprocess.run(shlex.split(warning.splitlines()[1].partition(": ")[2]), check=True)
    assert cli("memory", "inbox", "--store", clone).err == ""
    assert holdings(clone) == (["a", "b"], ["lunch"], 1)


def test_a_join_that_was_cut_short_adds_nothing_twice(cli, store, holdings, tmp_path):
    [old] = cli.home.glob("memory/*")
    saved = shutil.copytree(old, tmp_path / "saved", symlinks=True)
    moved = ProjectStore(store.path.rename(tmp_path / "moved"))
    moved.inbox.keys()
    (saved / "store").unlink()
    (saved.rename(old) / "store").symlink_to(moved.path)
    assert [len(each.evidence) for each in moved.inbox.candidates()] == [1]
    assert not old.exists()
