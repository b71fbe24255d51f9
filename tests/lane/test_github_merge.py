"""What must hold before a lane merges on GitHub, and how it then merges."""

import pytest
from lane.github import Check, Review, Run
from support import wait_until

pytestmark = pytest.mark.full

CI = {".github/workflows/ci.yml": "name: CI\non:\n  pull_request:\n    branches: [main]\n"}
WITHHELD = "Resource not accessible by personal access token"


def adopted(project, github, *flags, files=None, **pull):
    """A pull request, and the command of a lane that is to merge it."""
    project.push("feature", {"feature.txt": "good"} | (files or {}))
    pull = github.add_pull("feature", **pull)
    return pull, project.command("adopt", "--pr", pull.number, "--until", "merge", *flags)


def test_each_signal_holds_the_merge_and_is_named(project, github):
    nightly = {".github/workflows/off.yml": "on: [pull_request]"}
    pull, command = adopted(project, github, "--checks-timeout", "0.01", files=CI | nightly)
    github.disabled_workflows, github.rules = [*nightly], None

    def blocker():
        found = project.resume(code=3)["blocker"]
        return f"{found['kind']}: {found['message']}"

    assert "for these checks to start: CI" in project.cli(*command, code=3).json["blocker"]["message"]
    ci = Run(1, "ACTION_REQUIRED")  # It has no job until a maintainer approves. And it is not on the first page.
    github.runs = [ci, Run(2, "SUCCESS", "Docs", "docs.yml"), Run(3, "SUCCESS", "Labels", "labels.yml")]
    assert blocker().startswith("checks: pull request #1 has a check that is red: CI (action required) https://")
    ci.state, github.checks = "SUCCESS", [Check("tests", "SUCCESS", ci), Check("style", "ERROR")]
    assert "red: style (error)" in blocker()
    github.checks[1].state, pull.reviews = (
        "SUCCESS",
        [Review("ann", "", state="CHANGES_REQUESTED"), Review("ann", "", state="COMMENTED")],
    )
    assert blocker().startswith("protected: pull request #1 has changes requested by ann")
    pull.reviews.append(Review("ann", "", state="APPROVED"))
    github.rules = {"required_status_checks": {"required_status_checks": [{"context": "deploy"}]}}
    assert blocker().endswith("for these checks to start: deploy")
    github.rules, github.role = {}, "READ"
    assert "you have no write access" in blocker()
    pull.state = "CLOSED"
    assert blocker().startswith("closed")
    assert github.count("PullRequestMerge") == 0

    github.land(pull, "SQUASH")  # The way past any signal: a person merges.
    assert project.resume()["value"]["merged"] == pull.merged


def test_a_sign_that_the_token_may_not_read_holds_the_merge(project, github):
    pull, command = adopted(project, github)
    github.failures = {"runs": [WITHHELD, 404], "Queue": [WITHHELD], "rules": [WITHHELD]}
    blockers = [project.cli(*command, code=3).json["blocker"], *(project.resume(code=3)["blocker"] for _ in range(3))]
    for blocker, sign in zip(blockers, ("runs of Actions", "runs of Actions", "merge queue", "rulesets"), strict=True):
        assert blocker["kind"] == "github" and sign in blocker["message"] and "gh auth login" in blocker["message"]
    assert pull.state == "OPEN"
    assert project.resume()["value"]["merged"] == pull.merged


def test_a_check_that_registers_late_is_waited_for(project, github):
    pull, command = adopted(project, github, "--checks-settle", "1h", "--checks-timeout", "1h")
    github.after("PullRequestStatusChecks", 3, lambda: github.checks.append(Check("late", "FAILURE")))
    done = project.cli(*command, code=3)
    assert "waiting for any late check to start" in done.err and "red: late" in done.json["blocker"]["message"]
    assert pull.state == "OPEN"


def test_a_check_that_earlier_pull_requests_had_is_waited_for_until_it_is_green(project, github):
    earlier = project.push("earlier", {"earlier.txt": ""})
    github.land(github.add_pull("earlier"), "MERGE")
    github.checks = [Check("jenkins", "SUCCESS", commit=earlier)]
    pull, command = adopted(project, github, "--checks-settle", "2")
    jenkins = Check("jenkins", "PENDING")

    def register():
        github.checks.append(jenkins)
        github.after("PullRequestStatusChecks", 1, lambda: setattr(jenkins, "state", "SUCCESS"))

    github.after("PullRequestStatusChecks", 1, register)
    said = project.cli(*command).err
    assert "which earlier pull requests had, to start: jenkins" in said and "for the checks: jenkins" in said
    assert pull.state == "MERGED"


@pytest.mark.parametrize(
    ("change", "kind"),
    [
        (lambda github, pull: setattr(pull, "body", "Fixes #7"), "closing"),
        (lambda github, pull: setattr(pull, "base", "release"), "base"),
        (lambda github, pull: github.checks.append(Check("optional", "FAILURE")), "checks"),
    ],
)
def test_what_changes_while_the_merge_is_verified_is_looked_at_again(project, github, tmp_path, change, kind):
    project.push("feature", {"feature.txt": "good"})
    project.push("main", {"moved.txt": ""})
    github.git("branch", "release", "main")
    pull, verified = github.add_pull("feature", body="Part of #7"), tmp_path / "verified"
    github.on["PullRequestStatusChecks:before"] = lambda: verified.exists() and change(github, pull)
    verify = f"if test -e moved.txt && test -e feature.txt; then touch {verified}; fi"
    assert project.adopt("--pr", pull.number, "--until", "merge", verify=verify, code=3)["blocker"]["kind"] == kind
    assert github.count("PullRequestMerge") == 0


@pytest.mark.parametrize(
    ("settings", "tried"),
    [
        ({"protection": {"required_linear_history": {"enabled": True}}, "role": "ADMIN"}, ["SQUASH"]),
        (
            {
                "rules": {
                    "deletion": {},
                    "required_linear_history": {},
                    "pull_request": {"allowed_merge_methods": ["merge", "rebase"]},
                }
            },
            ["REBASE"],
        ),
        (
            {"protection": {"required_linear_history": {}}, "role": "ADMIN", "failures": {"protection": [WITHHELD]}},
            ["MERGE", "SQUASH"],
        ),
    ],
)
def test_the_method_is_one_that_the_rules_allow(project, github, settings, tried):
    vars(github).update(settings)
    project.cli(*adopted(project, github)[1])
    assert [input["mergeMethod"] for name, input in github.effects if name == "PullRequestMerge"] == tried
    assert github.git("rev-list", "--merges", "main") == ""


def test_a_squash_keeps_the_present_title_and_every_trailer(project, github):
    github.protection = {"required_linear_history": {"enabled": True}}
    signed = "Signed-off-by: Test <test@example.com>"
    project.commit_on("feature", {"feature.txt": "good"}, f"Begin\n\nWhy: it is needed.\nVery much.\n\n{signed}")
    project.cli.env |= {"GIT_AUTHOR_NAME": "Zoë", "GIT_AUTHOR_EMAIL": "zoe@example.com"}
    project.commit_on("feature", {"more.txt": ""}, f"Oops\n\nA typo.\n\nReviewed-by: Ann\n <ann@example.com>\n{signed}")
    del project.cli.env["GIT_AUTHOR_NAME"], project.cli.env["GIT_AUTHOR_EMAIL"]
    project.adopt("feature", "--until", "pr")
    github.pulls[1].title = "feat: a maintainer's title"
    project.allow("--until", "merge")
    assert github.count("PullRequestMerge") == 1
    assert github.git("log", "-1", "--format=%B", "main").split("\n\n") == [
        "feat: a maintainer's title (#1)",
        "Why: it is needed.\nVery much.",
        f"{signed}\nReviewed-by: Ann <ann@example.com>\nCo-authored-by: Zoë <zoe@example.com>",
    ]


def test_a_queued_pull_request_is_watched_to_its_end_and_never_left_there(project, github):
    github.rules = {"merge_queue": {"merge_method": "SQUASH"}}
    pull, command = adopted(project, github, "--checks-timeout", "0.01")
    github.merge_state(pull)
    resume = ("resume", "one", "--json")

    def once_queued(command):
        controller, joined = project.cli.start(*command), github.count("Enqueue")
        wait_until(lambda: github.count("Enqueue") > joined or controller.poll() is not None)
        looks = github.asked["Queue"]
        wait_until(lambda: github.asked["Queue"] > looks + 1 or controller.poll() is not None)
        assert github.queue == [pull], project.cli.finish(controller, code=None).err
        return controller

    controller = once_queued(command)
    wait_until(lambda: project.cli.status("one")["result"] == "place 1 in the merge queue")
    project.cli("cancel", "one")
    project.cli.finish(controller, code=130)
    assert github.queue == []

    project.cli.kill(once_queued(resume))
    assert github.queue == [pull]
    project.cli("cancel", "one")
    assert github.queue == []

    github.after("Enqueue", 1, lambda: pull.reviews.append(Review("ann", "", state="CHANGES_REQUESTED")))
    assert (project.resume(code=3)["blocker"]["kind"], github.queue) == ("protected", [])

    pull.reviews.clear()
    github.after("Enqueue", 1, lambda: github.dequeue(pull, "CI_FAILURE"))
    assert "was taken out of the merge queue: ci failure" in project.resume(code=3)["blocker"]["message"]

    project.cli.kill(once_queued(resume))
    github.after("Queue", 3, lambda: github.land(pull, "SQUASH"))
    assert project.resume()["value"]["merged"] == pull.merged
    assert (github.count("Enqueue"), github.count("PullRequestMerge")) == (5, 0)
    assert {input["head"] for name, input in github.effects if name == "Enqueue"} == {pull.head}
