"""A backlog of GitHub's issues, through the real gh."""

import pytest
from backlog.night import states, writes

pytestmark = pytest.mark.full


def test_labelled_issues_are_merged_in_order_and_a_closed_one_is_stopped(night, github):
    for title, body in [("Third", "Depends on #2"), ("Second", ""), ("First", ""), ("Held", "Depends on #6")]:
        github.issues[github.add_issue(title, body)]["labels"] = ["ready"]
    github.issues[github.add_issue("Bad", "---\nuntil: merge\nverify: 'true'\n---")]["labels"] = ["ready"]
    github.add_issue("Not labelled")
    github.issues[2]["blocked_by"] = [3]
    night.play({f"issue-{n}/build-*": writes(f"n{n}", "bad\n" if n == 5 else "good\n") for n in range(1, 6)})
    plan = night("--dry-run", sources=["--issue", "1", "3", "2"])
    assert list(plan) == ["issue-3", "issue-2", "issue-1"]
    assert "no issue #99" in night(sources=["--issue", "99"], code=64)

    github.issues[1]["state"] = "CLOSED"
    tasks = night("--until", "merge", sources=["--label", "ready"], code=1)
    assert states(tasks) == {"issue-3": "merged", "issue-2": "merged", "issue-4": "waiting", "issue-5": "failed"}
    assert "n3.txt" in github.git("ls-tree", "--name-only", tasks["issue-2"]["lane"]["head"])
    assert "#6" in tasks["issue-4"]["reason"]

    github.issues[5]["state"] = github.issues[6]["state"] = "CLOSED"
    before = len(night.built)
    tasks = night("--until", "merge", sources=["--label", "ready"])
    assert (tasks["issue-5"]["state"], tasks["issue-5"]["reason"]) == ("skipped", "its issue was closed")
    assert night.built[before:] == ["issue-4/build-1"] and not night.project.worktrees()
    assert "is merged" in night.cli("lane", "show", "night/4").out
