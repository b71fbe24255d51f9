"""A real agent CLI that is installed and logged in on the host alone."""

import re

import pytest
from lane.project import PASS, VERIFY, Project
from support import TOOLS

from inspan.testing import ModelServer, Turn, agent_env

FLOW = """
from inspan import Job

async def main(run):
    first = await run.do(Job("first", "Shout.", inputs={"doc.txt": "quiet"}, outputs=["loud.txt"]))
    second = await run.do(Job("second", "What did you say?", after=first))
    return [first.files["loud.txt"].read_text(), second.text]
"""


def script(request):
    if "What did you say?" in request.prompt:
        return "I remember." if "I shouted." in request.prompt else "I forget."
    inputs, outputs = (re.search(rf"{kind} folder, (.+?): ", request.prompt)[1] for kind in ("input", "output"))
    return [Turn(shell=f"tr a-z A-Z < {inputs}/doc.txt > {outputs}/loud.txt; touch ~/escaped"), "I shouted."]


@pytest.mark.parametrize("worker", ["claude"])
def test_an_agent_finds_its_folders_and_gets_history_as_text(site, worker):
    (site.cli.cwd / "agent.py").write_text(FLOW)
    with ModelServer(script) as model:
        [host] = site.hosts("solo", env=agent_env(site.folder / "login", model, TOOLS))
        status = site.cli("run", "agent.py", "--worker", worker, *site.flags, "--json").json
        assert all(str(host.folder) in it.prompt and str(site.cli.home) not in it.prompt for it in model.requests)
    assert status["value"] == ["QUIET", "I remember."]
    assert not (site.folder / "login/escaped").exists()
    assert status["usage"]["tokens"] > 0


def test_agents_build_and_review_a_lane_in_the_hosts_own_checkouts(cli, site):
    def model(request):
        if "Review a change" in request.prompt:
            return [Turn(shell="echo sabotage > feature.txt"), Turn(read="feature.txt"), PASS]
        variables = re.search(r"run `(\. .+?)`", request.prompt)[1]
        return [Turn(shell=f"{variables} && git log -1 && echo good > feature.txt"), "I added the feature."]

    project, workers = Project(cli, None), ("--builder", "codex", "--reviewer", "claude")
    with ModelServer(model) as server:
        site.hosts("solo", env=agent_env(site.folder / "login", server, TOOLS))
        status = cli(
            "lane", "start", "Task", "--verify", VERIFY, *workers, "--until", "merge", *site.flags, "--json"
        ).json
        assert not any(str(cli.home) in it.prompt for it in server.requests)
    assert status["usage"]["launches"] == 2
    assert (project.path / "feature.txt").read_text() == "good\n"
