import os
import random
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
from workspace.folders import git, state, write

from inspan import BadCall, InspanError
from inspan.workspace import Snapshots

ODD_NAMES = ["sp ace", "new\nline", 'quo"te', "-rf", ":(glob)*", "back\\slash", "naïve 名前", ".GIT", "git~1", "\udcff"]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "folder", {"a.txt": "one\n", "src/b.py": "two\n"})
    return tmp_path / "folder"


@pytest.fixture
def snapshots(folder, tmp_path):
    return Snapshots(folder, tmp_path / "store")


def test_every_kind_of_change_is_seen_and_taken_back(folder, snapshots):
    write(folder, {"binary": bytes(range(256)), "old name": "same\n" * 20, "gone/deep/x": "x", "to-dir": "file"})
    write(folder, {"to-file/inner": "inner", "secret": "key", "run.sh": "true", "empty": ""})
    write(folder, {f"odd/{name}": "before" for name in ODD_NAMES})
    (folder / "secret").chmod(0o600)
    (folder / "gone").chmod(0o750)
    (folder / "link").symlink_to("a.txt")
    (folder / "hollow").mkdir()
    original, before = state(folder), snapshots.take()

    write(folder, {"binary": b"\0\1", "added/deep/new": "new", **{f"odd/{name}": "after" for name in ODD_NAMES}})
    (folder / "old name").rename(folder / "new name")
    for name in ("gone", "to-file", "hollow"):
        shutil.rmtree(folder / name)
    for name in ("to-dir", "link", "secret", "empty"):
        (folder / name).unlink()
    write(folder, {"to-dir/inner": "inner", "to-file": "file"})
    (folder / "link").symlink_to("nowhere")
    (folder / "run.sh").chmod(0o755)
    (folder / "src").chmod(0o500)
    after = snapshots.take()

    diff = snapshots.diff(before, after)
    plain = {"binary", "added/deep/new", "old name", "new name", "gone/deep/x", "link", "run.sh", "secret", "empty"}
    odd = {f"odd/{name}".replace("\udcff", "\\xff") for name in ODD_NAMES}
    assert set(diff.paths) == plain | odd | {"to-dir", "to-dir/inner", "to-file", "to-file/inner"}
    assert "rename from old name" in diff.text()
    restored = snapshots.restore(before, after)
    assert (restored.paths, restored.kept) == (diff.paths, [])
    assert state(folder) == original
    assert snapshots.take() == before


def test_the_saved_patch_brings_the_discarded_work_back(folder, snapshots):
    before = snapshots.take()
    write(folder, {"a.txt": "one\r\nmore", "image": bytes(range(256))})
    (folder / "src/b.py").rename(folder / "src/c.py")
    worked = state(folder)
    git(folder, "apply", snapshots.restore(before, snapshots.take()).patch)
    assert state(folder) == worked


def test_a_dirty_repository_keeps_its_index_stash_and_raw_bytes(folder, snapshots, tmp_path, monkeypatch):
    git(folder, "init")
    write(folder, {".gitattributes": "* text eol=lf ident filter=upper\n"})
    write(tmp_path / "user", {".gitconfig": '[core]\nautocrlf=true\n[filter "upper"]\nclean=tr a-z A-Z\n'})
    git(folder, "add", ".")
    git(folder, "commit", "-m", "first")
    write(folder, {"a.txt": "stashed"})
    git(folder, "stash")
    write(folder, {"a.txt": "staged"})
    git(folder, "add", "a.txt")
    write(folder, {"a.txt": "mixed\r\nendings\n$Id: x $", "untracked": "mine\r\n"})
    original = state(folder)
    monkeypatch.setenv("GIT_DIR", str(folder / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(folder / ".git/index"))

    before = snapshots.take()
    write(folder, {"a.txt": "mixed\nendings\n$Id: x $", "untracked": "theirs"})
    assert snapshots.restore(before, snapshots.take()).paths == ["a.txt", "untracked"]
    assert state(folder) == original


def test_inside_a_hook_of_another_repository_the_folders_own_rules_apply(folder, snapshots, tmp_path, monkeypatch):
    git(folder, "init")
    git(tmp_path, "init", "other")
    write(folder, {".git/info/exclude": "a.txt\n"})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    assert snapshots.files(snapshots.take()) == ["src/b.py"]


def test_files_in_a_nested_repository_are_covered(folder, snapshots):
    write(folder, {"vendor/lib.c": "old", "vendor/.gitignore": "*.o\n"})
    git(folder / "vendor", "init")
    before = snapshots.take()
    write(folder, {"vendor/lib.c": "new", "vendor/lib.o": "built"})
    assert snapshots.restore(before, snapshots.take()).paths == ["vendor/lib.c"]
    assert (folder / "vendor/lib.c").read_text() == "old"
    assert (folder / "vendor/.git/HEAD").exists()


def test_editing_the_ignore_rules_neither_exposes_nor_hides_a_file(folder, snapshots, tmp_path):
    write(folder, {".gitignore": ".env\ndata/\n", ".env": "key", "data/big": "rows"})
    original, before = state(folder), snapshots.take()
    write(folder, {".gitignore": "hidden\n", "hidden": "x", "src/.gitignore": "*\n", "src/hidden2": "x"})
    later = Snapshots(folder, tmp_path / "store")
    assert later.restore(before, later.take()).paths == [".gitignore", "hidden", "src/.gitignore", "src/hidden2"]
    assert state(folder) == original


@pytest.mark.parametrize("seed", range(12))
def test_the_files_are_those_that_git_lists(tmp_path, seed):
    choose = random.Random(seed)
    names = ["a", "b", "c.log", "[d]", "e f", ":g"]
    rules = ["a", "b/", "/b", "*.log", "!c.log", "a/*", "!a/b", "**/b/a", "*", "!*/", "\\[d]", "e f ", "# a", "", "!a/"]
    top, folder = tmp_path / "top", tmp_path / "top" / ("inner" if seed % 2 else "")
    folder.mkdir(parents=True)
    git(top, "init")
    for _ in range(60):
        path = folder.joinpath(*choose.choices(names, k=choose.randint(1, 4)))
        if not path.exists() and not any(parent.is_file() for parent in path.parents):
            write(path.parent, {path.name: "x"})
    files = sorted(path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    git(top, "--literal-pathspecs", "add", "--", *choose.sample(files, 2))
    places = [top / ".gitignore", top / ".git/info/exclude", tmp_path / "user/.config/git/ignore"]
    for place in places + [file.with_name(".gitignore") for file in choose.sample(files, 4)]:
        usable = [rule for rule in rules if rule != "*" or place not in places]
        text = choose.choice(["", "\ufeff"]) + choose.choice(["\n", "\r\n"]).join(choose.sample(usable, 2))
        write(place.parent, {place.name: text})

    snapshots = Snapshots(folder, tmp_path / "store")
    listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").decode().split("\0")[:-1]
    assert snapshots.files(snapshots.take()) == sorted(listed)


def test_a_folder_that_the_repository_around_it_ignores_is_still_covered(folder, snapshots, tmp_path):
    git(tmp_path, "init")
    write(tmp_path, {".gitignore": "*\n"})
    assert snapshots.files(snapshots.take()) == ["a.txt", "src/b.py"]


def test_each_series_keeps_the_rules_of_its_own_first_snapshot(folder, snapshots):
    write(folder, {".gitignore": "a.txt\n"})
    snapshots.take()
    write(folder, {".gitignore": "src\n"})
    second = Snapshots(folder, snapshots.store, _series="second")
    for _ in range(2):
        assert second.files(second.take()) == [".gitignore", "a.txt"]
        assert snapshots.files(snapshots.take()) == [".gitignore", "src/b.py"]


def test_a_store_inside_the_folder_is_not_part_of_it(folder):
    snapshots = Snapshots(folder, folder / "run/store", exclude=[folder / "src"])
    snapshots.take()
    assert snapshots.files(snapshots.take()) == ["a.txt"]


def test_an_edit_that_keeps_size_and_time_is_seen(folder, snapshots):
    time.sleep(0.1)  # Old enough for its status to be trusted.
    before, status = snapshots.take(), (folder / "a.txt").stat()
    write(folder, {"a.txt": "two\n"})
    os.utime(folder / "a.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert snapshots.diff(before, snapshots.take()).paths == ["a.txt"]


def test_a_restore_leaves_what_changed_since(folder, snapshots):
    before = snapshots.take()
    write(folder, {"a.txt": "worker", "src/b.py": "worker", "new/edited": "worker", "new/plain": "worker"})
    after = snapshots.take()
    write(folder, {"a.txt": "user", "new/edited": "user", "notes": "user"})
    restored = snapshots.restore(before, after)
    assert (restored.paths, restored.kept) == (["new/plain", "src/b.py"], ["a.txt", "new/edited"])
    assert {(folder / name).read_text() for name in ("a.txt", "new/edited", "notes")} == {"user"}


@pytest.mark.parametrize("by_worker", [True, False])
def test_a_restore_never_writes_through_a_link(folder, snapshots, tmp_path, by_worker):
    write(tmp_path, {"outside/b.py": "worker"})
    before = snapshots.take()
    write(folder, {"src/b.py": "worker"})
    after = snapshots.take()
    shutil.rmtree(folder / "src")
    (folder / "src").symlink_to(tmp_path / "outside")
    restored = snapshots.restore(before, snapshots.take() if by_worker else after)
    assert (tmp_path / "outside/b.py").read_text() == "worker"
    assert restored.kept == ([] if by_worker else ["src/b.py"])


def test_a_file_too_large_to_hold_is_reported_and_never_touched(folder, snapshots):
    os.truncate(folder / "a.txt", 2**30)
    os.mkfifo(folder / "pipe")
    before = snapshots.take()
    write(folder, {"a.txt": "small again"})
    assert snapshots.restore(before, snapshots.take()).kept == ["a.txt"]
    assert (folder / "a.txt").read_text() == "small again"
    assert stat.S_ISFIFO((folder / "pipe").stat().st_mode)


KILLED_RESTORE = """
import itertools, os, sys
from inspan.workspace import Snapshots
folder, store, last, before, after = sys.argv[1:]
count = itertools.count()
def die(event, args):
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod") and str(args[0]).startswith(folder):
        if next(count) == int(last):
            os.kill(os.getpid(), 9)
sys.addaudithook(die)
Snapshots(folder, store).restore(before, after)
"""


def test_a_restore_killed_at_any_point_is_finished_by_the_next(folder, snapshots):
    write(folder, {"to-dir": "file"})
    original, before = state(folder), snapshots.take()
    for last in range(100):
        shutil.rmtree(folder / "src")
        (folder / "to-dir").unlink()
        write(folder, {"a.txt": "worker", "src": "now a file", "to-dir/x": "x"})
        after = snapshots.take()
        killed = [sys.executable, "-c", KILLED_RESTORE, folder, snapshots.store, str(last), before, after]
        code, restored = subprocess.run(killed).returncode, snapshots.restore(before, after)
        assert state(folder) == original
        assert (len(restored.paths), restored.kept) == (5, [])
        assert "+worker" in Path(restored.patch).read_text()
        if code != -signal.SIGKILL:
            break
    assert code == 0 and last > 8


def test_packs_are_joined_and_every_snapshot_stays(folder, snapshots, monkeypatch):
    monkeypatch.setattr("inspan.workspace.objects._MAX_PACKS", 2)
    before, original = snapshots.take(), state(folder)
    for number in range(6):
        write(folder, {"a.txt": str(number)})
        after = snapshots.take()
    assert len(list(snapshots.store.glob("git/objects/pack/*.pack"))) <= 4
    snapshots.restore(before, after)
    assert state(folder) == original


def test_bad_calls_and_damage_are_named(folder, snapshots, tmp_path):
    with pytest.raises(BadCall, match="not a folder"):
        Snapshots(folder / "a.txt", tmp_path / "other")
    snapshot = snapshots.take()
    with pytest.raises(BadCall, match="not the id"):
        snapshots.diff("HEAD", snapshot)
    with pytest.raises(InspanError, match="damaged"):
        snapshots.restore("0" * 40, snapshot)
    (snapshots.store / "status.json").write_text("{")
    with pytest.raises(InspanError, match=r"status\.json is damaged"):
        snapshots.take()
    (snapshots.store / "status.json").write_text('{"version": 2}')
    with pytest.raises(InspanError, match="newer inspan"):
        snapshots.take()
