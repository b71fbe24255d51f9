"""Every shell example of the manual, as it is printed. A page's commands run from top to bottom, in one shell.

gh, Temporal and the agent CLIs that a command names are real. The default worker, the model and GitHub are scripted.
"""

import re
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from cluster import Temporal
from lane.conftest import github, project  # noqa: F401 (fixtures)
from lane.github import URL
from manual import shop
from manual.pages import PAGES, blocks
from support import TOOLS, wait_until

from inspan.testing import ModelServer, agent_env

# These set inspan up. CI itself runs the first, test_example.py the second, and test_install.py the installers.
SET_UP = re.compile(r"scripts/test|scripts/example|(pipx|uv tool|pip|npm) install ")


class Shell:
    def __init__(self, cli, folder):
        self.folder, self.servers, self.count = folder, {}, 0
        self.bash = cli.start(under=("bash", "-o", "pipefail", "-s"), stdin=subprocess.PIPE)

    def run(self, command):
        self.count += 1
        output = self.folder / f"output-{self.count}"
        output.touch()
        line = f"{{ {command.text}\n}} </dev/null >{output} 2>&1"
        if command.keeps_running:
            self.servers[self.ask(f"{line} & echo $!")] = output
            wait_until(output.read_text, command.text)
            return
        code, printed = int(self.ask(f"{line}; echo $?")), output.read_text()
        missing = [shown for shown in command.shown.splitlines() if steady(shown) not in steady(printed)]
        assert (code, missing) == (command.code, []), f"$ {command.text}\n{printed}"

    def ask(self, line):
        self.bash.stdin.write(f"{line}\n".encode())
        self.bash.stdin.flush()
        return self.bash.stdout.readline().decode().strip()


def steady(text):
    """Without what differs each time: commits, and the widths of columns."""
    return " ".join(re.sub(r"\b[0-9a-f]{12}\b", "COMMIT", text).split())


@pytest.fixture
def shell(project, github, cli, tmp_path):  # noqa: F811
    home = Path(cli.env["HOME"])
    project.worker.play(shop.SCRIPT)
    project.commit(shop.FILES)
    project.git("push", "origin", "main")
    project.git("branch", "--set-upstream-to", "origin/main")
    project.git("config", "--global", f"url.{github.bare}.insteadOf", f"{URL}.git")
    github.issues[github.add_issue("Export orders")]["labels"] = ["ready"]
    project.push("typos", {"typos.txt": "None.\n"})
    github.add_pull("typos")
    (home / "code").mkdir()
    (home / "code/shop").symlink_to(project.path)
    (home / ".config/inspan").mkdir()
    (home / ".config/inspan/inspan.toml").write_text("checks-settle = 0.01\n")
    with ModelServer(shop.reply) as model:
        cli.env |= agent_env(home, model, TOOLS)
        cli.env |= {"BROWSER": "true", "GITHUB_REPOSITORY": "acme/shop", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        cli.env["INSPAN_WORKER"] = project.worker.name
        yield Shell(cli, tmp_path)


def commands_of(block):
    return [command for command in block.commands if not SET_UP.match(command.text)]


WITH_COMMANDS = [page for page in PAGES if any(map(commands_of, blocks(page)))]


@pytest.mark.full
@pytest.mark.timeout(900)
@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_the_commands_of_a_page(page, shell, cli, tmp_path):
    with ExitStack() as stack:
        if "$TEMPORAL_ADDRESS" in page.read_text():
            server = stack.enter_context(closing(Temporal(tmp_path / "temporal", keeps_state=False)))
            shell.ask(f"export TEMPORAL_ADDRESS={server.ready().address}; echo")
        for block in blocks(page):
            if block.file:
                (cli.cwd / block.file).write_text(block.text)
            for command in commands_of(block):
                shell.run(command)
        for pid, output in shell.servers.items():
            assert shell.ask(f"kill {pid}; echo $?") == "0", output.read_text()
