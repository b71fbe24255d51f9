"""The local merge, as a user meets it. tests/workspace/test_fast_forward.py tries each moment of it."""

import signal
import subprocess

import pytest
from support import is_alive, wait_until
from workspace.folders import write


def hook(project, name, script):
    write(project.path, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.path / ".git/hooks" / name).chmod(0o755)


def test_a_merge_commit_is_signed_and_goes_through_the_users_hooks(project, tmp_path):
    key, log = tmp_path / "key", tmp_path / "log"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.start("Task")
    base = project.commit({"later.txt": "on the base"})
    for name, value in {"gpg.format": "ssh", "user.signingKey": key, "commit.gpgSign": "true"}.items():
        project.git("config", name, value)
    hook(project, "pre-merge-commit", f"test -e feature.txt -a -e {key}.open || {{ echo frozen; exit 1; }}")
    hook(project, "commit-msg", 'printf "\\nChange-Id: 7\\n" >> "$1"')
    hook(project, "post-merge", f"echo $PWD $1 $(git diff --name-only ORIG_HEAD HEAD) >> {log}")
    assert "frozen" in project.allow("--until", "merge", code=3)["blocker"]["message"]
    assert project.tip() == base

    key.with_suffix(".open").touch()
    assert project.resume()["value"]["merged"] == project.tip()
    merge = project.git("cat-file", "commit", "main")
    assert ("BEGIN SSH SIGNATURE" in merge, merge.endswith("Change-Id: 7")) == (True, True)
    assert log.read_text() == f"{project.path} 0 feature.txt\n"


@pytest.mark.full
def test_hooks_that_are_defined_in_gits_settings_run_as_those_in_files_do(project, github, tmp_path):
    log = tmp_path / "log"
    events = {"scan": ["pre-commit"], "off": ["pre-commit"], "moved": ["pre-commit", "", "post-merge"]}
    for name in events:
        project.git("config", f"hook.{name}.command", f"test ! -e feature.txt || echo >> {log} {name}")
        for event in events[name]:
            project.git("config", "--add", f"hook.{name}.event", event)
    project.git("config", "hook.off.enabled", "false")
    project.git("config", "--global", "hook.guard.event", "pre-push")
    project.git("config", "--global", "hook.guard.command", f"cut -d' ' -f3 >> {log}; true")
    hook(project, "pre-push", 'echo "no $(cut -d" " -f3) for $1"; exit 1')

    blocker = project.start("Task", "--until", "pr", code=3)["blocker"]
    assert "no refs/heads/inspan/one for origin" in blocker["message"]
    assert log.read_text().splitlines() == ["scan", "refs/heads/inspan/one"]

    log.unlink()
    project.git("remote", "remove", "origin")
    project.git("branch", "rebase-apply")  # It is only named as what marks an unfinished command.
    project.git("config", "hook.moved.command", f"! echo >> {log} moved")
    hook(project, "post-merge", f"echo file >> {log}")
    project.start("Another", "--until", "merge", id="two")
    assert log.read_text().splitlines() == ["scan", "moved 0", "file"]


def test_no_git_outlives_a_killed_controller(project, tmp_path):
    project.commit({".gitattributes": "feature.txt filter=slow\n"})
    project.start("Task")
    pids = tmp_path / "pids"
    project.git("config", "filter.slow.smudge", f"echo $$ $PPID > {pids}.new && mv {pids}.new {pids}; exec sleep 600")
    controller = project.cli.start("lane", "allow", "one", "--until", "merge")
    wait_until(pids.exists)
    controller.kill()
    assert project.cli.finish(controller, code=None).code == -signal.SIGKILL
    wait_until(lambda: not any(is_alive(int(pid)) for pid in pids.read_text().split()), "git and its filter to end")
    assert project.git("status", "--short", "--ignored") == ""

    project.git("config", "--unset", "filter.slow.smudge")
    assert project.resume()["value"]["merged"] == project.tip()
    assert (project.git("status", "--short"), (project.path / "feature.txt").read_text()) == ("", "good\n")
