import json
import subprocess

import pytest
from memory.helpers import aged, write
from support import PATIENCE, TOOLS

from inspan.testing import ModelServer, Turn, agent_env

pytestmark = pytest.mark.full

FACT = "The staging database listens on port 5433."
CHAT = {
    "claude": ["claude", "-p"],
    "codex": ["codex", "exec", "--skip-git-repo-check", "-"],
    "pi": ["pi", "-p"],
}


@pytest.fixture
def model(cli, home):
    with ModelServer() as server:
        cli.env |= agent_env(home, server, TOOLS)
        yield server


def chat(cli, agent, prompt, *flags):
    """A person's own session, outside inspan."""
    subprocess.run(
        [*CHAT[agent], *flags],
        input=prompt.encode(),
        cwd=cli.cwd,
        env=cli.env,
        check=True,
        capture_output=True,
        timeout=PATIENCE,
    )


def test_the_hook_reaches_claude_codes_request(cli, store, model):
    write(store.path, {"db/port.md": "# Staging is on 5433\n"})
    cli("memory", "hook", "install")
    chat(cli, "claude", "Hello")
    assert "db/port.md: Staging is on 5433" in json.dumps(model.requests[0].body)


def test_three_transcripts_become_one_note_that_the_next_context_cites(cli, store, home, model):
    for agent, reply in (("claude", FACT), ("codex", f"I checked. {FACT}"), ("pi", "Nothing to tell.")):
        model.play(reply)
        chat(cli, agent, "What should I know about staging?")
    sessions = {each.harness: each.id for each in store.sessions(live=True)}
    assert set(sessions) == set(CHAT)

    def read(request):
        proposal = {"key": "db/port", "title": "Staging is on 5433", "body": FACT, "quote": FACT}
        answer = {"proposals": [proposal] * (FACT in request.prompt.rpartition("<conversation>")[2])}
        assert not {"Write", "Edit", "Bash"} & set(request.tools)
        if "StructuredOutput" in request.tools:
            return [Turn(tool="StructuredOutput", arguments=answer), json.dumps(answer)]
        return json.dumps(answer)

    model.play(read)
    for file in home.rglob("*.jsonl"):
        aged(file)
    assert cli("memory", "distill", "--backlog", "--worker", "claude", "--json").json["usage"]["launches"] == 3
    [candidate] = cli("memory", "inbox", "--json").json["candidates"]
    assert cli("memory", "keep", "--all").out.endswith("Backlog: 0 sessions unread.\n")
    note = (store.path / "db/port.md").read_text()
    assert (len(candidate["evidence"]), note.count(FACT)) == (2, 1)
    assert [sessions[agent] in note for agent in CHAT] == [True, True, False]
    citations = cli("memory", "context", "connect to the staging database", "--json").json["citations"]
    assert [each["path"] for each in citations] == ["db/port.md"]


def standing(store):
    """What each transcript of the project says, oldest first."""
    windows = (store.read(each.path).text for each in sorted(store.sessions(live=True), key=lambda each: each.id))
    return [line for text in windows for line in text.split("\n") if line and not line.startswith("[line")]


def test_turns_that_claude_code_rewound_are_left_out(cli, store, home, model):
    model.play("Yes.")
    chat(cli, "claude", "One")
    [file] = home.glob(".claude/projects/*/*.jsonl")
    [reply] = (each for each in map(json.loads, file.read_text().splitlines()) if each["type"] == "assistant")
    chat(cli, "claude", "Wrong", "--continue")
    chat(cli, "claude", "Two", "--resume", file.stem, "--resume-session-at", reply["uuid"])
    assert "Wrong" in file.read_text() and standing(store) == ["One", "Yes.", "Two", "Yes."]


def test_turns_that_codex_rolled_back_are_left_out(cli, store, model):
    def call(method, until=None, **params):
        print(json.dumps({"id": method, "method": method, "params": params}), file=codex.stdin, flush=True)
        messages = map(json.loads, codex.stdout)
        return next(each for each in messages if each.get("method", each.get("id")) == (until or method))

    def turn(text):
        done = call("turn/start", "turn/completed", threadId=thread, input=[{"type": "text", "text": text}])
        return done["params"]["turn"]["id"]

    model.play("Yes.")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["codex", "app-server"], cwd=cli.cwd, env=cli.env, **pipes) as codex:
        call("initialize", clientInfo={"name": "test", "version": "1"}, capabilities={"experimentalApi": True})
        thread = call("thread/start", cwd=str(cli.cwd))["result"]["thread"]["id"]
        for kept in ("One", "Two"):
            turn(kept)
            call("thread/revert", threadId=thread, beforeTurnId=turn("Wrong"))
        codex.communicate(timeout=PATIENCE)
    assert standing(store) == ["One", "Yes.", "Two", "Yes."]
    assert len(store.sessions(thread)) == 2


@pytest.mark.parametrize("agent", CHAT)
def test_inspans_own_launches_are_never_sources(cli, store, home, model, agent):
    flow = "from inspan import Job\nasync def main(run): await run.do(Job('j', 'Say done.', access='read'))"
    write(cli.cwd, {"flow.py": flow})
    cli("run", "flow.py", "--worker", agent)
    [file] = (file for file in home.rglob("*.jsonl") if "Say done." in file.read_text())
    assert store.sessions(live=True) == []
    assert "own launches" in cli("memory", "read", file, code=64).err
