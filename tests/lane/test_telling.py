"""`inspan tell`, to a lane at each stage."""

import pytest
from lane.project import PASS, fail
from support import wait_until

from inspan.testing import Act


def tell(project, text, code=0):
    return project.cli("tell", "one", text, "--now", code=code)


@pytest.mark.full
def test_a_message_joins_the_task_at_each_stage_and_voids_what_was_judged(project):
    builds = {f"build-{n}": Act(edits={"feature.txt": f"good {n}\n"}) for n in range(1, 6)}
    builds["build-1"] = [Act(edits={"begun.txt": "x"}, hold=True), builds["build-1"]]
    project.play(builds | {"review-1/*": Act(PASS, hold=True), "review-2/*": fail("Too slow.")})
    controller = project.cli.start(*project.command("start", "Task", "--rounds", "1", "--until", "merge", "--approve"))
    project.worker.wait_for("build-1")
    tell(project, "While it builds.")
    project.worker.wait_for("review-1/1")
    tell(project, "While it is reviewed.")
    project.cli.finish(controller, code=1)

    tell(project, "Once it has failed.", code=3)
    assert "Too slow." in project.worker.launches[-2].prompt
    tell(project, "At the approval.", code=3)
    project.cli("answer", "one", "approve-4", "no", "--reason", "Not on a Friday.", code=1)
    shown = project.cli("lane", "show", "one").out
    assert "refused  Not on a Friday." in shown and "Too slow." in shown and "told     At the approval." in shown
    tell(project, "After a refusal.", code=3)
    assert project.tip() == project.first

    report = project.cli("answer", "one", "approve-5", "yes", "--json").json["value"]
    texts = [message["text"] for revision in report["revisions"] for message in revision["messages"]]
    assert (len(texts), report["revisions"][3]["refused"]) == (5, "Not on a Friday.")
    for launch in project.worker.launches[-2:]:
        assert [launch.prompt.count(text) for text in texts] == [1] * 5
    assert project.git("log", "--format=%s").split() == ["Task", "Begin"]
    assert [(project.path / name).read_text() for name in ("feature.txt", "begun.txt")] == ["good 5\n", "x"]
    assert "it is merged" in tell(project, "Too late.", code=64).err


def test_an_adopted_change_without_fix_is_only_reviewed_again(project):
    project.commit_on("feature", {"feature.txt": "good"})
    project.play({"review-1/*": fail("It has no test.")})
    project.adopt("feature", code=1)
    tell(project, "It needs no test.")
    assert project.worker.launched == ["review-1/1", "review-2/1"]
    assert "It needs no test." in project.worker.launches[-1].prompt


@pytest.mark.full
def test_a_message_takes_a_killed_lane_out_of_githubs_queue_and_adds_a_commit(project, github):
    project.play({"build-2": Act(edits={"feature.txt": "good 2\n"}), "review-2/*": fail("No.")})
    github.rules = {"merge_queue": {"merge_method": "SQUASH"}}
    controller = project.cli.start(*project.command("start", "Task", "--until", "merge", "--github", "--rounds", "1"))
    wait_until(lambda: github.queue or controller.poll() is not None)
    project.cli.kill(controller)
    tell(project, "Stop, and use 2.", code=1)
    assert (github.queue, project.git("rev-parse", "inspan/one^")) == ([], github.pulls[1].head)
