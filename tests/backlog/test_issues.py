"""A backlog of GitHub's issues, through the real gh."""

import pytest
from backlog.night import states, writes

from inspan.testing import Act

pytestmark = pytest.mark.full


def test_labelled_issues_are_merged_in_order_and_a_closed_one_is_stopped(night, github):
    for title, body in [("Second", "Depends on #4"), ("First", ""), ("Unclear", "---\nrounds: 0\n---")]:
        github.issues[github.add_issue(title, body)]["labels"] = ["ready"]
    github.add_issue("Not labelled")
    github.issues[1]["blocked_by"] = [2]
    night.play({"issue-1/build-*": writes("n1"), "issue-2/build-*": writes("n2"), "issue-3/*": Act(problem="What?")})
    assert list(night("--dry-run", sources=["--issue", "1", "2", "4"])) == ["issue-2", "issue-4", "issue-1"]
    assert "no issue #99" in night(sources=["--issue", "99"], code=64)

    tasks = night("--until", "merge", sources=["--label", "ready"], code=1)
    assert states(tasks) == {"issue-2": "merged", "issue-1": "waiting", "issue-3": "failed"}
    assert "#4" in tasks["issue-1"]["reason"]

    github.issues[3]["state"] = github.issues[4]["state"] = "CLOSED"
    tasks = night("--until", "pr", sources=["--label", "ready"])
    assert states(tasks) == {"issue-2": "merged", "issue-1": "pr", "issue-3": "skipped"}
    assert "n2.txt" in github.git("ls-tree", "--name-only", tasks["issue-1"]["lane"]["head"])
    assert night.built[2:] == ["issue-1/build-1"] and not night.project.worktrees()
    assert "its issue was closed" in night.cli("lane", "show", "night/3").out

    pull = github.pulls[tasks["issue-1"]["lane"]["pr"]["number"]]
    assert states(night(sources=["--label", "ready"]))["issue-1"] == "pr"  # Though this call is until commit.
    pull.state = "CLOSED"
    task = night("--until", "pr", sources=["--label", "ready"], code=3)["issue-1"]
    assert task["state"] == "waiting" and task["next"].startswith("gh pr reopen")

    pull.state = "OPEN"
    night.project.push(pull.branch, {"touched-up.txt": "By hand\n"})
    github.refresh(pull)
    github.land(pull, "SQUASH")
    task = night("--until", "pr", sources=["--label", "ready"])["issue-1"]
    assert (task["state"], task["lane"]["merged"]) == ("merged", pull.merged)


def test_only_the_text_that_was_labelled_is_built_and_only_once(night, github):
    ready, bug = ("label", "ann", "Ready"), ("label", "ann", "bug")
    histories = {
        "Edited before": [bug, ("edit", "stranger"), ready, ("edit", "ann")],
        "Edited after": [ready, ("edit", "stranger"), ("edit", "ann"), bug],
        "Renamed after, by a bot": [ready, ("rename", "helper")],
        "Built already": [ready],
        "Labelled by a template": [("label", "stranger", "ready")],
    }
    for title, events in histories.items():
        github.issues[github.add_issue(title)] |= {"labels": ["ready"], "events": events}
    github.add_pull("main", body="Fixes #1", author="stranger")
    github.add_pull("main", body="Unlike #1")
    github.issues[3]["author"] = "helper[bot]"
    github.git("branch", "develop", "main")
    ours = github.add_pull("main", body="Closes #4", base="develop")
    github.on["IssueByNumber:before"] = lambda: github.issues[1].update(body="Add a miner.")  # As its lane begins.
    night.play({"issue-1/build-*": writes("n1")})

    tasks = night(sources=["--label", "ready"], code=3)
    assert [*states(tasks).values()] == ["committed", "skipped", "skipped", "waiting", "skipped"]
    assert "issue template" in tasks["issue-5"]["reason"]
    assert "label it anew" in tasks["issue-2"]["reason"] and f"/pull/{ours.number}" in tasks["issue-4"]["reason"]
    assert ["miner" in it.prompt for it in night.worker.launches] == [False, False]

    ours.state, github.issues[4]["state"] = "MERGED", "CLOSED"
    night.project.follow(night.done.json["blocker"]["next"])
