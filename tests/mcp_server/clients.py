"""The SDK's own client, connected to a real `inspan mcp`."""

import json
import subprocess
from contextlib import asynccontextmanager

from mcp import Client, StdioServerParameters
from support import PATIENCE

FLOW = """
from inspan import Job

async def main(run, jobs: int = 1, ask: bool = False):
    texts = [(await run.do(Job(f"job-{n}", "Work."))).text for n in range(jobs)]
    return await run.decide("ship", "Ship it?") if ask else texts
"""


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        failed, text = await self._call(tool, arguments)
        assert not failed, text
        return json.loads(text)

    async def refusal(self, tool, **arguments):
        failed, text = await self._call(tool, arguments)
        assert failed, text
        return text

    async def wait(self, run):
        return await self.call("wait", run=run, seconds=PATIENCE)

    async def finish(self, tool, **arguments):
        """Start a run, and return its status once it has stopped."""
        return await self.wait((await self.call(tool, **arguments))["id"])

    async def _call(self, tool, arguments):
        result = await self.client.call_tool(tool, arguments)
        [content] = result.content
        assert len(content.text) <= 30_000
        return result.is_error, content.text


@asynccontextmanager
async def connected(cli, *flags):
    (cli.cwd / "flow.py").write_text(FLOW)
    arguments = ["mcp", *map(str, flags)]
    async with Client(StdioServerParameters(command=str(cli.program), args=arguments, env=cli.env, cwd=cli.cwd)) as it:
        yield Agent(it)


def make_repository(cli):
    script = "git init -qb main && git config user.name t && git config user.email t@example.com"
    (cli.cwd / "flow.py").write_text(FLOW)
    (cli.cwd / ".gitignore").write_text("__pycache__\n")
    subprocess.run(f"{script} && git add . && git commit -qm start", shell=True, cwd=cli.cwd, env=cli.env, check=True)
