"""A message in mid-turn, on each real CLI. `CRASHES=1` also kills the controller at every step of its delivery."""

import os
from pathlib import Path

import pytest
from support import wait_until

from inspan import runs
from inspan.testing import Turn

pytestmark = pytest.mark.full

CLIS = ("claude", "codex", "pi", "opencode", "gemini")
STEPS = range(3, 19) if "CRASHES" in os.environ else ()
"""From the adoption of the launch to the start of the next."""
CRASHING = Path(__file__).parents[1] / "base/crashing.py"
FLOW = """
from inspan import Job

async def main(run):
    return (await run.do(Job("work", "Paint the fence.", attempts=1, retries=0))).text
"""
SLOW = "echo $((6 * 7))nd > coat; touch begun; until [ -e dry ]; do sleep 0.05; done; sleep 0.5; touch dried"


def painter(request):
    if "Make it green" in request.prompt:
        return "Green it is."
    return [Turn(shell="echo primer-$((3 + 4))"), Turn(shell=SLOW), Turn(hang=True)]


def begin(cli, model, worker):
    model.play(painter)
    (cli.cwd / "flow.py").write_text(FLOW)
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", worker, "--json")
    wait_until((cli.cwd / "begun").exists, "the slow tool call")
    # A CLI may start a tool before it has said so.
    [stream] = cli.home.glob("runs/r/launches/*/stdout")
    word, times = ("tool_started", 2) if worker == "opencode" else ("touch begun", 1)
    wait_until(lambda: stream.read_text().count(word) >= times, "word of that call")
    return controller, runs.find(cli.home / "runs/r")


def verify(cli, model, status, *, requests=3):
    assert status["value"] == "Green it is."
    assert [it["outcome"] for it in status["jobs"][0]["launches"]] == ["interrupted", "accepted"]
    [told] = [it for it in model.requests if "Make it green" in it.text]
    assert told.text.count("Make it green") == 1 and "Paint the fence." not in told.prompt
    assert all(it in told.text for it in ("Paint the fence.", "primer-7"))
    assert (cli.cwd / "coat").read_text() == "42nd\n"
    assert status["usage"]["tokens"] == requests * 120


@pytest.mark.parametrize("worker", CLIS)
def test_a_message_waits_for_the_tool_and_joins_the_conversation(cli, model, worker):
    controller, run = begin(cli, model, worker)
    assert run.tell("Make it green.").taken
    (cli.cwd / "dry").touch()
    verify(cli, model, cli.finish(controller).json)
    assert (cli.cwd / "dried").exists()


@pytest.mark.parametrize(("worker", "step"), [(worker, step) for step in STEPS for worker in CLIS] or [("pi", 8)])
def test_a_message_is_delivered_once_whenever_the_controller_is_killed(cli, model, worker, step):
    controller, run = begin(cli, model, worker)
    cli.kill(controller)
    run.tell("Make it green.", now=True)
    cli.script(CRASHING, step, "resume", "r", code=-9)
    # OpenCode never states the tokens of a request whose tool call was cut off.
    verify(cli, model, cli("resume", "r", "--json").json, requests=2 if worker == "opencode" else 3)
