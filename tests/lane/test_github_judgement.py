"""The judgement of a pull request, and the workflows that it is sure to trigger: too many cases for a lane each."""

from dataclasses import replace

import pytest

from inspan.lane.github.expected import triggered
from inspan.lane.github.signals import Check, Expected, Pull, Queue, Signals, Stop, WorkflowRun, judge

PULL = Pull(
    id="1",
    number=1,
    url="URL",
    state="OPEN",
    title="",
    body="",
    draft=False,
    from_fork=False,
    branch="feature",
    head="abc",
    base="main",
    merge_state="CLEAN",
    review_decision="",
    auto_merge=False,
    merged=None,
)


def run(id, state, **fields):
    return WorkflowRun(**{"id": id, "state": state, "name": "CI", "path": "ci.yml", "event": "pull_request"} | fields)


def job(of, state, name="test"):
    return Check(name, state, f"https://github.com/acme/shop/actions/runs/{of}/job/9")


def verdict(*items, quiet=30, queue=False, expect=None, **pull):
    checks, runs = (frozenset(it for it in items if isinstance(it, kind)) for kind in (Check, WorkflowRun))
    signals = Signals(replace(PULL, **pull), checks, runs, Queue(queue))
    found = judge(signals, Expected(**expect or {}), quiet=quiet, settle=30)
    return found.kind if isinstance(found, Stop) else "wait" if found else "merge"


def test_every_state_of_a_check_or_a_run():
    states = {
        "merge": "SUCCESS NEUTRAL SKIPPED",
        "wait": "EXPECTED REQUESTED WAITING QUEUED PENDING IN_PROGRESS",
        "checks": "FAILURE ERROR CANCELLED TIMED_OUT ACTION_REQUIRED STARTUP_FAILURE STALE NOT_YET_INVENTED",
    }
    for expected, names in states.items():
        for state in names.split():
            assert verdict(Check("other", "SUCCESS"), Check("one", state)) == verdict(run(1, state)) == expected, state


def test_only_the_latest_run_of_a_workflow_counts():
    cancelled = run(1, "CANCELLED"), job(1, "CANCELLED", "test (${{ matrix.os }})")
    assert verdict(*cancelled, run(2, "QUEUED")) == "wait"
    assert verdict(*cancelled, run(2, "SUCCESS"), job(2, "SUCCESS"), merge_state="UNSTABLE") == "merge"
    assert verdict(run(1, "IN_PROGRESS"), run(2, "SUCCESS")) == "wait"
    assert verdict(run(1, "QUEUED", attempt=2), job(1, "FAILURE")) == "wait"
    assert verdict(run(1, "IN_PROGRESS"), job(1, "FAILURE")) == "checks"
    assert verdict(run(1, "FAILURE"), run(2, "SKIPPED"), job(2, "SKIPPED")) == "checks"
    assert verdict(run(1, "FAILURE", event="push"), run(2, "SUCCESS"), job(2, "SUCCESS")) == "checks"


def test_a_check_that_has_not_registered():
    assert (verdict(quiet=29), verdict(quiet=30)) == ("wait", "merge")
    assert verdict(run(1, "IN_PROGRESS"), job(1, "SUCCESS")) == "wait"  # A job that `needs` the first.
    assert verdict(merge_state="UNSTABLE") == verdict(merge_state="BLOCKED") == verdict(merge_state="UNKNOWN") == "wait"
    assert verdict(expect={"required": {"test"}}, quiet=9999) == "wait"
    assert [verdict(expect={"usual": {"test"}}, quiet=quiet) for quiet in (299, 300)] == ["wait", "merge"]
    ci = {"workflows": {"ci.yml": "CI"}}
    assert verdict(run(1, "SUCCESS", path="namesake.yml"), job(1, "SUCCESS"), expect=ci, quiet=9999) == "wait"
    assert verdict(run(1, "SUCCESS"), expect=ci) == "merge"


def test_reviews_and_rules():
    asked = ("ann", "CHANGES_REQUESTED")
    for later in (("ann", "COMMENTED"), ("ann", "PENDING"), ("bob", "APPROVED")):
        assert verdict(reviews=(asked, later), review_decision="APPROVED") == "protected"
    assert verdict(reviews=(asked, ("ann", "APPROVED"))) == verdict(reviews=(("ann", "DISMISSED"),)) == "merge"
    assert verdict(review_decision="REVIEW_REQUIRED") == verdict(review_decision="CHANGES_REQUESTED") == "protected"
    assert (verdict(draft=True), verdict(merge_state="DIRTY")) == ("draft", "conflict")
    assert (verdict(merge_state="BEHIND"), verdict(merge_state="BEHIND", queue=True)) == ("behind", "merge")


@pytest.mark.parametrize(
    ("on", "runs"),
    [
        ("pull_request", True),
        ("[schedule, push]", True),
        ("{pull_request: , workflow_dispatch: }", True),
        ("{pull_request: {branches: ['ma*', '!master'], types: [opened, synchronize, edited]}}", True),
        ("{pull_request: {branches: ['**', '!main']}}", False),
        ("{pull_request: {branches-ignore: main}}", False),
        ("{pull_request: {types: [closed]}}", False),
        ("{pull_request: {paths: ['**/*.jsx?']}}", True),
        ("{pull_request: {paths: ['*.js']}}", False),
        ("{pull_request: {paths-ignore: ['**.md']}}", True),
        ("{pull_request: {paths-ignore: ['**/README.md', 'v[0-9]+/**']}}", False),
        ("{push: {branches: [main]}}", False),
        ("{push: {branches: ['*']}}", False),
        ("{push: {branches: ['inspan/**'], tags: ['v*']}}", True),
        ("{push: {tags: ['v*']}}", False),
        ("{push: {paths: ['**']}}", False),
        ("{pull_request: {paths: ['+']}}", False),
        ("{not yaml", False),
    ],
)
def test_which_workflows_are_sure_to_run(on, runs):
    for text in (f"name: CI\non: {on}\n", f"\ufeffname: CI\r\n\r\n'on': {on}\r\n"):
        name = triggered("ci.yml", text, base="main", pushed="inspan/one", changed=["README.md", "v10/app.js"])
        assert name == ("CI" if runs else None)
