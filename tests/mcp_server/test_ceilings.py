"""An agent gets no more than the person who started the server allowed."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

from mcp_server.clients import connected, make_repository
from released import assert_pinned

from inspan.lane import stored
from inspan.mcp.allowance import MAX_RUNS_AT_ONCE
from inspan.testing import Act

START = {"tool": "start_workflow", "flow": "flow.py"}


def parameters(schema):
    """Each as `name:type`, with `=default` if it is optional."""

    def spelled(name, about):
        kinds = [kind for it in about.get("anyOf", [about]) for kind in it.get("enum", [it["type"]])]
        return f"{name}:{'|'.join(kinds)}" + (f"={json.dumps(about['default'])}" if "default" in about else "")

    return dict.fromkeys(spelled(*each) for each in schema["properties"].items())


async def test_no_tool_answers_keeps_or_widens(cli):
    async with connected(cli) as agent:
        tools = {tool.name: tool for tool in (await agent.client.list_tools()).tools}
    reading = {name for name, tool in tools.items() if tool.annotations.read_only_hint}
    assert reading == {"status", "wait", "logs", "memory_search", "memory_context"}
    assert set(tools) - reading == {
        "start_workflow",
        "start_audit",
        "fix_findings",
        "start_lane",
        "start_backlog",
        "resume",
        "tell",
        "cancel",
        "memory_propose",
    }
    assert set(tools["resume"].input_schema["properties"]) == {"run", "redo", "redo_failed"}
    assert not any("worker" in tool.input_schema["properties"] for tool in tools.values())
    assert_pinned("mcp-tools", {name: parameters(tool.input_schema) for name, tool in tools.items()})


async def test_many_runs_share_one_ceiling(cli, scripted_worker):
    worker = scripted_worker()
    async with connected(cli, "--worker", worker.name, "--max-launches", 5) as agent:
        first = await agent.finish(**START, args={"jobs": 2}, max_launches=100)
        assert (first["state"], first["budget"]["launches"]) == ("done", 5)
        assert (await agent.call("status"))["allowance_left"] == {"launches": 3}
        cli("rm", first["id"])

        small = await agent.finish(**START, args={"jobs": 9}, max_launches=1)
        again = await agent.call("resume", run=small["id"])
        assert (again["state"], again["launches"], again["budget"]["launches"]) == ("exhausted", [], 1)

        last = await agent.finish(**START, args={"jobs": 9})
        assert (last["state"], last["budget"]["launches"]) == ("exhausted", 2)
        assert "nothing is left" in await agent.refusal(**START)
        assert "nothing is left" in await agent.refusal("resume", run=last["id"], redo=["job-0"])
    cli("run", "flow.py", "--worker", worker.name)
    async with connected(cli, "--max-launches", 6) as agent:
        assert (await agent.call("status"))["allowance_left"] == {"launches": 1}, "the person's own run is not counted"
        with closing(sqlite3.connect(cli.home / "spending.sqlite")) as record, record:
            record.execute("UPDATE launches SET started = started - 2 * 86400")
        assert (await agent.call("status"))["allowance_left"] == {"launches": 6}
    assert len(worker.launches) == 5 + 1


async def test_runs_started_at_once_or_left_waiting_hold_their_share(cli, scripted_worker):
    worker = scripted_worker({"*": Act(cost=1.0)})
    flags = ("--worker", worker.name, "--max-cost", 10)
    async with connected(cli, *flags) as agent, connected(cli, *flags) as other:
        arguments = {"flow": "flow.py", "args": {"ask": True}, "max_cost": 6}
        started = await asyncio.gather(*(it.call("start_workflow", **arguments) for it in (agent, other)))
        waiting = {status["budget"]["cost"]: await agent.wait(status["id"]) for status in started}
        assert {cost: status["state"] for cost, status in waiting.items()} == {6: "waiting", 4: "waiting"}
        assert "nothing is left" in await agent.refusal(**START)

        await agent.call("cancel", run=waiting[6]["id"])
        assert (await agent.call(**START, args={"ask": True}, max_cost=4.5))["allowance_left"] == {"cost": 0.5}
        assert (await agent.call("resume", run=waiting[6]["id"]))["budget"]["cost"] == 1.5


async def test_an_older_run_with_no_limit_is_resumed_under_the_ceiling(cli, scripted_worker):
    worker = scripted_worker({"job-2": [Act(problem="stuck"), "Done."], "*": "Done."})
    async with connected(cli, "--max-launches", 2) as agent:
        cli("run", "flow.py", "jobs=9", "--id", "old", "--worker", worker.name, code=1)
        await agent.call("resume", run="old", redo_failed=True)
        assert (await agent.wait("old"))["state"] == "exhausted"
        assert "nothing is left" in await agent.refusal("resume", run="old")
        assert "nothing is left" in await agent.refusal("tell", run="old", text="Try again.")
    assert len(worker.launches) == 3 + 2


async def test_a_lane_goes_no_further_than_the_ceiling_by_any_door(cli, scripted_worker):
    make_repository(cli)
    worker = scripted_worker()
    flags = ["--verify=true", "--until=merge", "--max-launches=0", "--worker", worker.name]
    cli("lane", "start", "Merge it", "--id=old", *flags, code=2)
    async with connected(cli, "--worker", worker.name, "--until", "pr", "--verify", "pytest") as agent:
        assert "--until pr" in await agent.refusal("start_lane", task="x", until="merge")
        assert "--until pr" in await agent.refusal("resume", run="old")
        lane = {"task": "x", "verify": "true", "until": "merge"}
        assert "FILE.py" in await agent.refusal("start_workflow", flow="inspan.lane:lane", args=lane)
        assert "'pytest'" in await agent.refusal("start_lane", task="x", verify="true")
        assert "'pytest'" in await agent.refusal("start_audit", fix=True, verify="true")
    assert [each["id"] for each in cli("status", "--json").json["runs"]] == ["old"]


async def test_other_projects_are_out_of_reach(cli, tmp_path):
    (other := tmp_path / "other").mkdir()
    async with connected(cli, "--worker", "cmd:true") as agent:
        (other / "flow.py").write_text((cli.cwd / "flow.py").read_text())
        (cli.cwd / "link.py").symlink_to(other / "flow.py")
        cli("run", "flow.py", "ask=true", "--id", "theirs", "--worker", "cmd:true", cwd=other, code=3)
        for tool in ("status", "wait", "logs", "resume", "cancel"):
            assert "serves only that folder" in await agent.refusal(tool, run="theirs")
        assert "serves only that folder" in await agent.refusal("tell", run="theirs", text="Hello.")
        for flow in ("../other/flow.py", "link.py"):
            assert "inside" in await agent.refusal("start_workflow", flow=flow)
        assert (await agent.call("status"))["runs"] == []


async def test_workflow_files_can_be_ruled_out(cli):
    async with connected(cli, "--no-workflows", "--worker", "cmd:true") as agent:
        cli("run", "flow.py", "ask=true", "--id", "old", "--worker", "cmd:true", code=3)
        assert "Unknown tool" in await agent.refusal(**START)
        assert "--no-workflows" in await agent.refusal("resume", run="old")
        assert "--no-workflows" in await agent.refusal("tell", run="old", text="Hello.")


async def test_a_shipped_workflow_cannot_be_started_as_a_file(cli):
    """Its arguments would choose the verify command, the workers and how far to ship."""
    installed = cli.cwd / ".venv/lib/site-packages/inspan/lane"
    installed.mkdir(parents=True)
    shutil.copy(stored.__file__, installed)
    (cli.cwd / "imports.py").write_text("from inspan.audit import audit")
    async with connected(cli, "--worker", "cmd:true", "--verify", "pytest") as agent:
        lane = {"flow": f"{installed}/stored.py:lane", "args": {"task": "x", "verify": "true", "until": "merge"}}
        assert "installed package" in await agent.refusal("start_workflow", **lane)
        repair = {"flow": "imports.py:audit", "args": {"fix": True, "verify": "true"}}
        assert "only imports" in await agent.refusal("start_workflow", **repair)
        assert (await agent.call("status"))["runs"] == []


async def test_many_small_shares_cannot_each_overshoot_at_once(cli, scripted_worker):
    worker = scripted_worker({"*": Act(hold=True)})
    async with connected(cli, "--worker", worker.name, "--max-cost", 1) as agent:
        started = [(await agent.call(**START, max_cost=0.001))["id"] for _ in range(MAX_RUNS_AT_ONCE)]
        assert "under way" in await agent.refusal(**START, max_cost=0.001)
        await agent.call("cancel", run=started[0])
        await agent.call("resume", run=started[0])
        worker.release()
