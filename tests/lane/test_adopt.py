"""Adopting a local branch, and the claims that keep lanes apart."""

import pytest
from lane.project import fail


def test_adoption_invents_nothing_and_launches_no_builder(project):
    branch = "feature;$(id)"
    project.git("switch", "-c", branch)
    commit = project.commit({"feature.txt": "good"}, "Add the feature")
    handoff = project.path.parent / "handoff.md"
    handoff.write_bytes("\ufeffI tried it.\r\nIt works.\r\n".encode())
    report = project.adopt(branch, "--handoff", handoff, "--until", "merge")["value"]

    [revision] = report["revisions"]
    assert (revision["origin"], revision["commit"], revision["job"]) == ("adopted", commit, None)
    [reviewer] = project.worker.launches
    assert reviewer.job == "review-1/1" and "Add the feature" in reviewer.prompt
    assert (reviewer.folder / "in/handoff.md").read_bytes() == b"I tried it.\nIt works."
    assert (project.tip(), project.git("branch", "--show-current")) == (commit, branch)
    assert "merged or empty" in project.adopt(branch, id="two", code=64)


def test_without_fix_a_failure_waits_for_the_author(project):
    project.commit_on("feature", {"feature.txt": "bad"})
    status = project.adopt("feature", "--until", "merge", code=1)
    assert "exited with 1" in status["blocker"]["message"]
    assert project.worker.launched == []

    mended = project.commit_on("feature", {"feature.txt": "good"})
    project.follow(status["blocker"]["next"])
    assert project.tip() == mended
    assert project.worker.launched == ["review-2/1"]


def test_fix_builds_only_for_the_findings(project):
    adopted = project.commit_on("feature", {"feature.txt": "good enough"})
    project.play({"review-1/*": fail("Drop the second word.")})
    report = project.adopt("feature", "--fix")["value"]

    assert project.worker.launched == ["review-1/1", "build-1", "review-2/1"]
    builder = project.worker.launches[1]
    assert "- Drop the second word." in builder.prompt
    assert "+good enough" in (builder.folder / "in/change.diff").read_text()
    assert (project.tip("feature"), project.git("rev-parse", "feature^")) == (report["head"], adopted)


def test_partial_work_with_a_closing_commit_is_not_merged(project):
    project.commit_on("feature", {"feature.txt": "good"}, "Fixes #3")
    status = project.adopt("feature", "--part-of", "--until", "merge", code=3)
    assert (status["blocker"]["kind"], project.tip()) == ("closing", project.first)


def test_every_issue_that_a_change_is_part_of_stays_open(project):
    project.commit_on("feature", {"feature.txt": "good"}, "Part of #2 and part of #3\n\nFixes #3")
    assert "would close issue #3" in project.adopt("feature", "--until", "merge", code=3)["blocker"]["message"]


def test_a_commit_message_that_is_not_utf8_is_adopted(project):
    project.git("config", "i18n.commitEncoding", "latin1")
    project.git("switch", "-c", "feature")
    (project.path / "feature.txt").write_text("good")
    project.git("add", ".")
    project.git("commit", "--quiet", "-m", "Caf\udce9")
    assert project.adopt("feature")["value"]["title"] == "Caf?"


@pytest.mark.full
def test_a_branch_has_one_lane_until_that_is_ended_or_deleted(project):
    project.commit_on("feature", {"feature.txt": "good"})
    project.adopt("feature", "--approve", code=3)
    assert "branch feature is held by lane one" in project.adopt("feature", id="two", code=64)
    assert "held by lane one" in project.adopt("inspan/one", id="two", code=64)

    project.cli("cancel", "one")
    project.adopt("feature", "--approve", id="two", code=3)
    assert "held by lane two" in project.cli("resume", "one", code=64).err

    project.cli("rm", "two")
    project.adopt("feature", id="three")


def test_what_a_lane_made_is_not_adopted_while_that_lane_can_ship_it(project):
    project.start("Task")
    assert "inspan lane allow one --until merge" in project.adopt("inspan/one", id="two", code=64)
    assert "its branch inspan/one stays" in project.cli("rm", "one").err
    assert project.adopt("inspan/one", id="two")["value"]["shipped"] == "commit"
