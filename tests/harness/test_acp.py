"""The conformance workflow through two real ACP agents, and a scripted one for the endings that those never give."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from harness.conformance_flow import AWKWARD
from harness.test_conformance import (
    Seen,
    allow_everything,
    check_outputs_and_typed_value,
    folder_in,
    job_of,
    script_for,
)
from support import wait_until

from inspan.testing import Turn

pytestmark = pytest.mark.full

FLOW = """
from inspan import Job
from harness.conformance_flow import AWKWARD, Count, is_upper

async def main(run, library):
    read = await run.do(Job("read", "JOB=read", inputs={"doc.txt": "input to read"}, include=[library], access="read"))
    files = {"inputs": {"doc.txt": "input to copy\\n"}, "outputs": ["upper.txt"]}
    written = await run.do(Job("write", f"{AWKWARD}JOB=write", returns=Count, check=is_upper, after=read, **files))
    run.report({"lines": written.value.lines, "text": read.text})
    await run.do(Job("limit", "JOB=limit", after=written))
"""
AGENT = """
import json, os, pathlib, sys, time

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for line in sys.stdin:
    request = json.loads(line)
    with open("requests", "a") as requests:
        requests.write(line)
    result = {"protocolVersion": 1, "sessionId": "s", "agentCapabilities": json.loads(os.environ.get("ABLE", "{}"))}
    if request["method"] == "session/prompt":
        if "ABLE" in os.environ:
            call = {"sessionUpdate": "tool_call", "toolCallId": "c", "title": "ls", "status": "completed"}
            send(method="session/update", params={"sessionId": "s", "update": call})
        pathlib.Path("prompted").touch()
        while not (pathlib.Path("go").exists() or "Make it green" in line):
            time.sleep(0.02)
        if sys.argv[1] == "exit":
            sys.exit("gave up")
        for text in sys.argv[2:]:
            chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
            send(method="session/update", params={"sessionId": "s", "update": chunk})
        result = {"stopReason": sys.argv[1]}
    send(id=request["id"], result=result)
"""
ONE_JOB = "from inspan import Job\nasync def main(run):\n    return (await run.do(Job('j', 'Go.', retries=0))).text\n"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("agent", ["gemini --acp --skip-trust", "opencode acp"])
def test_conformance(agent, cli, model, tmp_path):
    harness, library = agent.split()[0], tmp_path / "library"
    library.mkdir()
    (library / "book.txt").write_text("included text")
    (tmp_path / "flow.py").write_text(FLOW)
    allow_everything(Path(cli.env["HOME"]))
    script = script_for(cli.cwd, library, reset=None)
    model.play(lambda request: Turn("Invalid API key", status=401) if job_of(request) == "limit" else script(request))
    paths = filter(None, (cli.env.get("PYTHONPATH"), str(Path(__file__).parents[1])))
    env = {"PYTHONPATH": ":".join(paths), "GEMINI_API_KEY": "scripted"}

    flags = ("--id", "r", "--worker", f"acp:{agent}", "--no-wait")
    run = cli.start("run", tmp_path / "flow.py", f"library={library}", *flags, env=env)
    errors = run.communicate()[1].decode()
    assert run.returncode == 3, errors

    events = [json.loads(line) for line in cli("logs", "r", "--json").out.splitlines()]
    seen = Seen(harness, cli.cwd, cli.status("r"), events, model.requests, 0)
    check_outputs_and_typed_value(seen)
    assert AWKWARD in seen.last_request("write").prompt
    document, book, *_ = seen.last_request("read").results
    assert "input to read" in document and "included text" in book
    assert [path.name for path in cli.cwd.iterdir()] == ["edited"]
    assert seen.status["value"]["text"] == "I hit a rate limit, or so I say."
    assert [launch["outcome"] for launch in seen.launches("limit")] == ["blocked"]

    first, second = {folder_in(it, "output"): it for it in model.requests if job_of(it) == "write"}.values()
    assert "or so I say" in first.text and "<earlier-turn>" not in first.text
    # Gemini cannot fork, and its one session now holds the rejected attempt.
    assert "or so I say" in second.text and ("<earlier-turn>" in second.text) == (harness == "gemini")
    assert folder_in(first, "output") not in second.text

    spent = [(launch["tokens"], launch["cost"]) for launch in seen.launches("write")]
    assert spent == [(360, None) if harness == "gemini" else (0, pytest.approx(0.0018))] * 2
    assert not cli.leftovers()


def start(cli, *words, **env):
    (cli.cwd / "flow.py").write_text(ONE_JOB)
    (cli.cwd / "agent.py").write_text(AGENT)
    worker = f"acp:{shlex.join([sys.executable, '-S', 'agent.py', *words])}"
    return cli.start("run", "flow.py", "--id", "r", "--json", "--no-wait", "--worker", worker, env=env)


def test_an_unknown_agent_is_adopted_and_its_cost_is_unknown(cli):
    controller = start(cli, "end_turn", "Do", "ne.")
    wait_until((cli.cwd / "prompted").exists)
    cli.kill(controller)
    (cli.cwd / "go").touch()
    status = cli("resume", "r", "--json").json
    assert (status["value"], status["usage"]["launches"], status["usage"]["cost"]) == ("Done.", 1, None)
    for limit in ("tokens", "cost"):
        blocker = cli("resume", "r", "--redo", "j", f"--max-{limit}", "100", "--json", code=3).json["blocker"]
        assert f"--max-{limit} none" in blocker["next"]


@pytest.mark.parametrize(("able", "opened_by"), [({"loadSession": True}, "session/load"), ({}, "session/new")])
def test_a_message_continues_the_session_where_it_can_and_attach_is_refused(cli, able, opened_by):
    controller = start(cli, "end_turn", "Green.", ABLE=json.dumps(able))
    wait_until(lambda: (cli.cwd / "prompted").exists() and "tool_result" in cli("logs", "r", "--json").out)
    assert "no interface of its own to open; use `inspan tell`" in cli("attach", "r", code=64).err
    cli("tell", "r", "Make it green.")
    status = cli.finish(controller).json
    assert [launch["outcome"] for launch in status["jobs"][0]["launches"]] == ["interrupted", "accepted"]
    *_, opening, told = map(json.loads, (cli.cwd / "requests").read_text().splitlines())
    assert opening["method"] == opened_by
    prompt = told["params"]["prompt"][0]["text"]
    assert [it in prompt for it in ("Go.", "You called")] == [not able] * 2


@pytest.mark.parametrize(
    ("words", "reason"),
    [(["max_tokens", "Half"], "stopped early"), (["end_turn"], "said and done nothing"), (["exit"], "gave up")],
)
def test_a_turn_that_did_not_finish_is_no_result(cli, words, reason):
    (cli.cwd / "go").touch()
    (launch,) = cli.finish(start(cli, *words), code=1).json["jobs"][0]["launches"]
    assert launch["outcome"] == "crashed"
    assert reason in launch["reason"]


def test_a_missing_agent_is_named(cli):
    (cli.cwd / "flow.py").write_text(ONE_JOB)
    assert "cannot start absent" in cli("run", "flow.py", "--no-wait", "--worker", "acp:absent", code=3).err
