"""Every tool, through the SDK's client."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_server.clients import FLOW, connected, make_repository
from released import assert_pinned
from support import TOOLS, wait_until

from inspan import BadCall, runs
from inspan.mcp import replies
from inspan.mcp.loading import create_apart
from inspan.testing import Act, ModelServer, Turn, agent_env


async def test_a_workflow_is_started_followed_cancelled_and_resumed(cli, scripted_worker):
    worker = scripted_worker({"*": Act(f"Half way, with ghp_{'aB3' * 12}.", hold=True)})
    async with connected(cli, "--worker", worker.name, "--max-launches", 9) as agent:
        started = await agent.call("start_workflow", flow="flow.py", args={"ask": True})
        run = started["id"]
        worker.wait_for()
        waited = await agent.call("wait", run=run, seconds=0.1)
        assert (waited["state"], waited["timed_out"], waited["job_counts"]) == ("running", True, {"running": 1})
        assert "already running" in await agent.refusal("resume", run=run)
        cancelled = await agent.call("cancel", run=run)
        assert cancelled["state"] == "cancelled"

        resumed = await agent.call("resume", run=run)
        assert [launch["id"] for launch in resumed["launches"]] == [worker.wait_for(count=2)[1].launch]
        told = await agent.call("tell", run=run, text="Use tabs.")
        assert told["told"] == "job-0" and "Use tabs." in worker.wait_for(count=3)[2].prompt
        worker.release()
        waited = await agent.wait(run)
        assert (waited["timed_out"], waited["decisions"]) == (False, [{"name": "ship", "question": "Ship it?"}])
        logs = await agent.call("logs", run=run, job="job-0")
        assert logs["text"] == "Half way, with [REDACTED]."

        blocked = await agent.call("resume", run=run)
        assert (blocked["launches"], blocked["blocker"]["next"]) == ([], f"inspan answer {run} ship yes")
        cli("answer", run, "ship", "yes")
        status, listed = await agent.call("status", run=run), await agent.call("status")
        assert status["value"] is True
        assert [each["id"] for each in listed["runs"]] == [run]
    pins = {"start": started, "wait": waited, "cancel": cancelled, "resume": resumed, "logs": logs, "tell": told}
    assert_pinned("mcp-replies", pins | {"status": status, "list": listed}, opaque=["job_counts"])


async def test_a_resume_names_the_launch_that_it_adopted_and_the_run_outlives_the_server(cli, scripted_worker):
    worker = scripted_worker({"*": Act(hold=True)})
    async with connected(cli) as agent:
        controller = cli.start("run", "flow.py", "--id", "r", "--worker", worker.name)
        [started] = worker.wait_for()
        cli.kill(controller)
        [launch] = (await agent.call("resume", run="r"))["launches"]
        assert (launch["id"], launch["adopted"]) == (started.launch, True)
    worker.release()
    wait_until(lambda: cli.status("r")["state"] == "done")
    assert len(worker.launches) == 1


async def test_a_resumed_run_has_its_own_variables(cli):
    async with connected(cli) as agent:
        flags = ("--id", "r", "--worker", "cmd:printenv DEPLOY_TARGET")
        cli("run", "flow.py", *flags, env={"DEPLOY_TARGET": "staging"})
        assert len((await agent.call("resume", run="r", redo=["job-0"]))["launches"]) == 1
        assert (await agent.wait("r"))["value"] == ["staging\n"]


async def test_an_audit_and_a_lane_are_started(cli, scripted_worker):
    make_repository(cli)
    finding = {"title": "Vague", "severity": "low", "file": "flow.py", "line": 2, "evidence": "from inspan import Job"}
    script = {"audit*": json.dumps({"findings": [finding]}), "build*": Act(edits={"new.txt": "x"})}
    worker = scripted_worker(script | {"review*": json.dumps({"verdict": "pass", "findings": []})})
    async with connected(cli, "--worker", worker.name, "--verify", "test -f new.txt") as agent:
        audit = await agent.finish("start_audit", paths=["flow.py"])
        assert [each["title"] for each in audit["value"]["findings"]] == ["Vague"]
        assert "no finding 2" in await agent.refusal("fix_findings", run=audit["id"], findings=[2])
        assert "leave `verify` out" in await agent.refusal("fix_findings", run=audit["id"], findings=[1], verify="true")
        lane = await agent.finish("start_lane", task="Add new.txt")
        assert (lane["state"], lane["value"]["shipped"], lane["value"]["verify"]) == (
            "done",
            "commit",
            "test -f new.txt",
        )
        worker.play({"repair/1": Act(edits={"new.txt": "x"})})
        (fixed,) = (await agent.finish("fix_findings", run=audit["id"], findings=[1]))["value"]["findings"]
        assert fixed["repair"]["status"] == "verified" and (cli.cwd / "new.txt").exists()


async def test_a_backlog_is_started_and_read_within_the_servers_reach(cli, scripted_worker):
    make_repository(cli)
    (cli.cwd / "one.md").write_text("---\nuntil: merge\n---\nAdd new.txt")
    verdict = json.dumps({"verdict": "pass", "findings": []})
    worker = scripted_worker({"one/build*": Act(edits={"new.txt": "x"}), "one/review*": verdict})
    async with connected(cli, "--worker", worker.name, "--verify", "test -f new.txt") as agent:
        assert "--until commit" in await agent.refusal("start_backlog", paths=["one.md"], until="merge")
        assert "not inside" in await agent.refusal("start_backlog", paths=[".."])
        done = await agent.finish("start_backlog", paths=["one.md"])
        assert (done["state"], done["value"]["result"]) == ("done", "1 of 1 on branches only")
        task = (await agent.call("status", run=f"{done['id']}/one"))["task"]
        assert task["lane"]["revisions"][0]["verify"]["passed"]


async def test_memory_is_read_and_a_proposal_only_reaches_the_inbox(cli):
    (cli.cwd / "ports.md").write_text("# Ports\n\nThe test database listens on 5433.\n")
    async with connected(cli) as agent:
        found = await agent.call("memory_search", query="database port")
        context = await agent.call("memory_context", task="reach the database")
        assert found["hits"][0]["path"] == context["must_read"][0]["path"] == "ports.md"
        # The commands' replies are pinned, and so these are.
        assert found == cli("memory", "search", "database port", "--json").json
        assert context == cli("memory", "context", "reach the database", "--json").json
        proposal = {"title": "Deploys", "body": "None on Friday."}
        assert await agent.call("memory_propose", key="deploys", **proposal) == {"key": "deploys", "result": "staged"}
        assert "inside the store" in await agent.refusal("memory_propose", key="../out", **proposal)
    assert [each["key"] for each in cli("memory", "inbox", "--json").json["candidates"]] == ["deploys"]
    assert not (cli.cwd / "deploys.md").exists()


async def test_an_unknown_argument_is_refused_and_run_is_described(cli):
    async with connected(cli, "--worker", "cmd:false") as agent:
        refusal = await agent.refusal("start_audit", path="flow.py", max_launch=2)
        assert "takes only paths, focus" in refusal and refusal.endswith("not take path, max_launch")
        arguments = [tool.input_schema["properties"] for tool in (await agent.client.list_tools()).tools]
        assert {"`id`" in each["run"]["description"] for each in arguments if "run" in each} == {True}
    assert runs.list_runs() == []


async def test_a_faulty_workflow_is_explained_and_can_be_mended(cli):
    async with connected(cli, "--worker", "cmd:true") as agent:
        assert "takes: jobs" in await agent.refusal("start_workflow", flow="flow.py", args={"jbos": 1})
        (cli.cwd / "exits.py").write_text("import os; os._exit(0)")
        assert "when it is imported" in await agent.refusal("start_workflow", flow="exits.py")
        for flow in ("a\0.py", "flow.py:/../other:main"):
            assert "FILE.py" in await agent.refusal("start_workflow", flow=flow)

        (cli.cwd / "helper.py").write_text("print('noise on stdout')")
        (cli.cwd / "uses.py").write_text("from helper import WORD\nasync def main(run):\n    return WORD")
        assert "cannot import name 'WORD'" in await agent.refusal("start_workflow", flow="uses.py")
        (cli.cwd / "helper.py").write_text("WORD = 'mended'")
        assert (await agent.finish("start_workflow", flow="uses.py"))["value"] == "mended"
        assert (await agent.call("status"))["total"] == 1


def test_a_workflow_that_hangs_on_import_is_given_up(tmp_path):
    (path := tmp_path / "hangs.py").write_text("import time; time.sleep(3600)")
    with pytest.raises(BadCall, match="takes over 1 s when it is imported"):
        create_apart(f"{path}:main", {}, runs.Options(), seconds=1)


async def test_replies_are_bounded_and_a_log_pages(cli):
    async with connected(cli, "--worker", "cmd:seq 9000") as agent:
        status = await agent.finish("start_workflow", flow="flow.py", args={"jobs": 40})
        assert (status["truncated"], status["state"], status["job_counts"]) == (True, "done", {"accepted": 40})
        lines, page = [], {"end": 0, "size": 1}
        while page["end"] < page["size"]:
            page = await agent.call("logs", run=status["id"], start=page["end"])
            lines += page["text"].split("\n")
        assert lines == [str(number) for number in range(1, 9001)]
        assert "valid string" in await agent.refusal("start_audit", paths=[0] * 1000)
        assert "Unknown tool" in await agent.refusal("x" * 50_000)


@given(st.sampled_from(["\0", "é", '"']), st.integers(0, 200), st.integers(1, 30), st.integers(0, 3), st.booleans())
def test_any_value_is_cut_to_fit(letter, length, width, depth, keyed):
    value = letter * length + "\ud800"
    for _ in range(depth):
        value = {f"{n}{letter * length}": value for n in range(width)} if keyed else [value] * width
    text = replies.encoded({"state": "done", "usage": {"launches": 1}, "value": value})
    assert len(text.encode().decode()) <= replies.MAX_CHARS
    assert json.loads(text)["state"] == "done"


def test_the_real_claude_code_calls_a_tool(cli, tmp_path):
    (cli.cwd / "flow.py").write_text(FLOW)
    cli("run", "flow.py", "--id", "r", "--worker", "cmd:echo forty-two")
    servers = {"mcpServers": {"inspan": {"command": str(cli.program), "args": ["mcp"], "env": cli.env}}}
    flags = ["--mcp-config", json.dumps(servers), "--strict-mcp-config", "--allowedTools", "mcp__inspan__status"]
    with ModelServer([Turn(tool="mcp__inspan__status", arguments={"run": "r"}), "It is done."]) as model:
        subprocess.run(
            [TOOLS / "claude", "-p", *flags],
            input=b"How is run r?",
            env=agent_env(tmp_path / "user", model, TOOLS) | {"MCP_TIMEOUT": "120000"},
            cwd=cli.cwd,
            check=True,
            timeout=200,
        )
    [result] = model.requests[-1].results
    assert '"state": "done"' in result and "forty-two" in result


@pytest.mark.parametrize("flags", [["--worker", "cluade"], ["--max-cost", "lots"], ["--store", "absent"]])
def test_a_bad_flag_is_refused_before_serving(cli, flags):
    assert flags[1] in cli("mcp", *flags, code=64).err
