import json

from lane.project import SCRIPT, VERIFY
from mcp_server.clients import connected, make_repository

from inspan import runs


async def test_an_agents_runs_get_the_settings_that_the_server_started_with(cli, scripted_worker):
    make_repository(cli)
    worker = scripted_worker(SCRIPT | {"*": json.dumps({"findings": []})})
    own = cli.cwd.parent / "user/.config/inspan/inspan.toml"
    own.parent.mkdir(parents=True)
    own.write_text("until = 'merge'\nnotify = 'touch notified'\n")
    file = cli.cwd / "inspan.toml"
    file.write_text(f"max-launches = 3\nreviewer = 'codex'\n[lane]\nverify = '{VERIFY}'\nreviewer = []\napprove = true")
    async with connected(cli, "--worker", worker.name, "--no-notify") as agent:
        file.write_text("verify = 'true'")
        assert "leave `verify` out" in await agent.refusal("start_lane", task="Add it", verify="true")
        assert "--until commit" in await agent.refusal("start_lane", task="Add it", until="merge")
        lane = await agent.finish("start_lane", task="Add it", max_launches=50)
        audit = await agent.finish("start_audit", paths=["flow.py"], max_launches=2)
    args = runs.find(lane["id"]).settings.args
    assert (args["verify"], args["approve"], args["until"]) == (VERIFY, True, "commit")
    assert (lane["budget"]["launches"], audit["budget"]["launches"], audit["state"]) == (3, 2, "done")
    assert not (cli.cwd / "notified").exists()


async def test_a_command_that_the_agent_supplies_is_confined_even_with_the_sandbox_off(cli, scripted_worker):
    make_repository(cli)
    worker, stray = scripted_worker(SCRIPT), cli.cwd.parent / "user/stray"
    verify = f"touch {stray}; {VERIFY}"
    async with connected(cli, "--worker", worker.name, "--no-sandbox") as agent:
        lane = await agent.finish("start_lane", task="Add it", verify=verify)
        await agent.finish("resume", run=lane["id"], redo=["build-1"])
        (cli.cwd / "exec.py").write_text("async def main(run, command: str):\n    await run.exec(command)\n")
        flow = await agent.finish("start_workflow", flow="exec.py", args={"command": verify})
    assert lane["state"] == flow["state"] == "done" and not stray.exists()
    async with connected(cli, "--worker", worker.name, "--no-sandbox", "--verify", verify) as agent:
        await agent.finish("start_lane", task="Add it")
    assert stray.exists()
