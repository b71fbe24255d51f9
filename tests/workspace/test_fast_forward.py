"""Moving a branch under its owner: at every moment of their work, on a full disk, and through a kill."""

import itertools
import shutil
import signal
import subprocess
import sys

import pytest
from support import wait_until
from workspace import folders

from inspan.workspace import GitError, MergeRefused, Repository
from inspan.workspace.fast_forward import fast_forward

OLD = {"a.txt": "one\n", "gone/b.txt": "b\n", "file": "f\n", "folder/c.txt": "c\n", "same.txt": "same\n"}
NEW = {"a.txt": "two\n", "new/deep/d.txt": "d\n", "file/e.txt": "e\n", "folder": "f\n", "same.txt": "same\n"}

# Before its Nth git, the user does something. That may fail, as git does when it meets a lock.
INTERRUPTER = """#!/bin/sh
echo >> "$CALLS"
if [ "$(wc -l < "$CALLS")" = "$MOMENT" ]; then
  env -i PATH=/usr/bin:/bin sh -c "cd $PROJECT && $ACTION" < /dev/null >&2 && touch "$CALLS.done"
fi
exec {git} "$@"
"""

# Dies before its Nth rename or deletion of a lock, and takes git with it, as a power cut would.
MOVER = """
import asyncio, os, sys
from pathlib import Path
import psutil
from inspan.workspace import Repository
from inspan.workspace.fast_forward import fast_forward

left = int(sys.argv[3])

def count(event, args):
    global left
    if event == "os.rename" or event == "os.remove" and str(args[0]).endswith(".lock"):
        left -= 1
        if left == 0:
            for process in (*psutil.Process().children(), psutil.Process()):
                process.kill()

async def main():
    await fast_forward(await Repository.open(Path.cwd()), "main", *sys.argv[1:3])

sys.addaudithook(count)
asyncio.run(main())
"""


class Project:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "--initial-branch=main")
        self.git("config", "user.name", "Test")
        self.git("config", "user.email", "test@example.com")

    def git(self, *args):
        return folders.git(self.path, *args).decode().strip()

    def commits(self, old=OLD, new=NEW):
        """Leaves main at the first of two commits."""
        for files in (old, new):
            self.git("rm", "-rq", "--ignore-unmatch", ".")
            folders.write(self.path, files)
            self.git("add", "--force", *files)
            self.git("commit", "-m", "Change")
        self.old, self.new = self.git("rev-parse", "main^", "main").split()
        self.git("reset", "--hard", self.old)
        return self

    def copy(self, name):
        other = object.__new__(Project)
        vars(other).update(vars(self), path=shutil.copytree(self.path, self.path.with_name(name), symlinks=True))
        return other

    async def move(self, **options):
        return await fast_forward(Repository(self.path, self.path / ".git"), "main", self.old, self.new, **options)

    def files(self):
        found = folders.state(self.path).items()
        return {name: it.decode() for name, (_, it) in found if isinstance(it, bytes) and not name.startswith(".git/")}

    def assert_at(self, commit, files):
        assert (self.git("rev-parse", "main"), self.files(), self.git("status", "-s", "-uno")) == (commit, files, "")
        assert not [
            *self.path.glob(".git/*.lock"),
            *self.path.glob(".git/refs/*/*.lock"),
            *self.path.glob(".git/inspan-*"),
        ]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    return Project(tmp_path / "project")


@pytest.mark.parametrize(
    ("start", "action"),
    [
        ("main", "git switch -qc mine"),
        ("main", "echo mine > mine.txt && git add mine.txt && git commit -qm Mine"),
        ("main", "echo mine > a.txt"),
        ("other", "git switch -q main"),
    ],
)
async def test_whatever_the_user_does_at_any_moment(project, tmp_path, monkeypatch, start, action):
    project.commits().git("checkout", "-B", start)
    folders.write(tmp_path, {"bin/git": INTERRUPTER.format(git=shutil.which("git"))})
    (tmp_path / "bin/git").chmod(0o755)
    for moment in itertools.count(1):
        trial, calls = project.copy(f"trial-{moment}"), tmp_path / f"calls-{moment}"
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
            for name, value in {"CALLS": calls, "MOMENT": moment, "PROJECT": trial.path, "ACTION": action}.items():
                patch.setenv(name, str(value))
            try:
                moved = await trial.move()
            except MergeRefused:
                moved = None
        if len(calls.read_text()) < moment:
            break
        acted = calls.with_suffix(".done").exists()
        assert (trial.git("merge-base", "main", trial.new) == trial.new) == bool(moved)
        if action.endswith("a.txt"):
            assert trial.files() == (NEW if moved else OLD) | {"a.txt": "mine\n"}
        elif acted:
            assert (trial.git("status", "--short"), moved is None) == ("", False), moment
            assert moved or "commit" in action
        else:
            assert trial.git("diff", "--name-only", "HEAD") in ("", "mine.txt")
    assert moment > 5


@pytest.mark.parametrize(
    ("work", "reason"),
    [
        ("echo edit >> same.txt", r"uncommitted changes \(same.txt\)"),
        ("echo x > x && git add x", r"uncommitted changes \(x\)"),
        ("mkdir -p new/deep && echo mine > new/deep/d.txt && echo new > .git/info/exclude", r"way \(new/deep/d.txt\)"),
        ("echo mine > folder/notes", r"in the way \(folder\)"),
        ("mkdir elsewhere && ln -s elsewhere new", r"in the way \(new/deep/d.txt\)"),
        ("git update-index --skip-worktree a.txt && echo mine > a.txt", r"may hide changes \(a.txt\)"),
        ("git update-index --assume-unchanged a.txt && echo mine > a.txt", r"may hide changes \(a.txt\)"),
        ("GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -i --root", "being rebased"),
        ("git merge --no-commit --no-ff -s ours ORIG_HEAD", "middle of `git merge`"),
        ("git update-ref CHERRY_PICK_HEAD ORIG_HEAD", "middle of `git cherry-pick`"),
    ],
)
async def test_nothing_changes_while_the_users_work_is_in_the_way(project, work, reason):
    subprocess.run(work, shell=True, cwd=project.commits().path, check=True, capture_output=True)
    before = project.files(), project.git("status"), set(project.path.iterdir())
    with pytest.raises(MergeRefused, match=reason):
        await project.move()
    assert (project.files(), project.git("status"), set(project.path.iterdir())) == before
    assert project.git("rev-parse", "main") == project.old


async def test_a_kill_at_any_moment_is_mended_by_the_next_move(project):
    project.commits()
    for moment in itertools.count(2, 3):
        trial = project.copy(f"trial-{moment}")
        code = subprocess.run(
            [sys.executable, "-c", MOVER, trial.old, trial.new, str(moment)], cwd=trial.path
        ).returncode
        assert code in (0, -signal.SIGKILL)
        assert all(text in (OLD.get(name), NEW.get(name)) for name, text in trial.files().items())
        await trial.move()
        trial.assert_at(trial.new, NEW)
        if code == 0:
            break
    assert moment > 8


def test_a_full_disk_changes_nothing(project, tmp_path):
    project.commits(OLD, NEW | {"same.txt": "long\n" * 200_000})
    script = """
        mkdir small && mount -t tmpfs -o size=4m tmpfs small && head -c 3196K /dev/zero > small/filler
        cp -a project small && cd small/project
        "$@"; git status --short; git rev-parse HEAD; ls .git | grep -c 'lock\\|inspan-'
        rm ../filler && "$@" && git status --short && git rev-parse HEAD
    """
    mover = (sys.executable, "-c", MOVER, project.old, project.new, "0")
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", *mover)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.split() == [project.old, "0", project.new], done.stderr
    assert "The disk seems to be full" in done.stderr


def test_a_kill_among_the_renames_is_taken_back_with_no_resume(project):
    alone = MOVER.replace("*psutil.Process().children(), psutil.Process()", "psutil.Process(),")
    mover = subprocess.run([sys.executable, "-c", alone, project.commits().old, project.new, "5"], cwd=project.path)
    assert mover.returncode == -signal.SIGKILL
    wait_until(lambda: not [*project.path.glob(".git/inspan-*"), *project.path.glob(".git/*.lock")])
    project.assert_at(project.old, OLD)


async def test_a_hook_may_refuse_the_move(project):
    folders.write(project.commits().path, {".git/hooks/reference-transaction": "#!/bin/sh\necho frozen; exit 1"})
    (project.path / ".git/hooks/reference-transaction").chmod(0o755)
    with pytest.raises(GitError, match=r"main was not moved.*: frozen"):
        await project.move()
    project.assert_at(project.old, OLD)


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
async def test_a_sparse_checkout_stays_sparse(project, index):
    project.commits({"in/a": "1", "out/a": "1"}, {"in/a": "2", "in/b": "2", "out/a": "2", "out/b": "2", "more/c": "2"})
    project.git("sparse-checkout", "set", "--cone", index, "in")
    assert await project.move()
    project.assert_at(project.new, {"in/a": "2", "in/b": "2"})


async def test_files_arrive_through_the_filters_that_the_new_commit_names(project):
    new = {"rot13": "tr a-z n-za-m\n", ".gitattributes": "*.key filter=rot\n*.bat eol=crlf\n", "a.key": "open\n"}
    for direction in ("clean", "smudge"):
        project.git("config", f"filter.rot.{direction}", "sh './rot13'")
    project.commits({"rot13": new["rot13"], ".gitattributes": "\n"}, new | {"a.bat": "run\r\n"})
    assert await project.move()
    assert project.git("show", "main:a.key") == "bcra"
    project.assert_at(project.new, new | {"a.bat": "run\r\n"})


async def test_a_linked_checkout_follows_and_a_deleted_one_is_no_obstacle(project):
    project.commits().git("switch", "--create", "other")
    linked = project.path.with_name("linked")
    project.git("worktree", "add", linked, "main")
    assert await project.move()
    assert (folders.git(linked, "status", "-s", "--ignored"), (linked / "a.txt").read_text()) == (b"", "two\n")

    project.git("update-ref", "refs/heads/main", project.old)
    shutil.rmtree(linked)
    assert await project.move()
    project.assert_at(project.new, OLD)


async def test_a_move_can_be_called_off_when_its_files_are_ready(project):
    def wanted():
        assert any(project.path.glob(".git/inspan-*"))
        return False

    assert await project.commits().move(wanted=wanted) is False
    project.assert_at(project.old, OLD)
