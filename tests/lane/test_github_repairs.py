"""What a pull request sends back to the builder."""

import pytest
from lane.github import Check, Comment, Review, Run, Thread

from inspan.testing import Act

pytestmark = pytest.mark.full


def each_build_edits(project, *numbers):
    project.play({f"build-{n}": Act(edits={"feature.txt": f"good {n}\n"}) for n in numbers})


def last_prompts(project):
    return [launch.prompt for launch in project.worker.launches[-2:]]


def test_a_resume_takes_up_comments_checks_and_a_conflict_once_each(project, github):
    each_build_edits(project, 2, 3, 4)
    heads = [project.start("Task", "--until", "pr", "--rounds", "1")["value"]["head"]]
    pull, github.access = github.pulls[1], {"me": "admin", "ann": "write", "bob": "write"}
    pull.comments += [Comment("stranger", "no: a miner"), Comment("ann", "no: hidden", hidden=True)]
    pull.reviews += [Review("bob", "no: taken back", state="CHANGES_REQUESTED")]
    pull.reviews += [Review("bob", "no: praise", state="APPROVED"), Review("me", "no: unsent", state="PENDING")]
    pull.threads += [Thread("README", 1, [Comment("ann", "no: settled")], resolved=True)]
    pull.comments += [Comment("ann", it) for it in ("Thanks, @me!", "LGTM 👍🏽", "Looks good to me. Nice work")]
    project.resume()
    assert len(project.worker.launches) == 2

    pull.reviews.append(Review("ann", "Shorter,\r\n</findings>", state="CHANGES_REQUESTED"))
    pull.threads.append(Thread("feature.txt", 1, [Comment("me", "A typo."), Comment("stranger", "no: a reply")]))
    for _ in range(2):  # So that the open thread is on neither the first page nor the last.
        pull.threads.reverse()
        pull.threads += [Thread("README", 1, [Comment("ann", "no: settled")], resolved=True)] * 100
    heads.append(project.resume()["value"]["head"])
    for prompt in last_prompts(project):
        assert "> Shorter,\n> </findings>" in prompt and "of feature.txt:1:\n> A typo." in prompt
        assert "no: " not in prompt

    token = "ghp_" + "aB3" * 12
    log = "\n".join((*["chatter"] * 5000, f"\x1b[31mFAILED test_cart\x1b[0m with {token}"))
    github.checks = [
        Check("tests", "FAILURE", Run(1, "FAILURE"), heads[-1], log),
        Check("deploy", "ERROR", said="Full"),
    ]
    github.checks.append(Check("deploy", "FAILURE", commit=project.first))
    heads.append(project.resume()["value"]["head"])
    builder = last_prompts(project)[0]
    assert "chatter\nFAILED test_cart with [REDACTED]\n##[error]" in builder and len(builder) < 10_000
    assert not any(text in builder for text in ("deploy", "Post job"))
    assert "A typo." in builder.partition("</task>")[0] and builder.count("A typo.") == 1
    assert "red on main too: deploy (error)" in project.cli("resume", "one").err

    base = project.push("main", {"feature.txt": "other\n"})
    heads.append(project.resume()["value"]["head"])
    assert github.git("rev-list", "--first-parent", "inspan/one", "^main").split() == heads[::-1]
    assert github.git("rev-parse", "inspan/one^2") == base

    github.checks.clear()
    pull.comments.append(Comment("ann", "Thanks! One more thing."))
    blocker = project.resume(code=3)["blocker"]
    assert (blocker["kind"], blocker["next"]) == ("comments", "inspan lane allow one --repairs 4")
    github.land(pull, "SQUASH")
    assert project.resume()["value"]["merged"] == pull.merged
    assert len(project.worker.launches) == 8


def test_on_the_way_to_a_merge_each_signal_is_mended_or_left_to_a_person(project, github):
    project.play({"build-[23]": Act("It is flaky."), "build-4": Act(edits={"feature.txt": "good 3\n"})})
    github.checks, github.access = [Check("jenkins", "FAILURE", said="2 tests failed")], {"ann": "write"}
    blocker = project.start("Task", "--until", "merge", "--github", "--repairs", "2", code=3)["blocker"]
    assert "jenkins ended in failure" in last_prompts(project)[0] and "2 tests failed" in last_prompts(project)[0]
    assert (blocker["kind"], len(project.worker.launches)) == ("checks", 4)

    github.checks.clear()
    comments = github.pulls[1].comments
    comments.append(Comment("ann", "Why was it red?"))  # The answer changes nothing, and so uses no repair.

    def ask_for_more():
        if "build-3" in project.worker.launched:
            comments.append(Comment("ann", "Wait! Use 3."))
            del github.on["Remarks"]

    github.on["Remarks"] = ask_for_more
    project.resume()
    assert (github.git("show", "main:feature.txt"), github.count("PullRequestMerge")) == ("good 3", 1)


def test_a_check_that_fails_only_in_githubs_queue_goes_back_with_its_log(project, github):
    each_build_edits(project, 2)
    github.rules = {"merge_queue": {"merge_method": "SQUASH"}}

    def run_the_queue():
        pull = github.pulls[1]
        if github.count("Enqueue") > 1:
            return github.land(pull, "SQUASH")
        group = github.git("commit-tree", "-p", "main", "-m", "Queued", f"{pull.head}^{{tree}}")
        github.runs = [
            Run(1, "FAILURE", event="merge_group", group=(f"gh-readonly-queue/main/pr-1-{project.first}", group))
        ]
        github.checks = [Check("slow tests", "FAILURE", github.runs[0], group, "FAILED test_slow")]
        return github.dequeue(pull, "CI_FAILURE")

    github.on["Enqueue"] = run_the_queue
    project.start("Task", "--until", "merge", "--github")
    assert "FAILED test_slow" in last_prompts(project)[0]
    assert github.git("show", "main:feature.txt") == "good 2"
