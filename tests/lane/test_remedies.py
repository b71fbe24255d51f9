"""Each remedy that a lane names is run as it is written, whatever has become of the lane's checkouts."""

import re
import shutil

import pytest
from lane.project import BUILD, fail, quoted_command

from inspan.testing import Act


@pytest.mark.full
def test_each_obstacle_to_a_merge_is_a_named_blocker(project):
    project.start("Task", "--repairs", "0", verify="grep -q good feature.txt && ! test -e poison")
    project.commit({"poison": ""})
    blocker = project.allow("--until", "merge", code=3)["blocker"]
    assert blocker["kind"] == "verify"

    project.git("rm", "poison")
    base = project.commit({"feature.txt": "other\n"})
    project.follow(blocker["next"], code=3)
    status = project.cli.status("one")
    assert status["blocker"]["kind"] == "conflict" and "feature.txt" in status["blocker"]["message"]

    project.follow(quoted_command(status["blocker"]), code=1)
    by_hand = project.commit({"feature.txt": "good\n"}, cwd=status["value"]["worktree"])
    (project.path / "README").write_text("half an edit")
    project.follow(status["blocker"]["next"], code=3)
    blocker = project.cli.status("one")["blocker"]
    assert (blocker["kind"], project.tip(), (project.path / "README").read_text()) == ("dirty", base, "half an edit")

    project.git("restore", "README")
    project.follow(blocker["next"])
    assert (project.tip(), (project.path / "feature.txt").read_text()) == (by_hand, "good\n")
    assert project.worker.launched == ["build-1", "review-1/1", "review-2/1"]
    assert (project.git("for-each-ref", "--format=%(refname)"), project.worktrees()) == ("refs/heads/main", [])


def test_a_commit_that_was_dropped_from_the_base_is_not_merged_back(project):
    project.commit({"secret.txt": "a mistake"})
    project.start("Task")
    project.git("reset", "--hard", project.first)
    blocker = project.allow("--until", "merge", code=3)["blocker"]
    assert (blocker["kind"], project.tip()) == ("base", project.first)

    project.follow(f"{quoted_command(blocker)} && {blocker['next']}")
    assert project.files("main") == [".gitignore", "README", "feature.txt"]
    assert project.worker.launched == ["build-1", "review-1/1", "review-2/1"]


@pytest.mark.full
def test_a_branch_that_was_emptied_is_put_back_and_one_that_was_deleted_comes_back(project):
    head = project.start("Task")["value"]["head"]
    project.git("branch", "--force", "inspan/one", "main")
    project.follow(project.allow("--until", "merge", code=1)["blocker"]["next"])
    assert project.tip() == head

    project.play({"build*": Act(edits={"other.txt": "x"})})
    head = project.start("Task", id="two")["value"]["head"]
    project.git("branch", "-D", "inspan/two")
    assert project.allow("--until", "merge", id="two")["value"]["merged"] == head


def test_a_set_up_that_fails_for_a_while_costs_no_launch(project, tmp_path):
    project.start("Task", "--setup", f"! test -e {tmp_path}/offline", "--max-launches", "0", code=2)
    shutil.rmtree(project.cli.home / "worktrees")
    (tmp_path / "offline").touch()
    blocker = project.resume("--max-launches", "2", code=3)["blocker"]
    assert blocker["kind"] == "setup"
    (tmp_path / "offline").unlink()
    project.follow(blocker["next"])


DAMAGE = {
    "checkouts": "rm -rf */tree */scratch",
    "git": "rm -rf */tree/*/.git; for it in */scratch/*/*; do rm -rf $it/.git; echo nonsense > $it/.git; done",
    "records": "rm */site.json; for it in */private/tree */private/scratch/*; do echo { > $it/checkout.json; done",
    "indexes": "for it in */private/tree */private/*/*-1 */tree/*/.git; do : > $it/index.lock > $it/index; done",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_resume_rebuilds_what_was_damaged(project, damage):
    project.play({"review-1/*": fail("More."), "build-2": [Act(edits={"half": "x"}, fail="limit"), BUILD]})
    project.start("Task", "--no-wait", "--until", "merge", code=3)
    project.follow(f"cd {project.cli.home}/worktrees && {DAMAGE[damage]}")
    project.resume()
    saved = project.cli.status("one")["value"]["saved"]
    holders = [name for name in ("main", *saved) if "half" in project.files(name)]
    assert holders == {"checkouts": [], "records": saved[:1] or None}.get(damage, ["main"])
    assert project.git("log", "--format=%s").split() == ["Task", "Begin"]


def test_rm_removes_the_checkouts_and_says_where_the_work_is(project):
    project.play({"build*": Act(edits={"draft.txt": "an hour of work"}, fail="limit")})
    project.start("Task", "--no-wait", code=3)
    [saved] = re.findall(r"refs/inspan/saved/[^\s,]+", project.cli("rm", "one").err)
    assert (project.git("show", f"{saved}:draft.txt"), project.worktrees()) == ("an hour of work", [])
    assert project.git("branch", "--list", "inspan/*") == ""
