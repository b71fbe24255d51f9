from pathlib import Path

import pytest
from lane.conftest import github  # noqa: F401 (a fixture)
from lane.project import SCRIPT, Project


@pytest.fixture
def project(cli, scripted_worker):
    return Project(cli, scripted_worker(SCRIPT))


@pytest.fixture
def outside(cli):
    """A folder of the user's that no job is given."""
    folder = Path(cli.env["HOME"], "outside")
    folder.mkdir()
    return folder


@pytest.fixture
def own(cli):
    """The user's own settings."""
    path = Path(cli.env["HOME"], ".config/inspan/inspan.toml")
    path.parent.mkdir(parents=True)
    return path
