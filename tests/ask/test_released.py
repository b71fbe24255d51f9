"""A session as the first release stored it. Every later release must go on with it, and pay for nothing again.

It has two turns, of which the second was interrupted while it was verified. That release's copy of this file made it.
"""

from pathlib import Path

from released import thaw
from workspace.folders import write

from inspan import runs

STORED = Path(__file__).with_name("released") / "0.1"


def test_its_open_turn_is_finished_with_no_launch_and_then_undone_and_continued(cli):
    thaw(STORED, cli.home / "runs", {"state": cli.home, "project": cli.cwd, "host": "elsewhere:"})
    (session,) = runs.list_runs()
    (session.folder / "snapshots/workdir/git/refs").mkdir(exist_ok=True)  # A fixture keeps no empty folder.
    write(cli.cwd, {"a.txt": "after turn-2/ask\n", "AGENTS.md": "Rules that came later.", "../go": ""})

    assert cli("ask", "--list", "--json").json["sessions"][0]["turns"] == 2
    assert not (session.folder / "session.json").exists()
    status = cli("resume", session.ref, "--json").json
    assert (status["value"]["changed_files"], status["usage"]["launches"]) == (["a.txt"], 2)
    for text in ("after turn-1/ask\n", "before\n"):
        cli("ask", "--undo", session.ref)
        assert (cli.cwd / "a.txt").read_text() == text
    heard = cli("ask", "-p", "And now?", "--resume", session.ref, "--worker", "cmd:cat").out
    assert all(text in heard for text in ("Edit a.txt.", "I edited it.", "Again.", "undid turn 1", "And now?"))
