"""A state folder on a real file system that is full, or read-only. Each is a tmpfs in a mount namespace of its own."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from released import thaw
from support import Done, wait_until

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
        seed = shutil.copytree(cli.home, cli.home.with_name("seed"))
        script = f'mount -t tmpfs -o size=4m tmpfs "$INSPAN_HOME" && cp -a {seed}/. "$INSPAN_HOME" && echo && exec cat'
        unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
        self._holder = subprocess.Popen(unshare, env=cli.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline()
        self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self.enter.append(f"--wd={cli.cwd}")

    def run(self, *command):
        done = subprocess.run([*self.enter, *command], env=self._cli.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return Done(0, done.stdout, done.stderr)

    def sh(self, script):
        return self.run("sh", "-c", script).out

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


@pytest.mark.parametrize("trouble", [FILL, READ_ONLY, f'rm "$INSPAN_HOME"/runs/*/*-shm; {READ_ONLY}'])
def test_readers_say_what_they_say_on_a_sound_disk(stored, trouble):
    with Disk(stored) as disk:
        disk.sh(trouble)
        said = disk.run(sys.executable, "-c", READ).json
    sound = subprocess.run(
        [sys.executable, "-c", READ], env=stored.env, cwd=stored.cwd, capture_output=True, check=True
    )
    sound = json.loads(sound.stdout)
    assert [it["name"] for it in json.loads(said.pop("gc --dry-run --older-than 0"))["removed"]] == ["done"]
    assert said.items() <= sound.items()
    states = {run["id"]: (run["state"], run["usage"]["launches"]) for run in json.loads(said["status"])["runs"]}
    assert states == {"done": ("done", 1), "killed": ("orphaned", 1), "r": ("waiting", 8)}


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
