import subprocess
import sys

import pytest
from support import ROOT, wait_until

EXAMPLE = ROOT / "examples/migrate"


@pytest.mark.full
def test_the_migration_survives_a_kill_and_merges_all_but_its_failures(cli, tmp_path):
    shop = tmp_path / "shop"
    subprocess.run([sys.executable, EXAMPLE / "make_project.py", shop], env=cli.env, check=True)

    def git(*args):
        return subprocess.check_output(["git", "-C", shop, *args], env=cli.env, text=True).splitlines()

    options = ("--workdir", shop, "-j", "8", "--worker", "cmd:./stand_in.py", "--id", "r")
    controller = cli.start("run", "flow.py", *options, cwd=EXAMPLE)
    wait_until(lambda: len(git("log", "--no-merges", "--oneline")) > 4, "a few merges")
    cli.kill(controller)
    status = cli("resume", "r", "--json").json

    hard = ["test_08.py", "test_16.py", "test_24.py"]
    assert (list(status["value"]["failed"]), len(status["value"]["merged"])) == (hard, 21)
    assert git("grep", "-l", "assertEquals") == hard
    assert status["usage"]["launches"] == 21 + 3 * 2
    assert len(git("log", "--no-merges", "--oneline")) == 1 + 21
    assert (git("status", "--short"), git("branch"), len(git("worktree", "list"))) == ([], ["* main"], 1)
