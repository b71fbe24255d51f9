import pytest
from workspace.folders import git

from inspan import open_run


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """Git has no settings here, and so no name to commit under."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    path = tmp_path / "repo"
    git(tmp_path, "init", "--quiet", "--initial-branch=main", path)
    git(path, "config", "user.useConfigOnly", "true")
    (path / "a.txt").write_text("one\n")
    git(path, "add", ".")
    git(path, "commit", "-m", "Begin")
    return path


@pytest.fixture
def opened(tmp_path, repo):
    return lambda **options: open_run(tmp_path / "run", workdir=repo, **options)
