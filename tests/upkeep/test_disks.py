"""A state folder on a real file system that is full, or read-only. Each is a tmpfs in a mount namespace of its own."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from lane.project import PASS, Project
from released import thaw
from support import wait_until
from web.serving import Site

from inspan import runs

pytestmark = pytest.mark.full

RELEASED = Path(__file__).parents[1] / "release/released/0.1"
FILL = 'cat /dev/zero >> "$INSPAN_HOME/filler" 2>/dev/null; true'
READ_ONLY = 'mount -o remount,ro "$INSPAN_HOME"'
# All the readers in one process, with no temporary folder to write in either.
READ = """if True:
    import json, sys, tempfile
    from pathlib import Path
    from click.testing import CliRunner
    from inspan.cli.main import inspan

    tempfile.tempdir = "/nowhere"
    commands = ["status", "cost", "gc --dry-run --older-than 0"]
    commands += [f"{command} {run}" for command in ("status", "logs") for run in ("done", "killed", "old")]
    said = {it: CliRunner().invoke(inspan, f"{it} --json", catch_exceptions=False).output for it in commands}
    for run in ("done", "killed", "old"):
        CliRunner().invoke(inspan, f"report {run} -o {run}.html", catch_exceptions=False)
        said[f"report {run}"] = Path(f"{run}.html").read_text().count("accepted")
    json.dump(said, sys.stdout)
"""


class Disk:
    """A copy of the state folder, in its place."""

    def __init__(self, cli):
        self._cli = cli
        script = """cd "$INSPAN_HOME" && mount -t tmpfs -o size=4m tmpfs "$PWD" &&
            tar cf - . | tar xf - -C "$PWD" && echo && exec cat"""
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
        self._holder = subprocess.Popen(unshare, env=cli.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.enter.append(f"--wd={cli.cwd}")

    def run(self, *command):
        done = subprocess.run([*self.enter, *command], env=self._cli.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sh(self, script):
        return self.run("sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()


@pytest.fixture
def stored(lab):
    """A finished run, one whose controller was killed with commits in its log, and one of the first release."""
    cli = lab.cli
    lab.write("""
        async def main(run, last: str):
            await run.do(sh("first", "echo hello; head -c 300000 /dev/zero > $INSPAN_OUT/big"))
            await run.step("last", gate, last)
    """)
    lab.open("now")
    cli("run", "flow.py", "last=now", "--id", "done", *lab.flags)
    controller = cli.start("run", "flow.py", "last=later", "--id", "killed", *lab.flags)
    lab.wait_for("first", 2)
    wait_until(lambda: runs.find("killed").launches()[0]["outcome"])
    cli.kill(controller)
    assert (cli.home / "runs/killed/ledger.sqlite-wal").stat().st_size
    thaw(RELEASED / "run", cli.home / "runs/old", {"project": cli.cwd, "state": cli.home})
    return cli


def test_readers_say_what_they_say_on_a_sound_disk(stored):
    answers = []
    for trouble in (FILL, READ_ONLY, f'rm "$INSPAN_HOME"/runs/*/*-shm; {READ_ONLY}'):
        with Disk(stored) as disk:
            disk.sh(trouble)
            answers.append(json.loads(disk.run(sys.executable, "-c", READ)))
            if trouble == READ_ONLY:
                site = Site(stored, under=disk.enter)
                assert "orphaned" in site.get("/").text
                assert [site.get(f"/runs/{run}").status for run in ("done", "killed", "old")] == [200] * 3
    sound = stored.finish(stored.start(under=[sys.executable, "-c", READ])).json
    states = {run["id"]: (run["state"], run["usage"]["launches"]) for run in json.loads(sound["status"])["runs"]}
    assert states == {"done": ("done", 1), "killed": ("orphaned", 1), "r": ("waiting", 8)}
    assert sound["report done"]
    for said in answers:
        assert [it["name"] for it in json.loads(said.pop("gc --dry-run --older-than 0"))["removed"]] == ["done"]
        assert said.items() <= sound.items()


def test_rm_and_gc_free_a_full_disk_and_spending_stays_on_record(stored, lab):
    for file in stored.home.glob("spending.sqlite*"):  # As when the first release stored all three.
        file.unlink()
    with Disk(stored) as disk:

        def inspan(*args, code=0):
            return stored(*args, under=disk.enter, code=code)

        spent = stored("cost", "--json").json  # Of the original.
        disk.sh(f"rm -r {stored.home}/runs/old/launches {stored.home}/runs/old/pinned; {FILL}")
        inspan("rm", "old")  # It frees too little to make the record.
        assert len(disk.sh('ls -d "$INSPAN_HOME"/runs/.unrecorded-*').split()) == 1
        assert inspan("cost", "--json").json == spent
        disk.sh(FILL)
        report = inspan("gc", "--older-than", "0", "--json").json
        assert [it["kind"] for it in report["removed"]] == ["run", "leftover"]
        assert disk.sh('ls -A "$INSPAN_HOME/runs"') == "killed\n"
        assert inspan("cost", "--json").json == spent

        lab.open("later")
        disk.sh('rm "$INSPAN_HOME/filler"')
        assert inspan("resume", "killed", "--json").json["usage"]["launches"] == 1
        disk.sh(READ_ONLY)
        assert "Read-only file system" in inspan("gc", "--older-than", "0", code=1).out


@pytest.mark.parametrize("is_orphan", [True, False])
def test_a_run_is_stopped_and_removed_on_a_full_disk_with_all_that_it_spent(cli, tmp_path, is_orphan):
    began, go = tmp_path / "began", tmp_path / "go"
    spent = {"type": "turn.completed", "usage": {"input_tokens": 700, "output_tokens": 77}}
    (program := tmp_path / "bin/codex").parent.mkdir()
    program.write_text(f"""#!/bin/sh
        head -c 300000 /dev/zero > $INSPAN_OUT/big; touch {began}; until [ -e {go} ]; do sleep 0.02; done
        echo '{json.dumps(spent)}'; exec sleep 600""")
    program.chmod(0o755)
    (cli.cwd / "flow.py").write_text("from inspan import Job\nasync def main(run): await run.do(Job('job', 'Work.'))")
    cli.env["PATH"] = f"{program.parent}:{cli.env['PATH']}"
    cli.home.mkdir()
    with Disk(cli) as disk:
        controller = cli.start("run", "flow.py", "--id", "r", "--worker", "codex", "--no-sandbox", under=disk.enter)
        wait_until(began.exists)
        if is_orphan:
            cli.kill(controller)
        go.touch()
        wait_until(lambda: disk.sh('cat "$INSPAN_HOME"/runs/r/launches/*/stdout'))
        disk.sh(FILL)
        cancel = cli("cancel", "r", under=disk.enter, code=None)  # A launch's end may free enough to record that.
        assert {0: "run r is cancelled", 1: "its workers on this machine are stopped"}[cancel.code] in cancel.err
        if not is_orphan:
            assert cli.finish(controller, code=None).code
        disk.sh(FILL)
        cli("rm", "r", under=disk.enter)
        total = cli("cost", "--json", under=disk.enter).json["total"]
        assert (total["launches"], total["tokens"]) == (1, 777)


def test_a_cancel_holds_when_stopping_the_worker_makes_room(cli, tmp_path):
    starts, full, scratch = tmp_path / "starts", tmp_path / "full", cli.home / "scratch"
    (worker := tmp_path / "worker.sh").write_text(f"""
        echo >> {starts}; until [ -e {tmp_path}/go ]; do sleep 0.02; done
        [ -e {full} ] || {{ exec 9> {scratch}; rm {scratch}; cat /dev/zero >&9 2>/dev/null; touch {full}; }}
        sleep 600""")
    (cli.cwd / "flow.py").write_text("from inspan import Job\nasync def main(run): await run.do(Job('job', 'Work.'))")
    cli.home.mkdir()
    with Disk(cli) as disk:
        controller = cli.start("run", "flow.py", "--id", "r", "--worker", f"cmd:sh {worker}", under=disk.enter)
        wait_until(starts.exists)
        (tmp_path / "go").touch()
        wait_until(full.exists)
        cli("cancel", "r", under=disk.enter)
        cli.finish(controller, code=None)
        assert cli("status", "r", "--json", under=disk.enter).json["state"] == "cancelled"


def test_a_lane_that_fills_the_disk_stops_and_goes_on_or_is_removed(cli):
    project = Project(cli, None)
    fill = FILL.replace("$INSPAN_HOME", str(cli.home))
    script = f"""case $INSPAN_JOB in
        build-*) echo good > feature.txt; [ -e {cli.cwd}/../roomy ] || {{ {fill}; }};;
        *) echo '{PASS}';;
    esac"""
    start = ["lane", "start", "Add it", "--verify", "true", "--worker", project.script("w.sh", script), "--no-sandbox"]
    cli.home.mkdir()
    with Disk(cli) as disk:
        for name in ("dropped", "resumed"):
            stopped = cli(*start, "--id", name, under=disk.enter, code=None)
            assert stopped.code in (1, 3), stopped.err
            assert re.search("No space left|free space", stopped.err), stopped.err
            assert "Traceback" not in stopped.err
            if name == "dropped":
                disk.sh(FILL)
                cli("rm", name, under=disk.enter)
            disk.sh('rm "$INSPAN_HOME/filler"')
        (cli.cwd.parent / "roomy").touch()
        cli("resume", "resumed", under=disk.enter)
        assert project.git("show", "inspan/resumed:feature.txt") == "good"
        kept = disk.sh('cat "$INSPAN_HOME"/worktrees/dropped-*/tree/*/feature.txt 2>/dev/null; true')
        assert "good" in kept + project.git("log", "-p", "--glob=refs/inspan/saved/dropped-*", "main")
