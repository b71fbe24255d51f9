from pathlib import Path

from released import thaw

from inspan import runs


def test_a_session_of_the_first_release_is_undone_and_resumed(cli):
    thaw(Path(__file__).with_name("released") / "0.1", cli.home, {"home": cli.home, "project": cli.cwd})
    (session,) = runs.list_runs()
    (session.folder / "snapshots/workdir/git/refs").mkdir(exist_ok=True)  # A fixture keeps no empty folder.
    (cli.cwd / "a.txt").write_text("after\n")

    cli("ask", "--undo", session.ref)
    assert (cli.cwd / "a.txt").read_text() == "before\n"
    heard = cli("ask", "-p", "And now?", "--resume", session.ref, "--worker", "cmd:cat").out
    assert all(text in heard for text in ("Edit a.txt.", "I edited it.", "undid turn 1", "And now?"))
