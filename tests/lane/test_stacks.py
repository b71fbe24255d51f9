"""Lanes that start from the work of other lanes."""

import json
from pathlib import Path

import pytest
from lane.project import PASS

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


@pytest.fixture
def stack(project, tmp_path):
    """Runs the lanes in the order given, or goes on with them under new options."""

    def run(code=0, **lanes):
        (tmp_path / "flow.py").write_text(FLOW)
        (tmp_path / "lanes.json").write_text(json.dumps(lanes))
        words = ("run", f"{tmp_path}/flow.py:stack", "--id", "s", "--worker", project.worker.name, "--json")
        status = project.cli(*words, code=code).json
        return status["blocker"] if code else status["value"]

    return run


def play(project, **edits):
    builds = {f"{name}/build*": [Act(edits=it) for it in files] for name, files in edits.items()}
    project.worker.play(builds | {"*review*": PASS})


def changed(report):
    diff = Path(report["revisions"][-1]["diff_file"]).read_text()
    return [line.removeprefix("+++ b/") for line in diff.splitlines() if line.startswith("+++")]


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
    play(project, a=[{"a": "a"}], b=[{"b": "b"}], c=[{"c": "c"}])
    needs = {"a": "", "b": "a", "c": "b"}
    reports = stack(**{name: {"until": "pr", "after": after} for name, after in needs.items()})
    assert [it.base for it in github.pulls.values()] == ["main", reports["a"]["branch"], reports["b"]["branch"]]
    assert "Stacked on #2," in github.pulls[3].body

    stack(**{name: {"until": "merge", "github": True, "after": after} for name, after in needs.items()})
    assert github.git("log", "--format=%s", "main").split("\n") == [
        "Task c (#3)",
        "Task b (#2)",
        "Task a (#1)",
        "Begin",
    ]
    assert len(project.worker.launches) == 6
