"""The code in the docs, run as it is printed."""

import json
import re
import subprocess
import sys
import tomllib

from support import ROOT

FLOW = """
from inspan import Job

async def main(run):
    checked = {"check": lambda result: None}  # Else the refused tool fails the job.
    first = await run.do(Job("first", "Work.", **checked))
    return (await run.do(Job("second", "Go on.", after=first, access="read", **checked))).text
"""


def listing(page, name):
    return re.search(rf"```\w+\n(# {name}\n.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_a_harness_from_another_package_works_through_its_entry_point(cli, tmp_path):
    adapter = listing("harnesses.md", "inspan_acme.py")
    assert adapter.count("\n") < 60
    ((group, entries),) = tomllib.loads(listing("harnesses.md", "pyproject.toml"))["project"]["entry-points"].items()
    site = tmp_path / "site"
    (site / "acme-1.dist-info").mkdir(parents=True)
    (site / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    (site / "acme-1.dist-info/entry_points.txt").write_text(f"[{group}]\nacme = {entries['acme']}\n")
    (site / "inspan_acme.py").write_text(adapter)
    events = [
        {"type": "session", "id": "s1"},
        {"type": "call", "id": "1", "tool": "write", "arguments": {}},
        {"type": "output", "id": "1", "text": "no", "refused": True},
        {"type": "usage", "input": 100, "output": 20, "model": "claude-sonnet-4-6"},
        {"type": "text", "text": "$*"},
        {"type": "done"},
    ]
    output = "\n".join(map(json.dumps, events))
    (site / "acme").write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo 1.4.0 && exit\ncat <<END\n{output}\nEND\n')
    (site / "acme").chmod(0o755)
    (cli.cwd / "flow.py").write_text(FLOW)
    cli.env |= {"PATH": f"{site}:{cli.env['PATH']}", "PYTHONPATH": f"{site}:{cli.env.get('PYTHONPATH', '')}"}

    status = cli("run", "flow.py", "--worker", "acme:big", "--json").json
    assert re.fullmatch(r"--json --model big --allow \S+/in --allow \S+/out --read-only --fork s1", status["value"])
    assert (status["usage"]["cost"], status["usage"]["estimated"]) == (0.0012, True)
    assert status["jobs"][1]["launches"][0]["denied"] == ["write"]
    assert re.search(r"acme +1\.4\.0 +1\.4\.0 +ok", cli("doctor", env={"PATH": str(site)}).out)


def test_the_fixture_reaches_a_users_own_tests(cli):
    (cli.cwd / "test_summary.py").write_text(listing("testing.md", "test_summary.py"))
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=cli.cwd, env=cli.env, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
