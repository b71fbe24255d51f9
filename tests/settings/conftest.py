from pathlib import Path

import pytest
from lane.project import SCRIPT, Project


@pytest.fixture
def project(cli, scripted_worker):
    return Project(cli, scripted_worker(SCRIPT))


@pytest.fixture
def own(cli):
    """The user's own file."""
    path = Path(cli.env["HOME"], ".config/inspan/inspan.toml")
    path.parent.mkdir(parents=True)
    return path
