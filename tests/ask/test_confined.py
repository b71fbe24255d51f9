"""Real agents in the sandbox, whose conversation moves between the user's folder and its copy."""

import json
import os

import pytest
from ask.project import FIXED, VERIFY, make_project, read
from sandbox.scene import MECHANISMS
from support import TOOLS
from workspace.folders import git, write

from inspan.testing import ModelServer, Turn, agent_env

AGENTS = os.environ.get("AGENTS", "claude:bubblewrap codex:Landlock").split()


@pytest.mark.full
@pytest.mark.parametrize(("agent", "mechanism"), [it.split(":") for it in AGENTS])
def test_a_conversation_goes_on_in_the_copy_and_back(cli, tmp_path, agent, mechanism):
    project = make_project(cli.cwd)
    write(project, {"../fixed.py": FIXED})
    careless = f"git clean -fdx; rm {project}/.env; git -c user.name=w -c user.email=w@w commit -am mine"
    head = git(project, "rev-parse", "HEAD")
    with ModelServer() as server:
        cli.env |= agent_env(tmp_path / "user", server, TOOLS) | MECHANISMS[mechanism]
        server.play([Turn(shell="echo $((6 * 7))th"), "Looked."])
        cli("ask", "look", "--worker", agent)

        server.play(
            [Turn(shell=f"{careless}; git log -1 --format=%s > last; cp {tmp_path}/fixed.py auth.py"), "Fixed."]
        )
        done = cli("ask", "fix", "--continue", "--verify", f"{VERIFY} && test -e .env", "--json").json
        assert "42th" in json.dumps(server.requests[-1].body), "only the agent's own session has its tools' output"
        assert done["changed_files"] == ["auth.py", "draft.txt", "last"]
        assert [read(project / name) for name in ("auth.py", ".env", "last")] == [FIXED, "KEY=1\n", "mine\n"]
        assert git(project, "rev-parse", "HEAD") == head

        server.play([Turn(shell="pwd > where"), "Here."])
        cli("ask", "where", "--continue")
        assert "Fixed." in json.dumps(server.requests[-1].body) and read(project / "where") == f"{project}\n"
