"""A real agent CLI that is installed and logged in on the host alone."""

import re

import pytest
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
