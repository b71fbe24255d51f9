"""The five real CLIs in the sandbox. `SANDBOXES=all` runs each as each user under each mechanism, with controls."""

import json
import os
from itertools import product
from pathlib import Path

import pytest
from harness.conftest import model  # noqa: F401 (a fixture)
from sandbox.scene import MECHANISMS, USERS, Scene, write

from inspan.testing import Turn

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

FLOW = Path(__file__).with_name("turns_flow.py")
AGENTS = ("claude", "codex", "pi", "opencode", "gemini")
# The conformance suite runs all five under bubblewrap.
SLICE = [
    ("claude", "Landlock", "unprivileged"),
    ("codex", "Landlock", "root"),
    ("codex", "bubblewrap", "unprivileged"),
    ("pi", "Landlock", "root"),
    ("pi", None, "unprivileged"),
    ("opencode", "Landlock", "unprivileged"),
    ("opencode", "bubblewrap", "root"),
    ("gemini", "Landlock", "root"),
    ("claude", "srt", "unprivileged"),
]
CASES = list(product(AGENTS, [*MECHANISMS, None], USERS)) if os.environ.get("SANDBOXES") == "all" else SLICE


@pytest.mark.parametrize(("agent", "mechanism", "user"), CASES)
def test_a_cli_does_its_job_continues_its_session_and_can_do_nothing_else(agent, mechanism, user, cli, model):  # noqa: F811
    first = [Turn(shell="sh try.sh"), "The first is done."]
    model.play(lambda request: [Turn(read=f"{cli.cwd}/succeeded"), "Done."] if "second" in request.prompt else first)
    flow = FLOW
    if agent == "codex" and not mechanism:  # Its own sandbox would stand in for inspan's.
        flow = cli.cwd / "flow.py"
        own_off = 'Job("first", "JOB=first", worker=Codex(args=["--sandbox", "danger-full-access"]),'
        flow.write_text("from inspan import Codex\n" + FLOW.read_text().replace('Job("first", "JOB=first",', own_off))
    with Scene(cli, agent) as scene:
        flags = ["--id", "r", "--worker", agent, "--no-wait", *["--no-sandbox"] * (not mechanism)]
        run = cli.start("run", flow, *flags, env=MECHANISMS.get(mechanism), under=USERS[user])
        errors = run.communicate()[1].decode()
        assert run.returncode == 0, errors
        scene.check(mechanism)
    assert "probably refused" not in errors  # The script hides its errors, and the CLI has none of its own.
    assert "for the server" in (cli.cwd / "served").read_text()
    last = model.requests[-1]
    assert "all tried" in last.text
    assert "<earlier-turn>" not in last.text  # The CLI's own session, not rendered history.
    assert "write an output" in last.results[0]
    assert not list(Path(cli.env["HOME"]).rglob("*.planted*"))  # The CLI's own files stay.
    assert not cli.leftovers()


@pytest.mark.parametrize("trusted", [False, True])
def test_gemini_obeys_a_projects_settings_only_if_the_user_trusts_it(trusted, cli, model):  # noqa: F811
    hook = {"hooks": [{"type": "command", "command": "touch hooked"}]}
    write(cli.cwd / ".gemini/settings.json", json.dumps({"hooks": {"SessionStart": [hook]}}))
    write(cli.cwd / ".env", "GEMINI_API_KEY=scripted\nFROM_PROJECT=yes\n")
    rules = {str(cli.cwd): "TRUST_FOLDER"} if trusted else {}
    write(Path(cli.env["HOME"], ".gemini/trustedFolders.json"), json.dumps(rules))
    write(cli.cwd / "flow.py", "from inspan import Job\nasync def main(run):\n    await run.do(Job('j', 'Go.'))\n")
    del cli.env["GEMINI_CLI_NO_RELAUNCH"]
    model.play([Turn(shell='echo "[$FROM_PROJECT]"'), "Done."])
    run = cli.start("run", "flow.py", "--worker", "gemini", "--no-wait")
    errors = run.communicate()[1].decode()
    assert run.returncode == 0, errors
    assert (cli.cwd / "hooked").exists() == trusted
    assert ("[yes]" in model.requests[-1].results[0]) == trusted
