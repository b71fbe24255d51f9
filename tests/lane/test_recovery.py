"""kill -9 of the controller, at every kind of moment."""

import signal
from dataclasses import replace

import pytest
from lane.project import BUILD, fail
from support import is_alive, wait_until

from inspan.testing import Act

# Kills the controller after each command that changes something, the first time that it is run.
KILLER = r"""#!/bin/sh
{program} "$@"; code=$?
case " $* " in {patterns})
  key=$(echo "$*" | sed 's/[0-9a-f]\{{12,\}}//g' | cksum)
  mkdir "{seen}/$key" 2>/dev/null && echo "$*" >> {seen}/log && kill -9 $PID
esac
exit $code
"""
KILLABLE = "import os, inspan.cli; os.environ['PID'] = str(os.getpid()); inspan.cli.main()"
GIT_EFFECTS = ("read-tree", "update-index", "commit-tree", "update-ref", "merge", "fetch")

# Resumes a run, and dies as soon as one more step or launch is on record.
STEP_ONCE = """
import asyncio, os, signal
from inspan import runs

def watch(progress):
    if progress.kind in ("step", "settled"):
        print(progress.name, flush=True)
        if progress.kind == "settled":  # It is told just before it is committed.
            asyncio.get_running_loop().call_soon(os.kill, os.getpid(), signal.SIGKILL)
        else:
            os.kill(os.getpid(), signal.SIGKILL)

asyncio.run(runs.find("one").resume(watch=watch))
"""


def kill_after_effects(project, programs):
    """`programs` maps a program's path to the words that mark its effects. Returns the folder for PATH."""
    folder = project.path.parent / "killers"
    folder.mkdir()
    for program, words in programs.items():
        killer = folder / program.rpartition("/")[2]
        patterns = "|".join(f'*" {word} "*' for word in words)
        killer.write_text(KILLER.format(program=program, patterns=patterns, seen=folder))
        killer.chmod(0o755)
    return folder


def until_done(project, command, killers):
    env = {"PATH": f"{killers}:{project.cli.env['PATH']}"}
    (killers / "killable.py").write_text(KILLABLE)
    while (done := project.cli.script(killers / "killable.py", *command, code=None, env=env)).code == -signal.SIGKILL:
        command = ("resume", "one", "--json")
    assert done.code == 0, done.err
    return done.json["value"], (killers / "log").read_text()


def assert_shipped_once(project, github, issue):
    assert [name for name, _ in github.effects] == ["PullRequestCreate", "CommentCreate", "PullRequestMerge"]
    assert github.git("rev-list", "--count", "--merges", "main") == "1"
    assert github.git("rev-parse", "main^2") == project.cli.status("one")["value"]["head"]
    assert github.issues[issue]["state"] == "OPEN"
    assert project.worktrees() == []


@pytest.mark.full
def test_the_incident(project, github):
    """The host dies while the builder runs; the builder finishes; the issue must stay open."""
    issue = github.add_issue("Rework the shop")
    project.play({"build*": replace(BUILD, text=f"This fixes #{issue}.", hold=True)})
    controller = project.cli.start(*project.command("start", "--issue", issue, "--part-of", "--until", "merge"))
    [builder] = project.worker.wait_for("build-1")
    project.cli.kill(controller)
    project.worker.release()
    wait_until(lambda: not is_alive(builder.pid))
    assert project.cli.status("one")["state"] == "orphaned"

    assert project.resume()["value"]["shipped"] == "merge"
    assert project.worker.launched == ["build-1", "review-1/1"]
    assert_shipped_once(project, github, issue)


@pytest.mark.full
def test_a_kill_at_every_stage_boundary(project, github, tmp_path):
    issue = github.add_issue("Rework the shop")
    project.play({"review-1/*": fail("More."), "build-2": Act(edits={"more.txt": "more"})})
    project.start("--issue", issue, "--part-of", "--until", "merge", "--max-time", "0.001", code=3)
    (tmp_path / "step.py").write_text(STEP_ONCE)
    killed_after = []
    while (done := project.cli.script(tmp_path / "step.py", code=None)).code == -signal.SIGKILL:
        killed_after += done.out.split()
    assert done.code == 0, done.err

    boundaries = {"build-1", "build-1/proof", "review-1/1", "send-back-1", "ship-2/pr", "ship-2/merge"}
    assert boundaries <= set(killed_after)
    assert project.worker.launched == ["build-1", "review-1/1", "build-2", "review-2/1"]
    assert_shipped_once(project, github, issue)


@pytest.mark.full
def test_a_kill_after_every_outside_effect(project, github):
    issue = github.add_issue("Rework the shop")
    gh = str(project.path.parent / "bin/gh")
    killers = kill_after_effects(project, {"/usr/bin/git": ["push"], gh: ["create", "comment", "merge"]})
    _, kills = until_done(project, project.command("start", "--issue", issue, "--part-of", "--until", "merge"), killers)

    assert [" ".join(line.split()[:2]) for line in kills.splitlines()][1:] == ["pr create", "pr comment", "pr merge"]
    assert kills.startswith("push")
    assert project.worker.launched == ["build-1", "review-1/1"]
    assert_shipped_once(project, github, issue)


@pytest.mark.full
def test_a_kill_after_every_change_to_the_repository(project):
    # The base moves meanwhile, so that a real merge is made.
    meanwhile = f"/usr/bin/git -C {project.path} commit -q --allow-empty -m Meanwhile"
    builder = project.script("builder", f"{meanwhile}; echo good > feature.txt; echo Changed > README")
    killers = kill_after_effects(project, {"/usr/bin/git": GIT_EFFECTS})
    report, kills = until_done(
        project, project.command("start", "T", "--builder", builder, "--until", "merge"), killers
    )

    assert all(effect in kills for effect in GIT_EFFECTS)
    assert project.cli.status("one")["usage"]["launches"] == 2
    assert project.git("log", "--format=%s", "--topo-order").split("\n")[:2] == ["Merge inspan/one into main", "T"]
    assert project.git("rev-list", "--count", "main") == "4"
    assert (report["merged"], report["saved"], project.worktrees()) == (project.tip(), [], [])
    assert project.git("status", "--short") == ""


def test_a_running_builder_is_adopted_with_its_edits(project):
    project.play({"build*": replace(BUILD, hold=True)})
    controller = project.cli.start(*project.command("start", "Task"))
    project.worker.wait_for("build-1")
    project.cli.kill(controller)
    controller = project.cli.start("resume", "one", "--json")
    while b"adopted" not in (line := controller.stderr.readline()):
        assert line
    project.worker.release()
    assert project.cli.finish(controller).json["value"]["shipped"] == "commit"
    assert project.worker.launched == ["build-1", "review-1/1"]
