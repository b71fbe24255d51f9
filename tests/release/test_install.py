"""inspan as a user gets it: installed outside the checkout.

CI installs the bare wheel. `scripts/test --installs PYTHON...` adds a git URL, each extra, uv, pipx and other Pythons.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, wait_until

pytestmark = [pytest.mark.full, pytest.mark.timeout(1800)]

EVERYTHING = "PYTHONS" in os.environ
PYTHONS = os.environ.get("PYTHONS", "").split() or [sys.executable]
EXTRAS = {
    "web": (["ui", "--no-open"], "inspan.web.server"),
    "mcp": (["mcp"], "inspan.mcp.server"),
    "temporal": (["host", "--temporal", "127.0.0.1:1"], "inspan.launch.temporal.host.service"),
    "acp": (["ask", "-p", "Hello.", "--worker", "acp:agent"], "inspan.harness.acp_program"),
    "rlm": (["ask", "-p", "Hello.", "--worker", "rlm:openai/model"], "dspy"),
    "semantic": (["memory", "search", "a", "--store", "notes", "--semantic"], "onnxruntime, tokenizers"),
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--outdir", folder, ROOT], check=True)
    return next(folder.iterdir())


def install(cli, python, *requirements):
    venv = cli.cwd.with_name("venv")
    subprocess.run([python, "-m", "venv", venv], check=True)
    subprocess.run([venv / "bin/pip", "install", "--quiet", *requirements], check=True)
    cli.program = venv / "bin/inspan"
    run_the_example(cli, venv / "bin/python")
    return venv


def run_the_example(cli, python, *flags):
    cli.env["PATH"] = f"{cli.program.parent}:/usr/bin:/bin"
    cli.env.pop("PYTHONPATH", None)
    shutil.copytree(ROOT / "examples/digest", cli.cwd, dirs_exist_ok=True)
    assert "- outage.md: " in cli("run", "flow.py", "folder=notes", "--worker", f"cmd:{python} stand_in.py", *flags).out


def follow_the_advice(cli, extra, env):
    advice = re.search("install it with: (.*)", cli(*EXTRAS[extra][0], code=64).err)[1]
    subprocess.run(advice, shell=True, env=env, cwd=cli.cwd, check=True)


@pytest.mark.parametrize("python", PYTHONS)
def test_the_bare_wheel_runs_the_example_and_names_each_missing_extra(cli, wheel, python):
    venv = install(cli, python, wheel)
    for extra, (command, _) in EXTRAS.items():
        assert f"inspan[{extra}]" in cli(*command, code=64).err
    assert "inspan run" in cli("skill").out
    assert list(venv.glob("lib/*/site-packages/inspan/py.typed"))


if EVERYTHING:

    @pytest.mark.parametrize("python", PYTHONS)
    @pytest.mark.parametrize("extra", EXTRAS)
    def test_each_extra_installs_alone(cli, wheel, python, extra):
        venv = install(cli, python, f"{wheel}[{extra}]")
        subprocess.run([venv / "bin/python", "-c", f"import {EXTRAS[extra][1]}"], env=cli.env, cwd=cli.cwd, check=True)

    @pytest.mark.parametrize("python", PYTHONS)
    def test_a_git_url_installs(cli, python):
        venv = install(cli, python, f"git+{ROOT.as_uri()}")
        follow_the_advice(cli, "acp", os.environ)
        subprocess.run([venv / "bin/python", "-c", "import acp"], check=True)

    @pytest.mark.parametrize("python", PYTHONS)
    @pytest.mark.parametrize("source", ["wheel", "git"])
    @pytest.mark.parametrize("installer", ["uv tool", "pipx"])
    def test_it_works_as_a_tool_and_its_advice_adds_an_extra(cli, wheel, python, source, installer):
        local = Path(cli.env["HOME"], ".local")
        tools = local / "share/tools"
        places = {"UV_TOOL_DIR": tools / "venvs", "PIPX_HOME": tools}
        places |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR", "PIPX_MAN_DIR"), local / "bin")
        env = {name: os.environ[name] for name in os.environ if name != "PYTHONPATH"} | places
        env["PIPX_DEFAULT_BACKEND"] = "pip"  # It would use uv, which a user of pipx may not have.
        package = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
        subprocess.run([*installer.split(), "install", "--python", python, package], env=env, check=True)
        cli.program = local / "bin/inspan"

        run_the_example(cli, tools / "venvs/inspan/bin/python", "--sandbox")
        cli.cwd.joinpath("nested.py").write_text("async def main(run): return (await run.exec('inspan --version')).ok")
        cli("run", "nested.py", "--id", "nested", "--sandbox", "--detach", "--worker", "cmd:true")
        wait_until(lambda: cli.status("nested")["state"] != "running", "the detached run")
        assert cli.status("nested")["value"] is True

        for extra in ("web", "acp"):
            follow_the_advice(cli, extra, env)
        subprocess.run([tools / "venvs/inspan/bin/python", "-c", "import acp, starlette"], check=True)
        run_the_example(cli, tools / "venvs/inspan/bin/python")

    @pytest.mark.parametrize("python", PYTHONS)
    def test_the_tests_of_the_base_pass_on_the_wheel(cli, wheel, python):
        venv = install(cli, python, wheel, "pytest", "pytest-timeout", "hypothesis")
        folders = [ROOT / "tests/base", ROOT / "tests/acceptance"]
        basetemp = cli.cwd.with_name("tests")
        subprocess.run(
            [venv / "bin/pytest", "-q", "--basetemp", basetemp, *folders], env=cli.env, cwd=cli.cwd, check=True
        )
