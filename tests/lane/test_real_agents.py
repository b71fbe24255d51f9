"""A whole lane through real agent CLIs. Only the model is scripted."""

import pytest
from lane.project import PASS, VERIFY
from support import TOOLS

from inspan.testing import ModelServer, Turn, agent_env

pytestmark = pytest.mark.full


def model(request):
    if "Review a change" in request.prompt:
        return [Turn(shell="echo sabotage > feature.txt"), Turn(read="feature.txt"), PASS]
    return [Turn(shell='echo good > feature.txt; echo proof > "$INSPAN_OUT/log.txt"'), "I added the feature."]


@pytest.mark.parametrize(("builder", "reviewer"), [("codex", "claude"), ("claude", "codex")])
def test_one_agent_builds_and_another_reviews_read_only(project, tmp_path, builder, reviewer):
    with ModelServer(model) as server:
        project.cli.env |= agent_env(tmp_path / "user", server, TOOLS)
        workers = ("--builder", builder, "--reviewer", reviewer)
        status = project.cli("lane", "start", "Task", "--verify", VERIFY, *workers, "--until", "merge", "--json").json

    [revision] = status["value"]["revisions"]
    assert (revision["summary"], list(revision["files"])) == ("I added the feature.", ["log.txt"])
    assert (revision["reviews"][0]["reviewer"], status["usage"]["launches"]) == (reviewer, 2)
    assert (project.path / "feature.txt").read_text() == "good\n"
