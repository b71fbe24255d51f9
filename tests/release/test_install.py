"""inspan as a user gets it: installed outside the checkout.

CI installs the bare wheel. `scripts/test --installs PYTHON...` adds a git URL, each extra, and other Pythons.
"""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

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
    cli.env["PATH"] = f"{venv}/bin:/usr/bin:/bin"
    cli.env.pop("PYTHONPATH", None)
    shutil.copytree(ROOT / "examples/digest", cli.cwd, dirs_exist_ok=True)
    assert "- outage.md: " in cli("run", "flow.py", "folder=notes", "--worker", "cmd:python stand_in.py").out
    return venv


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
        install(cli, python, f"git+{ROOT.as_uri()}")

    @pytest.mark.parametrize("python", PYTHONS)
    def test_the_tests_of_the_base_pass_on_the_wheel(cli, wheel, python):
        venv = install(cli, python, wheel, "pytest", "pytest-timeout", "hypothesis")
        folders = [ROOT / "tests/base", ROOT / "tests/acceptance"]
        basetemp = cli.cwd.with_name("tests")
        subprocess.run(
            [venv / "bin/pytest", "-q", "--basetemp", basetemp, *folders], env=cli.env, cwd=cli.cwd, check=True
        )
