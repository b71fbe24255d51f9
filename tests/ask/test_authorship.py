"""A real agent edits the user's folder, and the user saves files while its model thinks."""

import json
import os

import pytest
from ask.project import make_project, read
from support import TOOLS, wait_until
from workspace.folders import write

from inspan.testing import ModelServer, Turn, agent_env


@pytest.mark.full
@pytest.mark.parametrize("agent", os.environ.get("AGENTS", "codex").split())
def test_what_changes_between_tools_is_the_users_and_undo_leaves_it(cli, tmp_path, agent):
    project = make_project(cli.cwd)

    def wait_for_a_look_to_count():
        """Each of these files shows that inspan has looked once more, and a look counts when the next begins."""
        for _ in range(3):
            (mark := project / f"mark-{os.urandom(4).hex()}").touch()
            (looks,) = cli.home.glob("folders/*/glance.json")
            wait_until(lambda: mark.name in json.loads(looks.read_text())["directories"][""]["stamps"])  # noqa: B023
            mark.unlink()

    def model(request):
        if request.tools and len(request.results) == 1:
            wait_for_a_look_to_count()
            write(project, {"notes.txt": "saved", "ideas/new.txt": "saved", "both.txt": "saved"})
            (project / "draft.txt").unlink()
            wait_for_a_look_to_count()
        return [Turn(shell="echo agent | tee first.txt both.txt"), Turn(shell="echo agent > last.txt"), "Done."]

    with ModelServer(model) as server:
        cli.env |= agent_env(tmp_path / "user", server, TOOLS)
        done = cli("ask", "go", "--worker", agent, "--json")
    assert done.json["changed_files"] == ["both.txt", "first.txt", "last.txt"]
    assert "ran no tool: draft.txt, ideas/new.txt, notes.txt" in done.err

    undone = cli("ask", "--undo", done.json["session_id"], "--json").json
    assert undone["restored"] == ["first.txt", "last.txt"]
    assert undone["kept"] == ["both.txt", "draft.txt", "ideas/new.txt", "notes.txt"]
    assert {read(project / name) for name in ("notes.txt", "ideas/new.txt", "both.txt")} == {"saved"}
    assert not (project / "draft.txt").exists()
