"""Lanes of several processes and state folders in one merge queue."""

import signal

import pytest
from support import wait_until

from inspan import runs

pytestmark = pytest.mark.full


class Lanes:
    """Once the base has moved, each verify logs who ran it and on what, and waits until the gate is open."""

    def __init__(self, project, folder):
        self.project, self.cli, self.folder = project, project.cli, folder
        self.log, self.gate, self._homes = folder / "shared/log", folder / "shared/gate", {}
        self.log.parent.mkdir()
        self.log.touch()

    def make(self, name, *flags, home="state", cwd=None):
        self._homes[name] = self.folder / home
        verify = (
            f"test -e moved || exit 0; echo $(git branch --show-current) $(ls) >> {self.log}; "
            f"until test -e {self.gate}; do sleep 0.05; done"
        )
        workers = "--builder", f"cmd:touch {name}", "--reviewer", f"cmd:cat {self._verdict()}"
        self.cli("lane", "start", name, "--id", name, "--verify", verify, *workers, *flags, cwd=cwd, env=self.env(name))

    def env(self, name):
        return {"INSPAN_HOME": str(self._homes[name])}

    def join(self, name, place, *command):
        process = self.cli.start(*command or ("lane", "allow", name, "--until", "merge"), env=self.env(name))
        self.wait_for(name, place)
        return process

    def wait_for(self, name, place):
        run = runs.find(self._homes[name] / "runs" / name)
        wait_until(lambda: run.has_controller and (run.value() or {}).get("place") == place, f"{name} to be {place}")

    def verified(self, count=0):
        wait_until(lambda: len(self.log.read_text().splitlines()) >= count, "a verify")
        lines = self.log.read_text().replace("inspan/", "").replace(" README", ":").replace(" moved", "")
        return lines.splitlines()

    def _verdict(self):
        (file := self.log.with_name("verdict")).write_text('{"verdict": "pass", "findings": []}')
        return file


@pytest.fixture
def lanes(project, tmp_path):
    return Lanes(project, tmp_path)


def test_the_dead_the_stopped_and_the_cancelled_hold_nobody_up_and_come_back_in_order(lanes, project, tmp_path):
    cli = project.cli
    project.git("worktree", "add", "--quiet", "--detach", tmp_path / "other")
    for name in "abcf":
        lanes.make(name)
    lanes.make("d", home="elsewhere")
    lanes.make("e", "--base", "main", cwd=tmp_path / "other")
    project.commit({"moved": ""})
    a = lanes.join("a", 1)
    assert lanes.verified(1) == ["a: a"]
    b, c, d, e, f = (lanes.join(name, place) for place, name in enumerate("bcdef", 2))
    assert "place 3 in the merge queue" in cli("status", "c").out
    assert "place 3 in the merge queue" in cli("status").out

    b.send_signal(signal.SIGSTOP)
    lanes.wait_for("f", 5)
    cli.kill(a)
    assert sorted(lanes.verified(3)[1:]) == ["c: c d e f", "e: c d e f"]
    cli("cancel", "f")
    a = lanes.join("a", 1, "resume", "a")
    lanes.wait_for("d", 3)
    lanes.gate.touch()
    assert [cli.finish(it, code=None).code for it in (a, c, d, e, f)] == [0, 0, 0, 0, 130]
    assert project.files("main") == [".gitignore", "README", *"acde", "moved"]
    assert sorted(lanes.verified()[3:]) == ["a: a c d e", "c: c d e", "e: c d e"]

    b.send_signal(signal.SIGCONT)
    cli.finish(b)
    assert (lanes.verified()[-1], project.git("status", "--short")) == ("b: a b c d e", "")


def test_no_unmerged_code_of_a_confined_lane_is_run_by_one_with_more_rights(lanes, project):
    lanes.make("a")
    lanes.make("b")
    lanes.make("c", "--sandbox", "--allow-write", lanes.log.parent)
    assert runs.find("c").overview()["result"] == "branch only: inspan/c"
    project.commit({"moved": ""})
    a = lanes.join("a", 1)
    lanes.verified(1)
    others = [lanes.join("b", 2), lanes.join("c", 3)]
    lanes.gate.touch()
    for process in (a, *others):
        project.cli.finish(process)
    assert lanes.verified() == ["a: a", "b: a b", "c: a b c"]
    assert runs.find("c").overview()["result"] == f"merged into main at {project.tip():.12}"
