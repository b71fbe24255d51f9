"""`resume --dry-run` of a shipped workflow, at the points where its next act keeps a record of its own."""

import signal

from ask.project import BROKEN, VERIFY, findings, make_project
from memory.helpers import jsonl, reader, said
from support import wait_until
from workspace.folders import state, write

from inspan import runs
from inspan.testing import Act

KILL_AT_UNDO = """
import os, sys
sys.addaudithook(lambda event, args: event == "os.mkdir" and str(args[0]).endswith("/kept") and os.kill(0, 9))
sys.argv.pop(0)
from inspan.cli import main
main()
"""
KILLED = {"under": ("python", "-P", "-c", KILL_AT_UNDO), "code": -signal.SIGKILL}


def would_run(cli, *flags):
    """Also asserts that the project, the run and the rest of the state folder stay as they are."""

    def everything():
        (run,) = runs.list_runs()
        files = {name: it for name, it in state(cli.home).items() if "ledger.sqlite" not in name}
        return run.status(), run.steps(), run.journal(), files, state(cli.cwd)

    before = everything()
    planned = cli("resume", before[0]["id"], "--dry-run", "--json", *flags).json["would_run"]
    assert everything() == before
    return [(it["kind"], it["name"]) for it in planned]


def test_ask(cli, scripted_worker):
    make_project(cli.cwd)
    worker = scripted_worker({"*": Act("Edited.", edits={"auth.py": BROKEN}, hold=True)})
    process = cli.start("ask", "-p", "fix", "--worker", worker.name)
    worker.wait_for()
    cli.kill(process)
    assert would_run(cli) == [("adoption", "turn-1/ask")]
    worker.release()
    (session,) = runs.list_runs()
    wait_until(lambda: not session.has_live_launch)
    cli("ask", "--undo", session.ref, **KILLED)
    assert would_run(cli) == [("step", "turn-1/undo")]


def test_audit(cli, scripted_worker):
    make_project(cli.cwd)
    worker = scripted_worker({"audit": findings({}), "repair/1": Act(edits={"auth.py": BROKEN})})
    cli("audit", "--id=a", "--fix", "--verify", VERIFY, "--markdown=a.md", "--worker", worker.name, code=1)
    (cli.cwd / "a.md").unlink()
    assert would_run(cli, "--redo", "repair/1") == [("job", "repair/1")]
    assert "a resume would fail" in cli("resume", "a", "--dry-run", code=1).err
    assert not (cli.cwd / "a.md").exists()


def test_distill(cli):
    cli("memory", "init")
    write(cli.cwd, {"one.jsonl": jsonl([said("user", "FACT db/port: It is 5433.")])})
    cli("memory", "distill", "one.jsonl", "--worker", reader())
    assert would_run(cli) == []
    assert would_run(cli, "--redo", "stage") == [("step", "stage/one/1-1")]
