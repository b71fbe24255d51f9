"""Each CLI keeps its ways to log in, and gets no other's. A shell stands in for it, with its footprint."""

import json
from pathlib import Path

import pytest
from sandbox.scene import LOGINS, MECHANISMS, USUAL, write
from support import TOOLS

pytestmark = pytest.mark.full

FLOW = """
import os
from inspan import Command, Job

class StandIn(Command):
    footprint = os.environ["AGENT"]

async def main(run):
    return (await run.do(Job("j", "Go.", worker=StandIn(["sh", "work.sh"]), retries=0))).text.split()
"""
SECRETS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "GROQ_API_KEY", "AWS_SECRET_ACCESS_KEY", "GH_TOKEN")
FILES = {"aws": ".aws/credentials", "google": ".config/gcloud/application_default_credentials.json"}


def run_as(cli, agent, script, env):
    write(cli.cwd / "flow.py", FLOW)
    write(cli.cwd / "work.sh", script)
    return cli("run", "flow.py", "--json", env={"AGENT": agent, **env}).json["value"]


@pytest.mark.parametrize(
    ("agent", "env", "expected"),
    [
        ("claude", {}, {"ANTHROPIC_API_KEY"}),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, {"ANTHROPIC_API_KEY", "AWS_SECRET_ACCESS_KEY", "aws"}),
        ("codex", {}, {"OPENAI_API_KEY"}),
        ("pi:groq/m", {}, {"GROQ_API_KEY"}),
        ("gemini", {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, {"GEMINI_API_KEY", "google"}),
        ("rlm:openai/m+vertex_ai/m", {}, {"OPENAI_API_KEY", "google"}),
    ],
)
def test_an_agent_gets_its_own_providers_credentials_alone(cli, agent, env, expected):
    for name, path in FILES.items():
        write(Path(cli.env["HOME"], path), f"{name}\n")
    script = f"echo {' '.join(f'${name}' for name in SECRETS)}; cd; cat {' '.join(FILES.values())} || true"
    assert set(run_as(cli, agent, script, env | {name: name for name in SECRETS})) == expected


@pytest.mark.parametrize("mechanism", USUAL)
@pytest.mark.parametrize(
    ("agent", "command"),
    [
        ("claude", "MCP_CLIENT_SECRET=renewed claude mcp add -s project -t http --client-id a --client-secret t $URL"),
        ("codex", "echo renewed | codex login --with-api-key"),
    ],
)
def test_a_cli_can_save_its_login_anew(cli, agent, command, mechanism):
    """No token can be refreshed without the provider. These commands save by the same way."""
    login = Path(cli.env["HOME"], LOGINS[agent])
    write(login, "{}")
    env = {"PATH": f"{TOOLS}:{cli.env['PATH']}", "URL": "http://127.0.0.1:1", "DISABLE_TELEMETRY": "1"}
    run_as(cli, agent, command, env | MECHANISMS[mechanism] | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
    assert "renewed" in json.dumps(json.loads(login.read_text()))
