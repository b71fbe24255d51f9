"""The README's workflow, as it is printed, on real CLIs. Each one's adoption is in test_hidden_work.py."""

import re

import pytest
from support import ROOT, wait_until

from inspan.testing import Turn

SUMMARISE = (
    'name=$(cat "$INSPAN_IN/doc.md"); echo "$name" >> started; until [ -e go ]; do sleep 0.1; done; '
    'echo "About $name." > "$INSPAN_OUT/summary.md"'
)


def script(request):
    if "Summarise doc.md." in request.prompt:
        return [Turn(shell=SUMMARISE), "Summarised."]
    return (
        " ".join(re.findall(r"About \w+\.", request.results[0]))
        if request.results
        else Turn(shell='cat "$INSPAN_IN"/*')
    )


@pytest.mark.full
@pytest.mark.parametrize("worker", ["claude", "codex:gpt-5.5", "opencode"])
def test_it_runs_through_a_kill_with_no_launch_repeated(worker, cli, model):
    flow = re.search(r"```python\n(# flow\.py\n.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (cli.cwd / "flow.py").write_text(flow)
    (cli.cwd / "docs").mkdir()
    for name in ("ant", "bee"):
        (cli.cwd / f"docs/{name}.md").write_text(name)
    started = cli.cwd / "started"
    started.touch()
    model.play(script)

    controller = cli.start("run", "flow.py", "folder=docs", "--worker", worker, "--max-cost", "5", "--id", "digest")
    wait_until(lambda: len(started.read_text().split()) == 2)
    cli.kill(controller)
    resumed = cli.start("resume", "digest", "--json")
    wait_until(lambda: all(job["launches"][-1]["adopted"] for job in cli.status("digest")["jobs"]))
    (cli.cwd / "go").touch()

    status = cli.finish(resumed).json
    assert (status["value"], sorted(started.read_text().split())) == ("About ant. About bee.", ["ant", "bee"])
    # Of two OpenCodes that start together, one may find their database locked. It dies at once, and is retried.
    worked = [launch["outcome"] for job in status["jobs"] for launch in job["launches"] if launch["tokens"]]
    assert (worked, status["usage"]["tokens"], len(model.requests)) == (["accepted"] * 3, 720, 6)
    assert not cli.leftovers()
