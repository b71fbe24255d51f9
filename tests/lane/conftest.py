import tempfile
from pathlib import Path

import pytest
from lane.github import URL, GitHub
from lane.project import SCRIPT, Project
from support import TOOLS


@pytest.fixture
def project(cli, scripted_worker):
    return Project(cli, scripted_worker(SCRIPT))


@pytest.fixture
def github(project, tmp_path):
    """Gives the project an `origin` that git reaches as a bare repository, and the real gh as the stand-in."""
    bare, programs, settings = tmp_path / "origin.git", tmp_path / "bin", tmp_path / "user/.config/gh"
    project.git("clone", "--bare", ".", bare)
    project.git("remote", "add", "origin", f"{URL}.git")
    project.git("config", f"url.{bare}.insteadOf", f"{URL}.git")
    project.flags += ["--checks-settle", "0.01"]
    programs.mkdir()
    (programs / "gh").symlink_to(TOOLS / "gh")
    project.cli.env |= {"PATH": f"{programs}:{project.cli.env['PATH']}", "GH_TOKEN": "dummy", "GH_TELEMETRY": "0"}
    project.cli.env["GOGC"] = "off"  # A gh lives for one request, and its collector would take a fifth of that time.
    with tempfile.TemporaryDirectory() as short:  # A socket's path can have about 100 bytes.
        socket = Path(short, "github")
        settings.mkdir(parents=True)
        (settings / "config.yml").write_text(f'version: "1"\nhttp_unix_socket: {socket}\n')
        server = GitHub(bare, socket)
        yield server
        server.close()
