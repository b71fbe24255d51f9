"""A lane as the first release stored it, waiting for approval. Every later release must finish it."""

import subprocess
from pathlib import Path

from released import thaw

STORED = Path(__file__).with_name("released") / "v1"


def test_a_released_lane_is_shown_keeps_its_claim_and_is_merged_with_no_new_launch(project):
    cli, places = project.cli, {"repo": project.path, "state": project.cli.home, "host": "elsewhere"}
    with (STORED / "history.txt").open() as history:
        subprocess.run(["git", "fast-import", "--quiet", "--force"], stdin=history, cwd=project.path, check=True)
    thaw(STORED / "run", cli.home / "runs/one", places)
    thaw(STORED / "git", project.path / ".git/inspan", places)

    assert "Added." in cli("lane", "show", "one").out
    assert "held by lane one" in project.adopt("inspan/one", id="two", code=64)
    status = cli("answer", "one", "approve", "yes", "--json").json
    assert (status["value"]["merged"], status["usage"]["launches"]) == (project.tip(), 2)
    assert (project.path / "feature.txt").read_text() == "good\n"
