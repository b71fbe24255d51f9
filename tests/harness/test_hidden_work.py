"""Work that a real CLI's plain output hides: subagents, silent commands, and answers that are not the last."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import PATIENCE, TOOLS, wait_until

from inspan.testing import Turn

pytestmark = pytest.mark.full

PI_SUBAGENTS = TOOLS.parent / "lib/node_modules/@earendil-works/pi-coding-agent/examples/extensions/subagent/index.ts"
FLOW = """
from inspan import Job

async def main(run, stall: float = 900):
    return (await run.do(Job("job", "MAIN job, see @file.", stall=stall, retries=0))).text
"""
GATE = "touch started; until [ -e go ]; do sleep 0.1; done"
DELEGATE = {
    "claude": Turn(tool="Agent", arguments={"description": "d", "prompt": "Help.", "subagent_type": "general-purpose"}),
    "codex": Turn(tool="multi_agent_v1.spawn_agent", arguments={"message": "Help."}),
    "pi": Turn(tool="subagent", arguments={"agent": "helper", "task": "Help."}),
    "opencode": Turn(tool="task", arguments={"description": "d", "prompt": "Help.", "subagent_type": "general"}),
    "gemini": Turn(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": "Help."}),
}
OUR_VARIABLES = (
    r"RUST_LOG|BASH_ENV|NODE_OPTIONS|OPENCODE_CONFIG\w*|CLAUDE_\w*(?:ENV_FILE|_EVENTS|CEILING_MS|ATTACHMENTS)"
)


@pytest.fixture(autouse=True)
def flow(cli):
    (cli.cwd / "flow.py").write_text(FLOW)


def launches(cli):
    return cli.status("r")["jobs"][0]["launches"]


def is_busy(cli):
    """What the keeper would be told, had the launch been silent for its `stall`."""
    (script,) = cli.home.rglob("busy.py")
    done = subprocess.run([sys.executable, "-P", script], env=cli.env, capture_output=True)
    assert not done.stderr
    return done.returncode == 0


def variables_in(file):
    return dict(re.findall(rf"^({OUR_VARIABLES})=(.*)$", file.read_text(), re.MULTILINE))


def give_pi_subagents(home):
    folder = home / ".pi/agent"
    (folder / "agents").mkdir()
    (folder / "agents/helper.md").write_text("---\nname: helper\ndescription: Helps.\n---\nHelp.\n")
    settings = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(json.dumps(settings | {"extensions": [str(PI_SUBAGENTS)]}))


def delegating(request):
    waiting = "Waiting."
    if request.harness == "codex":
        agents = re.findall(r'"agent_id":"([\w-]+)"', request.text)
        waiting = Turn(tool="multi_agent_v1.wait_agent", arguments={"targets": agents, "timeout_ms": 600_000})
    return [DELEGATE[request.harness], waiting]


@pytest.mark.parametrize("worker", ["claude", "codex:gpt-5.5", "pi", "opencode", "gemini"])
def test_a_subagent_is_seen_at_work_and_stopped_at_the_limit_after_an_adoption(worker, cli, model):
    give_pi_subagents(Path(cli.env["HOME"]))
    asked, answer = threading.Event(), threading.Event()

    def script(request):
        if "MAIN" in request.text:
            return delegating(request)
        asked.set()
        assert answer.wait(PATIENCE)
        if not request.results:
            return Turn(shell=f"env > env.txt; {GATE}")
        return ["", Turn(shell="true", output_tokens=40_000), Turn(shell="sleep 600")]

    model.play(script)
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", worker, "--max-cost", "0.1")
    assert asked.wait(PATIENCE)
    assert is_busy(cli) == (worker == "pi")  # Pi's subagent is a program that a tool runs.
    answer.set()
    wait_until((cli.cwd / "started").exists)
    wait_until(lambda: is_busy(cli))
    assert variables_in(cli.cwd / "env.txt") == {}

    cli.kill(controller)
    resumed = cli.start("resume", "r", "--json")
    wait_until(lambda: launches(cli)[0]["adopted"])
    (cli.cwd / "go").touch()
    usage = cli.finish(resumed, code=2).json["usage"]
    assert [launch["outcome"] for launch in launches(cli)] == ["capped"]
    assert 40_000 < usage["tokens"] < 41_000
    assert usage["cost"] > 0.1
    assert not cli.leftovers()


@pytest.mark.parametrize(
    ("worker", "own"),
    [
        ("claude", {"CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "7", "CLAUDE_ENV_FILE": "/dev/null"}),
        ("codex", {"RUST_LOG": 'my_crate="debug"'}),
        ("opencode", {"OPENCODE_CONFIG_CONTENT": "{}"}),
        ("gemini", {"NODE_OPTIONS": "--no-warnings"}),
    ],
)
def test_commands_get_the_users_own_variables(worker, own, cli, model):
    """Gemini starts itself again here, as it does for users, and must still tell of each request."""
    del cli.env["GEMINI_CLI_NO_RELAUNCH"]
    model.play([Turn("First this.", shell="env > env.txt"), "Done."])
    assert cli("run", "flow.py", "--id", "r", "--worker", worker, "--json", env=own).json["value"] == "Done."
    assert variables_in(cli.cwd / "env.txt") == own
    events = [json.loads(line) for line in cli("logs", "r", "--json").out.splitlines()]
    assert len([event for event in events if event["kind"] == "usage"]) >= 2


def in_background(command):
    return Turn(tool="Bash", arguments={"command": command, "run_in_background": True})


def test_claude_is_left_to_wait_for_its_background_command_in_silence(cli, model):
    """The command outlasts both `stall` and the time that a worker may live after its last word."""
    model.play([in_background("sleep 8; touch tested"), "Waiting for the tests.", "They pass."])
    status = cli("run", "flow.py", "stall=4", "--worker", "claude", "--json").json
    assert (status["value"], (cli.cwd / "tested").exists()) == ("They pass.", True)


@pytest.mark.parametrize(
    "wait",
    [
        in_background("sleep 600"),
        Turn(tool="ScheduleWakeup", arguments={"delaySeconds": 600, "reason": "r", "prompt": "p", "noop": False}),
    ],
)
def test_an_answer_that_waits_is_not_accepted_when_the_wait_is_cut(wait, cli, model):
    model.play([wait, "Waiting."])
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", "claude")
    wait_until(lambda: any(b'"type":"result"' in path.read_bytes() for path in cli.home.rglob("stdout")))
    assert is_busy(cli)
    cli("cancel", "r")
    cli.finish(controller, code=None)
    assert [launch["outcome"] for launch in launches(cli)] == ["cancelled"]


def test_an_idle_server_does_not_hide_a_model_that_never_answers(cli, model):
    model.play([in_background("sleep 600"), Turn(hang=True)])
    cli("run", "flow.py", "stall=3", "--id", "r", "--worker", "claude", code=1)
    assert [launch["outcome"] for launch in launches(cli)] == ["stalled"]


def test_opencode_goes_on_after_a_stop_that_came_with_a_tool_call(cli, model):
    model.play([Turn("First this.", shell="true", finish_reason="stop"), Turn(hang=True)])
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", "opencode")
    model.wait_for_requests(2)
    wait_until(lambda: any(b'"step_finish"' in path.read_bytes() for path in cli.home.rglob("stdout")))
    cli("cancel", "r")
    cli.finish(controller, code=None)
    assert [launch["outcome"] for launch in launches(cli)] == ["cancelled"]


def test_codex_still_hides_what_the_user_excluded(cli, model):
    with Path(cli.env["HOME"], ".codex/config.toml").open("a") as settings:
        settings.write('shell_environment_policy = { exclude = ["PRIVATE"], set = { RUST_LOG = "mine" } }\n')
    model.play([Turn(shell='echo "${PRIVATE-hidden} $RUST_LOG" > seen'), "Done."])
    cli("run", "flow.py", "--worker", "codex", env={"PRIVATE": "shown"})
    assert (cli.cwd / "seen").read_text() == "hidden mine\n"
