"""Lanes as the first release stored them. Every later release must go on with them, and pay for nothing again.

PYTHONPATH=tests python -P tests/lane/test_released.py FOLDER makes such a fixture.
"""

import json
import shlex
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from lane.project import PASS, Project, fail
from released import freeze, thaw
from support import Cli

from inspan import Command, runs

STORED = Path(__file__).with_name("released") / "0.1"
# Not the scripted worker, whose name holds a path.
WORKER = f"""case $INSPAN_JOB in
build-*) echo "good $INSPAN_JOB" > feature.txt; echo proof > "$INSPAN_OUT/log.txt"; echo Added;;
review-1/*) echo {shlex.quote(fail("Too slow."))};;
*) echo {shlex.quote(PASS)};;
esac"""


@pytest.fixture
def stored(project):
    places = {"repo": project.path, "state": project.cli.home, "host": "elsewhere:"}
    with (STORED / "history.txt").open() as history:
        subprocess.run(["git", "fast-import", "--quiet", "--force"], stdin=history, cwd=project.path, check=True)
    thaw(STORED / "runs", project.cli.home / "runs", places)
    thaw(STORED / "git", project.path / ".git/inspan", places)
    return project


def steps(lane):
    return [step["name"] for step in runs.find(lane).steps()]


def test_a_lane_that_awaits_approval_keeps_its_claim_and_is_merged_with_nothing_done_again(stored):
    before = steps("built")
    assert "Too slow." in stored.cli("lane", "show", "built").out
    assert "held by lane built" in stored.adopt("inspan/built", code=64)
    status = stored.cli("answer", "built", "approve-2", "yes", "--json").json

    assert (status["value"]["merged"], status["usage"]["launches"]) == (stored.tip(), 4)
    assert (stored.path / "feature.txt").read_text() == "good build-2\n"
    assert steps("built") == [*before, "head-1", "ship-2/merge", "head-2"]


@pytest.mark.parametrize("lane", ["reviewing", "mending"])
def test_a_paused_lane_goes_on_with_no_job_done_twice(stored, lane):
    status = stored.resume("--max-launches", "none", id=lane)
    launches = {job["name"]: len(job["launches"]) for job in status["jobs"]}
    assert launches == {"review-1/1": 1, "build-1": 1, "review-2/1": 1}
    assert stored.git("show", f"{lane}:feature.txt") == "good build-1"


@pytest.mark.full
def test_gc_keeps_them_and_rm_says_where_their_work_is(stored):
    report = stored.cli("gc", "--older-than", "0", "--json").json
    assert not report["removed"]
    assert not [it for it in report["kept"] if "cannot" in it["reason"]]
    assert "its branch inspan/built stays" in stored.cli("rm", "built").err


@pytest.mark.full
def test_its_report_still_makes_a_page(stored, tmp_path):
    stored.cli("report", "built", "--output", tmp_path / "built.html")
    assert "Too slow." in (tmp_path / "built.html").read_text()


def test_what_a_newer_release_stored_is_refused(stored):
    built = runs.find("built")
    with closing(sqlite3.connect(built.folder / "ledger.sqlite", isolation_level=None)) as ledger:
        ledger.execute("UPDATE meta SET value = json_set(value, '$.version', 2) WHERE key = 'value'")
        assert "stored by a newer inspan" in stored.cli("lane", "show", "built", code=64).err
        built.amend(quorum=2)
        assert "newer inspan (quorum)" in stored.cli("resume", "built", code=64).err
        ledger.execute("PRAGMA user_version = 1000")
        assert "held by lane built, which cannot be read" in stored.adopt("inspan/built", code=64)
    for file in stored.path.glob(".git/inspan/claims/*"):
        file.write_text(json.dumps({"version": 2}))
    assert "made by a newer inspan" in stored.adopt("mending", code=64)


def make(scratch, target):
    project = Project(Cli(scratch), Command(["sh", "-c", WORKER]))
    project.start("Add the feature", "--until", "merge", "--approve", id="built", code=3)
    for lane, launches in {"reviewing": 0, "mending": 1}.items():
        project.commit_on(lane, {"feature.txt": "good enough\n"}, f"Begin {lane}")
        project.adopt(lane, "--fix", "--max-launches", launches, id=lane, code=2)

    # With its colon, since a host's name can be any short word.
    places = {"repo": project.path, "state": project.cli.home, "host": f"{socket.gethostname()}:"}
    freeze(project.cli.home / "runs", target / "runs", places)
    for records in ("claims", "worktrees"):
        freeze(project.path / ".git/inspan" / records, target / "git" / records, places)
    (target / "history.txt").write_text(project.git("fast-export", "--branches") + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), Path(sys.argv[1]))
