import os
import re
import shutil
import subprocess

import pytest
from support import ROOT


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_example_sets_itself_up_survives_a_kill_and_mends_a_conflict(cli, tmp_path):
    """In a copy, since it installs into its checkout; for a user with no git identity."""
    checkout = tmp_path / "checkout"
    for name in ("scripts", "src", "examples"):
        shutil.copytree(ROOT / name, checkout / name)
    for name in ("pyproject.toml", "constraints.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)
    cli.env.pop("PYTHONPATH", None)
    for_pip = {name: value for name, value in os.environ.items() if re.match(r"PIP_|\w+_proxy$", name, re.IGNORECASE)}
    env = cli.env | for_pip | {"TMPDIR": str(tmp_path), "PIP_NO_COMPILE": "1"}

    done = subprocess.run([checkout / "scripts/example"], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(re.findall(r"/build-1: adopted", done.stdout)) == 2
    assert re.search(r"repair 1 of 3: \S+ conflicts with main in shop.py", done.stdout)
    assert "Needs you:" in done.stdout and "3 of 3 merged" in done.stdout
    [shop] = tmp_path.glob("inspan-example-*/shop/shop.py")
    assert sorted(re.findall(r"^def (\w+)", shop.read_text(), re.MULTILINE)) == ["checkout", "discount", "tax", "total"]
    assert not cli.home.exists()
