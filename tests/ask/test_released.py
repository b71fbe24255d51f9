"""A session as the first release stored it. Every later release must go on with it, and pay for nothing again.

PYTHONPATH=tests python -P tests/ask/test_released.py FOLDER makes such a fixture.
"""

import signal
import socket
import sys
import tempfile
from pathlib import Path

from ask.project import session_of
from released import freeze, thaw
from support import Cli, wait_until
from workspace.folders import write

from inspan import runs
from inspan.ask.transcript import Transcript

STORED = Path(__file__).with_name("released") / "0.1"
# Not the scripted worker, whose name holds a path.
WORKER = """cmd:sh -c 'echo "after $INSPAN_JOB" > a.txt; echo I edited it.'"""


def test_its_open_turn_is_finished_with_no_launch_and_then_undone_and_continued(cli):
    thaw(STORED, cli.home / "runs", {"state": cli.home, "project": cli.cwd, "host": "elsewhere:"})
    (session,) = runs.list_runs()
    (session.folder / "snapshots/workdir/git/refs").mkdir(exist_ok=True)  # A fixture keeps no empty folder.
    write(cli.cwd, {"a.txt": "after turn-2/ask\n", "AGENTS.md": "Rules that came later.", "../go": ""})

    status = cli("resume", session.ref, "--json").json
    assert (status["value"]["changed_files"], status["usage"]["launches"]) == (["a.txt"], 2)
    for text in ("after turn-1/ask\n", "before\n"):
        cli("ask", "--undo", session.ref)
        assert (cli.cwd / "a.txt").read_text() == text
    heard = cli("ask", "-p", "And now?", "--resume", session.ref, "--worker", "cmd:cat").out
    assert all(text in heard for text in ("Edit a.txt.", "I edited it.", "Again.", "undid turn 1", "And now?"))


def make(scratch, target):
    """Two turns, of which the second is interrupted while it is verified."""
    cli = Cli(scratch)
    write(cli.cwd, {"a.txt": "before\n", "AGENTS.md": "Be brief."})
    session = session_of(cli("ask", "-p", "Edit a.txt.", "--worker", WORKER))
    verify = "touch ../verifying; test -e ../go || sleep 60"
    process = cli.start("ask", "-p", "Again.", "--resume", session, "--verify", verify)
    wait_until((scratch / "verifying").exists)
    process.send_signal(signal.SIGINT)
    cli.finish(process, code=130)

    # The session's digest covers this path, so it cannot be a placeholder.
    transcript = Transcript.load(folder := cli.home / "runs" / session)
    transcript.conversation["workdir"] = "/project"
    transcript.save(folder)
    freeze(cli.home / "runs", target, {"state": cli.home, "project": cli.cwd, "host": f"{socket.gethostname()}:"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder), Path(sys.argv[1]))
