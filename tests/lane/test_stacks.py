"""Lanes that start from the work of other lanes."""

import json
from pathlib import Path

import pytest
from lane.github import Comment
from lane.project import PASS
from support import wait_until

from inspan.testing import Act

FLOW = """
import json, pathlib
from inspan.lane import Lane, run_lane

async def stack(run):
    reports = {}
    for name, fields in json.loads(pathlib.Path(__file__).with_name("lanes.json").read_text()).items():
        after = [reports[it] for it in fields.pop("after", "")]
        lane = Lane(f"Task {name}", **{"verify": "true", "checks_settle": 0.01, **fields})
        reports[name] = await run_lane(run.scope(name), lane, after=after)
    return reports
"""


def command(project, **lanes):
    """Runs the lanes in the order given, or goes on with them under new options."""
    flow = project.path.parent / "flow.py"
    flow.write_text(FLOW)
    flow.with_name("lanes.json").write_text(json.dumps(lanes))
    return "run", f"{flow}:stack", "--id", "s", "--worker", project.worker.name, "--json"


@pytest.fixture
def stack(project):
    return lambda code=0, **lanes: project.cli(*command(project, **lanes), code=code).json[
        "blocker" if code else "value"
    ]


def play(project, **edits):
    builds = {f"{name}/build-{n}": Act(edits=it) for name, each in edits.items() for n, it in enumerate(each, 1)}
    project.worker.play(builds | {"*review*": PASS})


def changed(report):
    diff = Path(report["revisions"][-1]["diff_file"]).read_text()
    return [line.removeprefix("+++ b/") for line in diff.splitlines() if line.startswith("+++")]


@pytest.mark.full
def test_a_lane_stands_on_several_and_ships_no_further_than_they(project, stack):
    play(project, a=[{"a": "a"}], b=[{"b": "b"}], c=[{"a": "c"}], d=[{"d": "d"}], e=[{"a": "a and c"}])
    lanes = {"a": {}, "b": {}, "c": {}, "d": {"after": "ab", "context": "Use tabs."}, "e": {"after": "ac"}}
    reports = stack(**lanes)
    assert (project.files(reports["d"]["head"])[2:], changed(reports["d"])) == (["a", "b", "d"], ["d"])
    assert project.git("rev-parse", f"{reports['e']['head']}^@").split() == [reports[it]["head"] for it in "ac"]
    assert [it.job for it in project.worker.launches if "Use tabs." in it.prompt] == ["d/build-1", "d/review-1/1"]

    merge, lanes["d"]["context"] = {"until": "merge"}, "Use spaces."
    blocker = stack(a=merge, b={}, d=lanes["d"] | merge, code=3)
    assert blocker["kind"] == "base" and reports["b"]["branch"] in blocker["message"]
    stack(a=merge, b=merge, d=lanes["d"] | merge)
    assert (project.files("main")[2:], len(project.worker.launches)) == (["a", "b", "d"], 10)


@pytest.mark.full
def test_a_lane_follows_the_one_below_it_to_a_new_round(project, stack):
    drop = project.script("drop", "rm -f wrong; echo right > right")
    play(project, a=[{"wrong": "x"}], b=[{"b": "b"}, {}])
    stack(a={}, b={"after": "a"})
    reports = stack(a={"verify": "test -e right", "builder": drop}, b={"after": "a"})
    assert project.files(reports["b"]["head"])[2:] == ["b", "right"]
    assert (project.git("rev-parse", f"{reports['b']['head']}^@"), changed(reports["b"])) == (
        reports["a"]["head"],
        ["b"],
    )


@pytest.mark.full
def test_stacked_pull_requests_are_turned_to_the_base_and_merged_in_order(project, github, stack):
    github.methods = {"SQUASH"}
    play(project, a=[{"a": "a"}, {"b": "a"}], b=[{"b": "b"}, {"b": "a and b"}, {"b": "a and b"}])
    needs = {"a": "", "b": "a"}
    reports = stack(**{name: {"until": "pr", "after": after} for name, after in needs.items()})
    assert [it.base for it in github.pulls.values()] == ["main", reports["a"]["branch"]]
    assert "Stacked on #1," in github.pulls[2].body

    github.access = {"ann": "write"}
    github.pulls[1].comments.append(Comment("ann", "Add b."))
    reports = stack(**{name: {"until": "pr", "after": after} for name, after in needs.items()})
    assert reports["b"]["revisions"][-1]["since"] == reports["a"]["head"] == github.pulls[1].head

    stack(**{name: {"until": "merge", "github": True, "after": after} for name, after in needs.items()})
    assert github.git("log", "--format=%s", "main").split("\n") == ["Task b (#2)", "Task a (#1)", "Begin"]
    assert github.git("show", "main:b") == "a and b"


@pytest.mark.full
def test_cancel_withdraws_a_killed_lane_of_a_users_workflow_from_githubs_queue(project, github):
    github.rules = {"merge_queue": {"merge_method": "SQUASH"}}
    play(project, a=[{"a": "a"}])
    controller = project.cli.start(*command(project, a={"until": "merge", "github": True}))
    wait_until(lambda: github.queue or controller.poll() is not None)
    project.cli.kill(controller)
    project.cli("cancel", "s")
    assert (github.count("Enqueue"), github.queue) == (1, [])
