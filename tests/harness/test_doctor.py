import re
import shlex

import pytest
from released import assert_pinned
from support import TOOLS

from inspan.testing import Turn


def install(cli, name, script):
    folder = cli.cwd / "bin"
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    cli.env["PATH"] = str(folder)


def test_versions_are_shown_beside_the_tested_ones_and_nothing_is_made(cli):
    install(cli, "claude", "echo '99.0.1 (Claude Code)'")
    install(cli, "pi", "echo 'needs a newer node' >&2; exit 1")
    out = cli("doctor").out
    assert re.search(r"claude +99\.0\.1 +2\.\S+ +untested version", out)
    assert re.search(r"codex .* not installed", out)
    assert "needs a newer node" in out
    assert str(cli.home) in out
    assert not cli.home.exists()


def test_a_state_folder_that_cannot_be_made_fails(cli):
    cli.env["PATH"] = str(cli.cwd)
    cli.home.write_text("a file")
    report = cli("doctor", "--json", code=1).json
    assert "INSPAN_HOME" in report["state"]["problem"]


def test_a_probe_with_nothing_installed_is_no_pass(cli):
    cli.env["PATH"] = str(cli.cwd)
    assert "None of these is on PATH" in cli("doctor", "--probe", code=1).out


def test_only_agent_clis_can_be_named(cli):
    assert "not an agent CLI" in cli("doctor", "--worker", "cmd:true", code=64).err


@pytest.mark.full
def test_the_tested_versions_are_the_ones_that_the_tests_run(cli, model):
    harnesses = cli("doctor", "--json").json["harnesses"]
    assert [it["path"] for it in harnesses] == [
        str(TOOLS / name) for name in ("claude", "codex", "pi", "opencode", "gemini")
    ]
    assert [it["version"] for it in harnesses] == [it["tested"] for it in harnesses]


@pytest.mark.full
def test_a_probe_tells_a_working_cli_from_a_bad_login_and_from_an_empty_claim(cli, model):
    scripts = {
        "claude": [Turn(shell='cp "$INSPAN_IN/word.txt" "$INSPAN_OUT/copy.txt"'), "Done."],
        "codex": Turn(status=401),
        "pi": [Turn(shell='echo guess > "$INSPAN_OUT/copy.txt"'), "Done."],
    }
    model.play(lambda request: scripts[request.harness])
    report = cli("doctor", "--probe", "--worker", "claude,codex,pi", "--json", code=1).json
    assert_pinned("doctor", report)
    claude, codex, pi = (harness["probe"] for harness in report["harnesses"])
    assert (claude["outcome"], claude["tokens"]) == ("accepted", 240)
    assert (codex["outcome"], codex["next"]) == ("blocked", "codex login")
    assert pi["outcome"] == "rejected"
    assert "echo guess" in cli(*shlex.split(pi["next"])[1:]).out
    assert "probe passed: 240 tokens" in cli("doctor", "--probe", "--worker", "claude").out
