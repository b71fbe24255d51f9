"""What macOS runs in place of Linux's calls. `scripts/test --portable` runs all of the base on it."""

import fcntl
import os
import resource
import subprocess

import pytest
from support import ROOT, is_alive, wait_until

from inspan.launch import portable
from inspan.launch.tree import SEEN

# Each writes its id to the file that it is named after. Only the first has the launch's marker.
STRAYS = """
    import sys
    DAEMON = "import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)"
    SCRIPT = f'''({sys.executable} -c "{DAEMON}" > $LAB/marked &);
        (env -i sh -c 'echo $$; exec sleep 600' > $LAB/in_session &);
        env -i {sys.executable} -c "{DAEMON}" > $LAB/seen & gate go'''.replace("\\n", " ")
    async def main(run):
        await run.do(sh("job", SCRIPT, retries=0))
"""


@pytest.fixture(autouse=True)
def as_on_macos(cli):
    cli.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "tests/portable"), cli.env.get("PYTHONPATH")]))


@pytest.mark.parametrize("ending", ["success", "cancel", "all are killed"])
def test_strays_end_with_their_launch_and_no_other_process_does(lab, ending):
    lab.write(STRAYS)
    controller = lab.start()
    files = [lab.folder / name for name in ("marked", "in_session", "seen")]
    wait_until(lambda: all(file.exists() and file.read_text().endswith("\n") for file in files), "the strays")
    strays = [int(file.read_text()) for file in files]
    seen = lab.run_folder / "launches" / lab.wait_for("job").launch / SEEN
    wait_until(lambda: seen.exists() and str(strays[-1]) in seen.read_text().split(), "the keeper's look")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        if ending == "success":
            lab.open("go")
            lab.cli.finish(controller)
        elif ending == "cancel":
            lab.cli("cancel", "r")
            lab.cli.finish(controller, code=130)
        else:
            lab.cli.kill(controller)
            lab.kill_keeper("job")
            with seen.open("a") as record:
                print(bystander.pid, 1.5, file=record)  # A process of the launch once had that id.
            lab.cli("cancel", "r")
        assert [pid for pid in (*strays, bystander.pid) if is_alive(pid)] == [bystander.pid]


def test_a_killed_controllers_worker_is_adopted_and_256_open_files_are_not_the_limit(lab):
    lab.write("async def main(run): return (await run.do(sh('job', 'gate go; ulimit -n'))).text")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    controller = lab.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard)))
    lab.wait_for("job")
    assert "already running" in lab.cli("resume", "r", code=None).err
    lab.cli.kill(controller)
    assert lab.states() == {"job": "running"}
    lab.open("go")
    assert int(lab.resume().json["value"]) > 256
    assert lab.launched == ["job"]


def test_asking_whether_a_lock_is_held_refuses_nobody(tmp_path, monkeypatch):
    file = tmp_path / "lock"
    with file.open("w") as asker:
        fcntl.flock(asker, fcntl.LOCK_SH)
        assert not portable.is_locked(file)
        monkeypatch.setattr(portable.time, "sleep", lambda _: fcntl.flock(asker, fcntl.LOCK_UN))
        holder = portable.try_lock(file)
    assert (portable.is_locked(file), portable.try_lock(file)) == (True, None)
    os.close(holder)
    assert not portable.is_locked(file)


def test_a_rename_that_changes_only_letter_case_arrives(cli):
    """It bites on a disk that ignores case, as a Mac's does."""
    (cli.cwd / "Docs").mkdir()
    for name in ("README", "Docs/a"):
        (cli.cwd / name).write_text(name)
    worker = "cmd:sh -c 'mv README t; mv t readme; mv Docs t; mv t docs'"
    cli("ask", "-p", "Rename.", "--worker", worker, "--verify", "true", "--no-sandbox")
    found = {str(path.relative_to(cli.cwd)): path.read_text() for path in cli.cwd.rglob("*") if path.is_file()}
    assert found == {"readme": "README", "docs/a": "Docs/a"}
