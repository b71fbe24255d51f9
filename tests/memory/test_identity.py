"""Which inbox, and which transcripts, are a store's."""

import shlex
import shutil
import subprocess
import tarfile

import pytest
from memory.helpers import jsonl, propose, said, save_session, worktree, write
from workspace.folders import git

from inspan.memory import places
from inspan.memory.project import ProjectStore, init_store

ALL, NOTHING = (["a"], ["lunch"], 1), ([], [], 0)


@pytest.fixture
def holdings(tmp_path):
    """What the store in a folder has of a candidate, a rejection and coverage. `fill` gives it those."""
    write(tmp_path, {"t.jsonl": jsonl([said("user", "Hello")])})
    transcript = str(tmp_path / "t.jsonl")

    def of(folder, fill=False):
        it = ProjectStore(folder)
        if fill:
            it.adopt(transcript)
            propose(it, "a"), propose(it, "lunch", "Soup.")
            it.inbox.skip("lunch", digest=it.inbox.candidates("lunch")[0].digest)
        return it.inbox.keys(), [each.key for each in it.brief().rejections], it.sessions(transcript)[0].passed_lines

    return of


@pytest.fixture(params=["birth times", "no birth times"])
def either_disk(request, monkeypatch):
    if request.param == "no birth times":
        monkeypatch.setattr(places, "_birth", lambda folder: 0)


@pytest.mark.usefixtures("either_disk")
@pytest.mark.parametrize("in_git", [False, True])
def test_a_moved_project_has_its_inbox_whatever_copy_is_used_first(cli, store, holdings, tmp_path, in_git):
    if in_git:
        git(cli.cwd, "init")
    holdings(store.path, fill=True)
    copy = ProjectStore(shutil.copytree(cli.cwd, tmp_path / "copy") / "memory")
    moved = cli.cwd.rename(tmp_path / "moved")
    init_store(store.path)
    assert holdings(store.path) == holdings(copy.path) == NOTHING
    propose(copy, "only-in-the-copy", "Another fact.")
    assert holdings(moved / "memory") == ALL
    assert ProjectStore(moved / "memory").inbox.left_behind() == []


@pytest.mark.usefixtures("either_disk")
@pytest.mark.parametrize("way", ["backup", "clone"])
def test_a_backup_or_a_clone_in_a_stores_place_has_its_inbox_and_takes_none_away(cli, store, holdings, tmp_path, way):
    if way == "clone":
        worktree(cli.cwd, tmp_path / "unused")
    holdings(store.path, fill=True)
    for turn in ("first", "second"):
        earlier = cli.cwd.rename(tmp_path / turn)
        if way == "clone":
            git(tmp_path, "clone", earlier, cli.cwd)
        else:
            with tarfile.open(tmp_path / "backup.tar", "w", format=tarfile.GNU_FORMAT) as archive:
                archive.add(earlier, cli.cwd.name)
            subprocess.run(["tar", "-xf", tmp_path / "backup.tar"], cwd=cli.cwd.parent, check=True)
        propose(ProjectStore(store.path), turn, f"The {turn} fact.")
    assert holdings(store.path) == (["a", "first", "second"], ["lunch"], 1)
    assert len(ProjectStore(store.path).inbox.candidates("a")[0].evidence) == 1
    assert ProjectStore(store.path).inbox.left_behind() == []
    assert holdings(tmp_path / "first/memory") == ALL


@pytest.mark.usefixtures("either_disk")
def test_an_inbox_stays_with_a_store_that_gains_a_repository_is_renamed_and_loses_it(cli, store, holdings):
    holdings(store.path, fill=True)
    git(cli.cwd, "init")
    assert holdings(store.path) == holdings(store.path.rename(cli.cwd / "notes")) == ALL
    assert not list(cli.cwd.rglob("*.sqlite"))  # A worker may be able to write anything there, `.git` too.
    shutil.rmtree(cli.cwd / ".git")
    assert holdings(cli.cwd / "notes") == ALL and ProjectStore(cli.cwd / "notes").inbox.left_behind() == []


@pytest.mark.parametrize("in_git", [False, True])
def test_an_inbox_whose_store_is_gone_is_pointed_out_until_it_is_joined(cli, store, holdings, in_git):
    if in_git:
        git(cli.cwd, "init")
    holdings(store.path, fill=True)
    copy = ProjectStore(shutil.copytree(store.path, cli.cwd / "my notes"))
    propose(copy, "b", "Staged before anyone looked.")
    assert copy.inbox.left_behind() == []
    assert store.inbox.keys() == ["a"]
    shutil.rmtree(store.path)
    assert propose(store, "a") == "waiting"  # A run that is under way can still use it.
    warning = cli("memory", "inbox", "--store", copy.path).err
    assert holdings(copy.path) == (["b"], [], 0)
    subprocess.run(shlex.split(warning.splitlines()[1].partition(": ")[2]), check=True)
    assert copy.inbox.left_behind() == []
    assert holdings(copy.path) == (["a", "b"], ["lunch"], 1)


def test_worktrees_share_one_inbox_and_one_list_of_transcripts(cli, store, home, holdings, tmp_path):
    side = worktree(cli.cwd, tmp_path / "side")
    there = ProjectStore(side / "memory", project=side)
    save_session(home, cli.cwd, "main", "Hello"), save_session(home, side / "sub", "side", "Hello")
    assert holdings(there.path, fill=True) == holdings(store.path) == ALL
    assert [{each.id for each in it.sessions()} for it in (store, there)] == [{"main", "side"}] * 2

    there.inbox.keep("a", digest=there.inbox.candidates()[0].digest)
    assert (side / "memory/a.md").exists() and not (store.path / "a.md").exists()
    assert propose(store, "a") == "kept"
    store.inbox.undo("a")
    assert not (side / "memory/a.md").exists()

    copy = shutil.copytree(cli.cwd, tmp_path / "copy")
    assert ProjectStore(copy / "memory", project=copy).sessions() == []
    git(cli.cwd, "worktree", "remove", side)
    assert holdings(store.path) == ALL and {each.id for each in store.sessions()} == {"main", "side"}
    git(tmp_path, "init", side)
    assert [each.id for each in store.sessions()] == ["main"]


def test_a_worktree_finds_a_store_that_is_not_committed(cli, store, tmp_path):
    write(cli.cwd, {".gitignore": "memory\n"})
    assert ProjectStore.find(worktree(cli.cwd, tmp_path / "side")).path == store.path


def test_a_store_that_is_a_submodule_has_one_inbox_too(cli, store, tmp_path):
    notes = store.path.rename(tmp_path / "notes")
    worktree(notes, tmp_path / "unused"), git(cli.cwd, "init")
    git(cli.cwd, "-c", "protocol.file.allow=always", "submodule", "add", notes, "memory")
    side = worktree(cli.cwd, tmp_path / "side")
    git(side, "-c", "protocol.file.allow=always", "submodule", "update", "--init")
    propose(ProjectStore(side / "memory"), "a")
    git(cli.cwd, "worktree", "remove", "--force", side)
    assert ProjectStore(store.path).inbox.keys() == ["a"]
