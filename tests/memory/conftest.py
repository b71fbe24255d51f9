import pytest

from inspan.memory.project import ProjectStore, init_store


@pytest.fixture
def store(cli):
    """An empty store with the starter policy, which `cli` finds from its project folder."""
    init_store(cli.cwd / "memory")
    return ProjectStore(cli.cwd / "memory", project=cli.cwd)


@pytest.fixture
def home(cli, tmp_path, monkeypatch):
    """The folder under which agent CLIs keep transcripts, for `cli` and for this process."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", cli.env["HOME"])
    return tmp_path / "user"
