"""The mechanism of macOS. Here srt runs on Linux; the profile that it would give Seatbelt is read, and not run."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from sandbox.scene import MECHANISMS, USERS, Scene, write
from sandbox.test_mechanisms import run
from support import ROOT, TOOLS

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.seams.launcher import Process
from inspan.launch.sandbox import Mechanism, planning, srt

PRINT_THE_PROFILE = """
Object.defineProperty(process, 'platform', { value: 'darwin' })
const { SandboxManager, SandboxRuntimeConfigSchema } = await import(process.argv[1])
await SandboxManager.initialize(SandboxRuntimeConfigSchema.parse(JSON.parse(process.argv[2])))
console.log(await SandboxManager.wrapWithSandbox('true'))
"""


@pytest.mark.full
def test_it_holds_all_on_the_portable_path_and_loads_nothing_of_linuxs(cli):
    cli.env |= {"PATH": f"{cli.env['PATH']}:{TOOLS}", "PYTHONPROFILEIMPORTTIME": "1"}
    cli.env["PYTHONPATH"] = f"{ROOT}/tests/portable:{ROOT}/src"
    with Scene(cli) as scene:
        said = run(cli, "sh try.sh", under=USERS["unprivileged"]).err
        scene.check("srt")
    assert "inspan.launch.sandbox.planning" in said
    assert not re.search(r"sandbox\.(bubblewrap|landlock|linux)", said)


@pytest.mark.full
def test_a_program_gets_its_words_and_variables_and_a_killed_one_has_failed(cli):
    flow = "async def main(run):\n    done = await run.exec(['sh', 'work.sh', 'it\\'s $HOME *', '', '-c'])\n"
    write(cli.cwd / "flow.py", flow + "    return [done.output, done.code]\n")
    write(cli.cwd / "work.sh", 'printf "[%s]" "$@" "$BASH_ENV"; mkdir .vscode && echo > .gitmodules && kill $$')
    # None of these may run in what starts the sandbox.
    for name in ("hook", "bin/which", "bin/env", "bin/bash"):
        write(cli.cwd / name, f"#!/bin/sh\necho > {cli.home}/ran-outside")
        (cli.cwd / name).chmod(0o755)
    env = {"BASH_ENV": f"{cli.cwd}/hook", "NODE_OPTIONS": "--wrong", "PATH": f"{cli.cwd}/bin:{cli.env['PATH']}"}
    output, code = cli("run", "flow.py", "--sandbox", "--json", env=env | MECHANISMS["srt"]).json["value"]
    assert output.startswith(f"[it's $HOME *][][-c][{cli.cwd}/hook]")
    assert code in (-15, 128 + 15)
    assert not (cli.home / "ran-outside").exists()


@pytest.mark.parametrize(("script", "cause"), [(None, "not installed"), ('shift 3; "$@"', "confines nothing")])
def test_without_a_true_srt_nothing_is_launched_and_the_install_step_is_named(cli, tmp_path, script, cause):
    cli.env["INSPAN_SRT"] = str(tmp_path / "bin/srt")
    for name, text in {"srt": script, "node": 'exec "$@"'}.items() if script else ():
        write(tmp_path / "bin" / name, f"#!/bin/sh\n{text}")
        (tmp_path / "bin" / name).chmod(0o755)
    blocker = run(cli, "touch ran", code=3).json["blocker"]
    assert cause in blocker["message"] and not (cli.cwd / "ran").exists()
    assert "npm install -g @anthropic-ai/sandbox-runtime@" in blocker["next"]
    doctor = cli("doctor", "--json").json["sandbox"]
    assert doctor["mechanism"] is None and doctor["next"] in blocker["next"]


@pytest.mark.full
def test_what_it_cannot_guard_is_refused(cli):
    blocker = run(cli, "touch ran", "--sandbox", "--allow-write", cli.home.parent, mechanism="srt", code=3).json[
        "blocker"
    ]
    assert f"srt cannot guard {cli.home} " in blocker["message"]


@pytest.mark.full
def test_the_profile_for_macos_says_what_the_plan_does(cli, monkeypatch):
    home, work, launch = Path(cli.env["HOME"]), cli.cwd / "a [b]*", LaunchFolder(cli.home / "runs/r/launches/1")
    for file in (home / ".ssh/key", home / "Library/Keychains/login.keychain-db", launch.outputs / "old"):
        write(file, "")
    subprocess.run(["git", "init", "-q", work], check=True)
    monkeypatch.setattr(srt, "ON_SEATBELT", True)
    monkeypatch.setattr(planning, "mechanism", lambda: Mechanism("srt", holds_missing=True))
    process = Process(["true"], {}, work, None, None)
    plan = planning.confine(process, Policy(write=(work,), project=cli.cwd), launch, cli.env)["sandbox"]
    assert not plan["watched"] and not plan["placeholders"]  # So nothing of the user's is ever set aside.
    settings = json.dumps(srt.settings(plan["rules"], [1], loopback=True))
    library = (TOOLS / "srt").resolve().with_name("index.js")
    node = [TOOLS / "node", "--input-type=module", "-e", PRINT_THE_PROFILE, library, settings]
    profile = subprocess.run(node, cwd=cli.home, env=cli.env, capture_output=True, text=True, check=True).stdout
    expected = {
        "rw": [work / "new", work / ".vscode/settings.json", launch.outputs / "new"],
        "r": [work / ".git/hooks/a", work / ".mcp.json", work / ".claude/a", home / "notes", launch.path / "new"],
        "": [home / ".ssh/key", home / "Library/Keychains/a", cli.home / "runs/r/ledger.sqlite", "/tmp/claude/a"],
    }
    assert {str(it): rights(profile, str(it)) for paths in expected.values() for it in paths} == {
        str(it): wanted for wanted, paths in expected.items() for it in paths
    }
    assert "(allow network*)" not in profile and "unix-socket" not in profile


@pytest.mark.parametrize(
    ("agent", "settings", "text", "access"),
    [
        ("claude", ".claude/settings.json", "{}", "write"),
        ("codex", ".codex/config.toml", "", "hidden"),
        ("codex", ".codex/config.toml", 'cli_auth_credentials_store = "auto"', "write"),
        ("gemini", ".gemini/settings.json", '{"security": {"auth": {"selectedType": "oauth-personal"}}}', "hidden"),
        ("gemini", ".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}}}', "write"),
    ],
)
def test_only_a_cli_whose_login_is_in_the_keychain_gets_that(cli, monkeypatch, agent, settings, text, access):
    home, launch = Path(cli.env["HOME"]), LaunchFolder(cli.home / "runs/r/launches/1")
    for file in (home / settings, home / "Library/Keychains/login.keychain-db", launch.outputs / "old"):
        write(file, text)
    monkeypatch.setattr(planning, "mechanism", lambda: Mechanism("srt", holds_missing=True))
    plan = planning.confine(Process(["true"], {}, cli.cwd, None, None), Policy(agent=agent), launch, cli.env)["sandbox"]
    assert plan["rules"][f"{home}/Library/Keychains"] == access


def rights(profile, path):
    """In Seatbelt, the last rule that matches holds."""

    def matches(kind, *parts):
        match kind:
            case "subpath":
                return Path(path).is_relative_to(json.loads(parts[0]))
            case "regex":
                return re.search(json.loads(parts[0]), path)
            case "require-all":
                return all(matches(*it) for it in parts)
            case "require-not":
                return not matches(*parts[0])

    nested = [[]]
    for token in re.findall(r'"(?:\\.|[^"\\])*"|[()]|[^\s()]+', re.search("(?s); File read(.*); Pseudo", profile)[1]):
        if token == "(":
            nested.append([])
        else:
            item = nested.pop() if token == ")" else token
            nested[-1].append(item)
    verdicts = {}
    for verdict, operation, *filters in (it for it in nested[0] if isinstance(it, list)):
        if not filters or any(matches(*it) for it in filters if isinstance(it, list)):
            verdicts[operation] = verdict == "allow"
    return "r" * verdicts["file-read*"] + "w" * verdicts.get("file-write*", False)
