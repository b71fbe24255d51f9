"""The manual's Python examples, as they are printed. The lane's is with its GitHub tests."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from manual.pages import save_files
from support import ROOT, python_examples

from inspan.memory import Store
from inspan.testing import Act

FIX = Act("Fixed.", edits={"auth.py": "ok = False\n"})
FINDING = {"title": "Anyone logs in", "severity": "critical", "file": "auth.py", "line": 1, "evidence": "ok = True"}


@pytest.fixture
def example(cli, scripted_worker, tmp_path):
    """Runs a page's nth example as the run `r`, in a repository whose one test fails."""
    (cli.cwd / "auth.py").write_text("ok = True\n")
    (cli.cwd / "test_auth.py").write_text("import auth\ndef test_ok(): assert not auth.ok\n")
    (cli.cwd / ".gitignore").write_text("__pycache__\n")
    for words in ("init -b main", "config user.name T", "config user.email t@example.com", "add .", "commit -m Start"):
        subprocess.run(["git", *words.split()], cwd=cli.cwd, env=cli.env, capture_output=True, check=True)

    def run(page, number, script, *args, code=0):
        (tmp_path / "flow.py").write_text(python_examples(page)[number])
        worker = scripted_worker(script).name
        return cli("run", tmp_path / "flow.py", *args, "--id", "r", "--worker", worker, "--json", code=code).json

    return run


def test_a_run_from_a_program(cli):
    save_files(ROOT / "docs/workflows.md", cli.cwd)
    done = subprocess.run([sys.executable, "embedded.py"], env=cli.env, cwd=cli.cwd, capture_output=True, check=True)
    assert done.stdout.strip() == b"desserts"


def test_a_workflow_that_listens(cli):
    save_files(ROOT / "docs/steering.md", cli.cwd)
    cli("run", "guide.py", "--id", "r", "--worker", "cmd:cat", code=3)
    cli("tell", "r", "Shorter.", code=3)
    assert cli("answer", "r", "approve-2", "yes").out.count("Shorter.") == 1


def test_ask(example):
    answer = example("ask.md", 0, {"look/*": "Anyone logs in.", "fix/*": FIX})["value"]
    assert (answer["status"], answer["changed_files"]) == ("succeeded", ["auth.py"])


def test_audit(example, cli, scripted_worker):
    script = {"*audit*": json.dumps({"findings": [FINDING]}), "*repair*": FIX}
    cli("audit", "auth.py", "--id", "audit-8bd77b", "--worker", scripted_worker(script).name)
    command = [sys.executable, "-c", python_examples("audit.md")[0]]
    assert b"Anyone logs in" in subprocess.run(command, env=cli.env, capture_output=True, check=True).stdout
    assert example("audit.md", 1, script)["value"] == ["Anyone logs in"]
    assert (cli.cwd / "auth.py").read_text() == "ok = False\n"


@pytest.mark.parametrize("number", [0, 1], ids=["edits", "worktree"])
def test_workspace(example, cli, number):
    example("workspace.md", number, {"*": FIX})
    assert (cli.cwd / "auth.py").read_text() == "ok = False\n"


def test_memory_as_context(example, cli):
    cli("memory", "init")
    (cli.cwd / "ports.md").write_text("# Ports\n\nStaging listens on 5433.\n")
    launch = example("memory.md", 0, {"*": "Built."}, "task=staging ports")["jobs"][0]["launches"][0]
    assert "ports.md" in Path(launch["dir"], "in/context.md").read_text()


def test_memory_kept_by_a_decision(example, cli):
    cli("memory", "init")
    Store(cli.cwd).inbox.stage("ports", "Ports", "Staging listens on 5433.", session="s")
    example("memory.md", 1, {}, code=3)
    cli("answer", "r", "approve/ports", "yes")
    assert "5433" in (cli.cwd / "ports.md").read_text()
