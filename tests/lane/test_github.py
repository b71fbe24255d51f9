"""Lanes through the real gh."""

import pytest
from lane.project import fail
from released import assert_pinned
from support import python_examples

from inspan.testing import Act

pytestmark = pytest.mark.full


def pushed(project, branch, files, message="By hand"):
    commit = project.commit_on(branch, files, message)
    project.git("push", "origin", f"refs/heads/{branch}")
    return commit


def test_an_issue_becomes_a_pull_request_and_is_merged_only_when_allowed(project, github):
    issue, other = github.add_issue("-t $(id) `id`", "Add the feature."), github.add_issue("Another")
    project.play({"build*": Act(f"Also fixes #{other}.", edits={"feature.txt": "good"})})
    report = project.start("--issue", issue, "--until", "pr")["value"]
    pull = github.pulls[report["pr"]["number"]]
    assert_pinned("lane", report, opaque=["files"])
    assert (pull.title, pull.body) == ("-t $(id) `id`", f"Also refs #{other}.\n\nCloses #{issue}")
    assert "Add the feature." in project.worker.launches[0].prompt
    assert report["head"] in pull.comments[0]
    project.resume()
    assert pull.state == "OPEN"
    assert "held by lane one" in project.start("--issue", issue, id="two", code=64)

    github.methods = {"SQUASH"}
    assert project.allow("--until", "merge")["value"]["merged"] == github.git("rev-parse", "main")
    assert github.effects[-1][1]["expectedHeadOid"] == report["head"]
    assert [github.issues[number]["state"] for number in (issue, other)] == ["CLOSED", "OPEN"]
    assert project.tip() == project.first
    assert f"issue #{issue} is closed" in project.start("--issue", issue, id="two", code=64)


def test_the_example_of_the_manual(project, github, tmp_path):
    (tmp_path / "flow.py").write_text(python_examples("lanes.md")[0])
    project.play(
        {"*build*": Act(edits={"test_a.py": "def test_a(): ..."}), "*review*": '{"verdict": "pass", "findings": []}'}
    )
    done = project.cli(
        "run", f"{tmp_path}/flow.py:mend", "test=test_a", "--workdir", project.path, "--worker", project.worker.name
    )
    [number] = github.pulls
    assert done.out.endswith(f"/pull/{number}\n")


def test_a_partial_pull_request_is_adopted_and_its_issue_stays_open(project, github):
    issue = github.add_issue("Rework the shop")
    commit = pushed(project, "feature", {"feature.txt": "good"})
    project.git("branch", "-D", "feature")
    pull = github.add_pull("feature", "First step", f"Part of #{issue}\r\n\r\nCloses #{issue}")
    status = project.adopt("--pr", pull.number, "--until", "merge", code=3)
    assert status["blocker"]["kind"] == "closing"
    assert "pull request #2 is held by lane one" in project.adopt("--pr", pull.number, id="two", code=64)

    pull.body = f"Part of #{issue}"
    report = project.resume()["value"]
    assert (report["issue"], report["part_of"], report["head"]) == (issue, True, commit)
    assert (pull.state, github.issues[issue]["state"]) == ("MERGED", "OPEN")
    assert (project.worker.launched, github.count("PullRequestCreate")) == (["review-1/1"], 0)
    assert "pull request #2 is merged" in project.adopt("--pr", pull.number, id="two", code=64)
    pull.state = "CLOSED"
    assert "pull request #2 is closed" in project.adopt("feature", "--github", id="two", code=64)


def test_a_fix_is_pushed_without_force_even_if_the_builder_amends(project, github):
    adopted = pushed(project, "feature", {"feature.txt": "good enough"})
    pull = github.add_pull("feature")
    project.play({"review-1/*": fail("Shorter.")})
    builder = project.script("builder", "echo good > feature.txt; git commit -qa --amend -m Amended")
    report = project.adopt("--pr", pull.number, "--fix", "--builder", builder, "--until", "pr")["value"]
    assert github.git("rev-parse", "feature", "feature^").split() == [report["head"], adopted]
    assert github.git("show", "feature:feature.txt") == "good"


def test_a_merge_waits_for_required_checks_and_names_what_blocks_it(project, github):
    github.checks = [("tests", "PENDING", True), ("style", "FAILURE", False)]
    blocker = project.start("Task", "--github", "--until", "merge", "--checks-timeout", "0.1", code=3)["blocker"]
    assert blocker["kind"] == "checks" and "waited 0.1 seconds for the required checks: tests" in blocker["message"]

    github.checks = [("tests", "FAILURE", True)]
    assert "is red: tests" in project.resume(code=3)["blocker"]["message"]
    github.checks, pull = [("style", "FAILURE", False)], github.pulls[1]
    pull.merge_state = "UNKNOWN"
    assert "whether the branch's rules are met" in project.resume(code=3)["blocker"]["message"]
    for kind, fields in {
        "checks": {"merge_state": "BLOCKED"},
        "protected": {"review_decision": "REVIEW_REQUIRED"},
        "behind": {"merge_state": "BEHIND"},
        "draft": {"draft": True},
        "base": {"base": "release"},
        "closed": {"state": "CLOSED"},
    }.items():
        vars(pull).update(fields)
        assert project.resume(code=3)["blocker"]["kind"] == kind
    assert github.count("PullRequestMerge") == 0


def test_a_check_that_turns_green_lets_the_merge_go_on(project, github):
    github.checks = [("tests", "PENDING", True)]
    github.on["PullRequestStatusChecks"] = lambda: setattr(github, "checks", [("tests", "SUCCESS", True)])
    assert project.start("Task", "--github", "--until", "merge")["value"]["shipped"] == "merge"


def test_a_push_just_before_the_merge_is_reviewed_first(project, github):
    pushed(project, "feature", {"feature.txt": "good"})
    pull = github.add_pull("feature")

    def push_once():
        del github.on["RepositoryInfo"]
        pushed(project, "feature", {"late.txt": "unreviewed"})

    github.on["RepositoryInfo"] = push_once  # The last question before `gh pr merge`.
    report = project.adopt("--pr", pull.number, "--until", "merge")["value"]
    assert project.worker.launched == ["review-1/1", "review-2/1"]
    assert github.git("rev-parse", "main^2") == report["head"] == project.tip("feature")


def test_a_moved_base_is_verified_again(project, github):
    project.start("Task", "--until", "pr", verify="! test -e poison")
    pushed(project, "main", {"poison": ""})
    assert project.allow("--until", "merge", code=3)["blocker"]["kind"] == "verify"
    pushed(project, "main", {"feature.txt": "other"})
    github.pulls[1].merge_state = "DIRTY"
    assert project.resume(code=3)["blocker"]["kind"] == "conflict"
    assert github.count("PullRequestMerge") == 0


def test_a_pull_request_carries_nothing_unreviewed_and_overwrites_nothing(project, github):
    theirs = pushed(project, "inspan/one", {"theirs.txt": "from another machine"})
    project.git("branch", "-D", "inspan/one")
    project.commit({"private.txt": "not pushed"})
    project.start("Task")
    assert project.allow("--until", "pr", code=3)["blocker"]["kind"] == "base"

    project.git("push", "origin", "main")
    assert project.resume(code=3)["blocker"]["kind"] == "push"
    assert (github.git("rev-parse", "inspan/one"), github.effects) == (theirs, [])


def test_the_base_is_not_adopted_since_pushing_it_would_be_a_merge(project, github):
    project.commit({"feature.txt": "good"})
    assert "main is the base" in project.adopt("main", "--until", "pr", code=64)
    assert github.git("rev-parse", "main") == project.first


def test_nothing_unreviewed_is_pushed_to_an_open_pull_request_or_without_a_base(project, github):
    published = pushed(project, "feature", {"feature.txt": "good"})
    github.add_pull("feature")
    project.commit({"private.txt": "not pushed"})
    project.git("rebase", "main", "feature")
    project.git("merge", "--no-edit", "-s", "ours", published)
    project.adopt("feature")
    assert "would ship them unreviewed" in project.allow("--until", "pr", code=3)["blocker"]["message"]
    github.git("update-ref", "-d", "refs/heads/main")
    assert "origin has no branch main" in project.resume(code=3)["blocker"]["message"]
    assert github.git("rev-parse", "feature") == published


def test_a_commit_that_was_dropped_from_the_base_is_not_merged_back(project, github):
    pushed(project, "main", {"secret.txt": "a mistake"})
    project.start("Task", "--until", "pr")
    github.git("update-ref", "refs/heads/main", project.first)
    assert project.allow("--until", "merge", code=3)["blocker"]["kind"] == "base"
    assert github.count("PullRequestMerge") == 0


@pytest.mark.parametrize(("field", "value", "kind"), [("body", "Fixes #7", "closing"), ("base", "release", "base")])
def test_a_pull_request_that_is_edited_after_its_checks_is_looked_at_again(project, github, field, value, kind):
    pushed(project, "feature", {"feature.txt": "good"})
    github.git("branch", "release", "main")
    pull = github.add_pull("feature", body="Part of #7")
    github.on["PullRequestStatusChecks"] = lambda: setattr(pull, field, value)
    assert project.adopt("--pr", pull.number, "--until", "merge", code=3)["blocker"]["kind"] == kind
    assert github.count("PullRequestMerge") == 0


def test_an_issue_has_one_lane_and_a_failing_gh_is_a_blocker(project, github):
    issue = github.add_issue("Task")
    project.start("--issue", issue, "--until", "pr", "--approve", code=3)
    assert f"issue #{issue} is held by lane one" in project.start("--issue", issue, id="two", code=64)
    assert "Could not resolve" in project.start("--issue", 99, id="two", code=64)

    del project.cli.env["GH_TOKEN"]
    blocker = project.cli("answer", "one", "approve", "yes", "--json", code=3).json["blocker"]
    assert blocker["kind"] == "github" and "gh auth login" in blocker["message"]


def test_a_forks_pull_request_is_merged_but_never_pushed_to(project, github):
    commit = project.commit_on("theirs", {"feature.txt": "good"})
    project.git("push", "origin", "theirs:refs/pull/1/head")
    pull = github.add_pull("main", fork=True)
    assert "comes from a fork" in project.adopt("--pr", pull.number, "--fix", code=64)
    project.adopt("--pr", pull.number, "--until", "merge")
    assert github.git("rev-parse", "main^1", "main^2").split() == [project.first, commit]
