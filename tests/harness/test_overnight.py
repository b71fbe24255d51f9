"""What must hold when a real CLI is left alone: caps, fallbacks, limits and a killed controller."""

import json
import time

import pytest
from support import wait_until

from inspan.testing import Turn

pytestmark = pytest.mark.full

FLOW = """
from inspan import Claude, Job

async def main(run, max_turns: int | None = None):
    return (await run.do(Job("job", "Work.", max_turns=max_turns, retries=0))).text

async def moved(run):
    first = await run.do(Job("first", "Work."))
    await run.do(Job("second", "Go on.", after=first, workdir=run.workdir / "other", retries=0))

async def narrowed(run):
    return (await run.do(Job("job", "Work.", worker=Claude(args=["--allowedTools", "Bash(python -V)"])))).text
"""


@pytest.fixture(autouse=True)
def flow(cli):
    (cli.cwd / "flow.py").write_text(FLOW)


def launches(cli):
    return cli.status("r")["jobs"][0]["launches"]


def test_claudes_own_cost_cap_pauses_the_run_and_a_higher_limit_finishes_it(cli, model):
    model.play(Turn(shell="true", input_tokens=10_000, output_tokens=1000))  # $0.045 each
    status = cli("run", "flow.py", "--id", "r", "--worker", "claude", "--max-cost", "0.1", "--json", code=2).json
    assert (status["state"], status["usage"]["cost"], len(model.requests)) == ("exhausted", pytest.approx(0.135), 3)

    model.play("Done.")
    status = cli("resume", "r", "--max-cost", "1", "--json").json
    assert (status["value"], status["usage"]["cost"]) == ("Done.", pytest.approx(0.1356))
    assert [launch["outcome"] for launch in launches(cli)] == ["capped", "accepted"]


def test_a_turn_cap_fails_the_job_at_once(cli, model):
    model.play(Turn(shell="true"))
    cli("run", "flow.py", "max_turns=2", "--id", "r", "--worker", "claude", code=1)
    assert ([launch["outcome"] for launch in launches(cli)], len(model.requests)) == (["capped"], 2)


def test_a_cli_with_no_cap_of_its_own_is_stopped_at_the_budget(cli, model):
    model.play([Turn(shell="true"), Turn(shell="sleep 600"), Turn(shell="sleep 600")])
    status = cli("run", "flow.py", "--id", "r", "--worker", "codex", "--max-tokens", "200", "--json", code=2).json
    assert [launch["outcome"] for launch in launches(cli)] == ["capped"]
    assert status["usage"]["tokens"] == 120 * len(model.requests)
    assert not cli.leftovers()


def test_a_cost_limit_is_refused_before_any_launch_if_the_price_is_unknown(cli, model):
    done = cli("run", "flow.py", "--worker", "codex", "--max-cost", "1", code=64)
    assert "codex:MODEL" in done.err
    assert not model.requests


def test_a_job_falls_back_from_one_real_cli_to_the_next(cli, model):
    answers = {"claude": Turn(limit_until=time.time() + 7200), "codex": Turn(status=401), "pi": "From pi."}
    model.play(lambda request: answers[request.harness])
    status = cli("run", "flow.py", "--id", "r", "--worker", "claude,codex,pi", "--json").json
    assert (status["value"], status["usage"]["launches"]) == ("From pi.", 1)
    assert [launch["outcome"] for launch in launches(cli)] == ["blocked", "blocked", "accepted"]


def test_a_passing_rate_limit_is_waited_out(cli, model):
    model.play([Turn(status=429), "Back."])
    assert cli("run", "flow.py", "--id", "r", "--worker", "claude", "--json").json["value"] == "Back."
    assert [launch["outcome"] for launch in launches(cli)] == ["outage", "accepted"]


def test_a_login_problem_names_the_command_that_mends_it(cli, model):
    del cli.env["CLAUDE_CODE_OAUTH_TOKEN"]
    status = cli("run", "flow.py", "--id", "r", "--worker", "claude", "--json", code=3).json
    assert status["blocker"]["next"] == "claude auth login && inspan resume r"


def test_a_real_cli_is_adopted_after_kill_9(cli, model):
    model.play([Turn(shell="touch started; until [ -e go ]; do sleep 0.1; done"), "Once."])
    controller = cli.start("run", "flow.py", "--id", "r", "--worker", "claude")
    wait_until((cli.cwd / "started").exists)
    cli.kill(controller)
    resumed = cli.start("resume", "r", "--json")
    wait_until(lambda: launches(cli)[0]["adopted"])
    (cli.cwd / "go").touch()
    status = cli.finish(resumed).json
    assert (status["value"], status["usage"]["launches"], status["usage"]["tokens"]) == ("Once.", 1, 240)
    assert len(model.requests) == 2


def test_claudes_background_agents_are_waited_for_and_counted(cli, model):
    task = {"description": "d", "prompt": "SUBTASK", "subagent_type": "general-purpose", "run_in_background": True}

    def script(request):
        if "Work." not in request.text:
            wait_until(lambda: any(it.results for it in model.requests))
            return "Subtask done."
        return "All done." if "Subtask done." in request.text else [Turn(tool="Agent", arguments=task), "Waiting."]

    model.play(script)
    status = cli("run", "flow.py", "--worker", "claude", "--json").json
    assert (status["value"], status["usage"]["tokens"]) == ("All done.", 120 * len(model.requests))


def test_args_narrow_what_a_writing_job_may_do(cli, model):
    model.play([Turn(shell="python -V"), Turn(shell="python -c \"open('made', 'w')\""), "Done."])
    assert "refused the use of Bash" in cli("run", "flow.py:narrowed", "--id", "r", code=1).err
    events = [json.loads(line) for line in cli("logs", "r", "--json").out.splitlines()]
    assert [event["kind"] for event in events if event["tool"]] == ["tool_call", "tool_result", "tool_call", "denied"]
    assert (launches(cli)[0]["denied"], (cli.cwd / "made").exists()) == (["Bash"], False)


@pytest.mark.parametrize("worker", ["codex", "pi"])
def test_a_continued_conversation_works_in_its_own_directory(worker, cli, model):
    (cli.cwd / "other").mkdir()
    model.play(lambda request: [Turn(shell="touch here"), "Done."] if "Go on." in request.prompt else "First.")
    cli("run", "flow.py:moved", "--worker", worker)
    assert ((cli.cwd / "other/here").exists(), (cli.cwd / "here").exists()) == (True, False)
    assert "<earlier-turn>" not in model.requests[-1].text
