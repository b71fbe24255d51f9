import pytest
from support import TOOLS

from inspan.testing import ModelServer, agent_env


@pytest.fixture
def model(cli, tmp_path):
    """A scripted model, with `cli` set to run the project's own copies of the agent CLIs against it."""
    with ModelServer() as server:
        cli.env |= agent_env(tmp_path / "user", server, TOOLS)
        yield server
