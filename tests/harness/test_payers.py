"""Which credential is said to pay."""

import json
from pathlib import Path

import pytest

from inspan import parse_worker

SECRET = "s3cret"
CLAUDE_LOGIN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": SECRET}}}
CODEX_LOGIN = {".codex/auth.json": {"OPENAI_API_KEY": None, "tokens": {"access_token": SECRET}}}
GOOGLE_LOGIN = {".gemini/settings.json": {"security": {"auth": {"selectedType": "oauth-personal"}}}}
OAUTH = {"anthropic": {"type": "oauth", "access": SECRET}}


@pytest.mark.parametrize(
    ("worker", "variables", "files", "payer"),
    [
        ("claude", [], {}, None),
        ("claude", [], CLAUDE_LOGIN, "your Claude login"),
        ("claude", ["ANTHROPIC_API_KEY"], CLAUDE_LOGIN, "ANTHROPIC_API_KEY, which overrides any subscription"),
        ("claude", [], {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, "Amazon Bedrock"),
        ("claude", [], CLAUDE_LOGIN | {".claude/settings.json": ["damaged"]}, "your Claude login"),
        ("codex", ["OPENAI_API_KEY"], CODEX_LOGIN, "your ChatGPT login"),
        ("codex", ["CODEX_API_KEY"], CODEX_LOGIN, "CODEX_API_KEY"),
        ("gemini", ["GEMINI_API_KEY"], {}, "GEMINI_API_KEY"),
        ("gemini", ["GEMINI_API_KEY"], GOOGLE_LOGIN, "your Google login"),
        ("pi:anthropic/m", ["ANTHROPIC_API_KEY"], {}, "ANTHROPIC_API_KEY"),
        ("pi:anthropic/m", ["ANTHROPIC_API_KEY"], {".pi/agent/auth.json": OAUTH}, "your anthropic login"),
        ("opencode:anthropic/m", ["ANTHROPIC_API_KEY"], {".local/share/opencode/auth.json": OAUTH}, "your anthropic"),
        ("rlm:openai/m", ["OPENAI_API_KEY"], {}, "OPENAI_API_KEY"),
    ],
)
def test_each_worker_follows_its_clis_order_and_shows_no_secret(worker, variables, files, payer, tmp_path):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps(content))
    said = parse_worker(worker).payer({"HOME": str(tmp_path)} | dict.fromkeys(variables, SECRET))
    assert (said and said[: len(payer)]) == payer
    assert SECRET not in str(said)


@pytest.mark.full
def test_the_credential_that_is_named_is_the_one_that_the_cli_sends(cli, model):
    (cli.cwd / "flow.py").write_text("from inspan import Job\nasync def main(run): await run.do(Job('job', 'Work.'))")
    Path(cli.env["HOME"], ".pi/agent/auth.json").write_text(
        json.dumps({"scripted": {"type": "api_key", "key": SECRET}})
    )
    cli.env["ANTHROPIC_API_KEY"] = SECRET
    for worker, payer in {"claude": "ANTHROPIC_API_KEY", "pi": "your saved scripted key"}.items():
        shown = cli("doctor", "--worker", worker).out
        told = cli("run", "flow.py", "--worker", worker).err
        for text in (shown, told):
            assert (text.count(f"{worker} is paid for by {payer}"), SECRET in text) == (1, False)
        assert SECRET in " ".join(model.requests[-1].headers.values())
