"""Only files come back from a builder, and only those that were judged ship."""

import subprocess
from pathlib import Path

import pytest
from lane.project import BUILD, fail

from inspan.testing import Act


def test_a_builders_git_reaches_neither_the_users_drafts_nor_their_remote(project, tmp_path):
    draft = project.commit_on("my-draft", {"draft.txt": "not ready"})
    project.git("clone", "--bare", ".", tmp_path / "origin.git")
    project.git("remote", "add", "origin", "../origin.git")
    work = "git switch my-draft; echo good > feature.txt; git add .; git commit -m Mine; ! git push origin HEAD:main"
    project.start("Task", "--builder", project.script("builder", work), "--until", "merge")

    assert project.files("main") == [".gitignore", "README", "feature.txt"]
    assert project.git("log", "--format=%s").split() == ["Task", "Begin"]
    assert project.git("branch", "--format=%(refname:short)").split() == ["main", "my-draft"]
    assert (project.tip("my-draft"), project.git("ls-remote", "origin", "main").split()[0]) == (draft, project.first)


def test_no_rejected_round_ships_and_each_stays_readable(project):
    work = """echo good > feature.txt
    case $INSPAN_JOB in build-1) echo hunter2 > notes;; *) git rm -q --cached notes; echo notes > .gitignore;; esac"""
    project.play({"review-1/*": fail("A password is in notes.")})
    report = project.start("Task", "--builder", project.script("builder", work))["value"]
    assert "+hunter2" in Path(report["revisions"][0]["diff_file"]).read_text()
    assert "A password is in notes." in project.cli("lane", "show", "one").out

    project.resume("--redo", "build-2")
    project.allow("--until", "merge")
    assert project.git("log", "--format=%s").split() == ["Task", "Begin"]
    assert "hunter2" not in project.git("log", "--all", "--patch")


def test_a_commit_that_a_person_makes_during_the_build_stays_under_the_builders(project):
    project.play({"build*": Act(edits={"feature.txt": "good"}, hold=True)})
    controller = project.cli.start(*project.command("start", "Task"))
    project.worker.wait_for("build-1")
    by_hand = project.commit_on("inspan/one", {"mine.txt": "by hand"})
    project.worker.release()
    project.cli.finish(controller)
    assert project.git("rev-parse", "inspan/one^") == by_hand
    assert project.files() == [".gitignore", "README", "feature.txt", "mine.txt"]


@pytest.mark.full
def test_an_interrupted_build_goes_on_from_its_files_and_is_told(project):
    endings = {"limit": Act(edits={"1": "x"}, fail="limit"), "cancel": Act(edits={"2": "x"}, hold=True)}
    crashes = [Act(edits={str(n): "x"}, fail="crash") for n in (3, 4, 5)]
    project.play({"build*": [*endings.values(), *crashes, BUILD]})
    project.start("Task", "--no-wait", code=3)
    controller = project.cli.start("resume", "one")
    project.worker.wait_for("build-1", 2)
    project.cli("cancel", "one")
    project.cli.finish(controller, code=130)
    status = project.resume(code=1)

    subprocess.run(["rm", "-rf", project.cli.home / "worktrees"], check=True)
    project.follow(status["blocker"]["next"])
    assert project.files() == [".gitignore", *"12345", "README", "feature.txt"]
    assert ["earlier launch" in launch.prompt for launch in project.worker.launches] == [False, *[True] * 5, False]
    assert (project.cli.status("one")["value"]["saved"], project.worktrees()) == ([], [])


def test_an_ignored_file_ships_only_if_the_builder_asks_and_a_nested_repository_never(project):
    work = """case $INSPAN_ATTEMPT in 1) git init -q vendored; echo x > vendored/lib;; *) rm -rf vendored/.git;; esac
    echo good > feature.txt; echo x > wanted.cache; git add -f wanted.cache"""
    status = project.start("Task", "--builder", project.script("builder", work))
    assert "vendored is a git repository of its own" in status["jobs"][0]["launches"][0]["reason"]
    assert project.files() == [".gitignore", "README", "feature.txt", "vendored/lib", "wanted.cache"]


HOOKS = {
    "pre-commit": "sh tool.cache || exit; if grep -q GOOD feature.txt; then echo good > feature.txt; exit 1; fi",
    "commit-msg": 'grep -q "^feat: " "$1" || { echo Begin it with feat:; exit 1; }; echo "Change-Id: I1" >> "$1"',
}


def test_the_commit_goes_through_the_users_hooks_and_is_signed(project, tmp_path):
    """The hooks are in an ignored folder and need the set-up, as husky's do. One mends a file and then fails."""
    (project.path / "hooks.cache").mkdir()
    for name, text in HOOKS.items():
        (project.path / "hooks.cache" / name).write_text(f"#!/bin/sh\n{text}\n")
        (project.path / "hooks.cache" / name).chmod(0o755)
    signer = tmp_path / "signer"
    signer.write_text("#!/bin/sh\ncat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo Signed by the user\n")
    for name, value in {"core.hooksPath": "hooks.cache", "commit.gpgSign": "true", "gpg.program": signer}.items():
        project.git("config", name, value)
    assert "sign" in project.start("Task", code=64)
    signer.chmod(0o755)
    assert "hooks cannot start" in project.start("Task", code=64)

    second = Act(files={"commit-message.txt": "\ufefffeat: add it\r\n"})
    project.play({"build*": [Act(edits={"feature.txt": "GOOD"}), second]})
    project.start("Task", "--setup", "touch tool.cache", verify="grep -qi good feature.txt")
    assert [launch.prompt.count("Begin it with feat:") for launch in project.worker.launches] == [1, 2, 0]
    commit = project.git("cat-file", "commit", "inspan/one")
    assert "gpgsig Signed by the user" in commit and commit.endswith("feat: add it\n\nInspan-Run: one\nChange-Id: I1")
    assert project.git("show", "inspan/one:feature.txt") == "good"


@pytest.mark.full
def test_after_a_push_a_round_adds_one_commit_and_the_users_pre_push_hook_sees_it(project, github, tmp_path):
    hook = project.path / "hooks.cache/pre-push"
    hook.parent.mkdir()
    hook.write_text(f"#!/bin/sh\ncat feature.txt >> {tmp_path}/pushed\n")
    hook.chmod(0o755)
    project.git("config", "core.hooksPath", "hooks.cache")
    rounds = {f"build-{n}": Act(edits={"feature.txt": f"good {n}\n"}) for n in (2, 3)}
    project.play(rounds | {"review-2/*": fail("No.")})
    pushed = project.start("Task", "--until", "pr")["value"]["head"]
    project.amend("--verify", "grep -q 'good [23]' feature.txt")

    assert github.git("rev-parse", "inspan/one^") == pushed
    assert (tmp_path / "pushed").read_text() == "good\ngood 3\n"
