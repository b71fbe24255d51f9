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
    pull.state = "CLOSED"
    task = night("--until", "pr", sources=["--label", "ready"], code=3)["issue-1"]
    assert task["state"] == "waiting" and task["next"].startswith("gh pr reopen")

    pull.state = "OPEN"
    night.project.push(pull.branch, {"touched-up.txt": "By hand\n"})
    github.refresh(pull)
    github.land(pull, "SQUASH")
    task = night("--until", "pr", sources=["--label", "ready"])["issue-1"]
    assert (task["state"], task["lane"]["merged"]) == ("merged", pull.merged)
