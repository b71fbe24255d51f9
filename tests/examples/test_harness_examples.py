"""The examples, run as their docstrings say."""

import pytest
from support import ROOT, TOOLS

from inspan.testing import Act, ModelServer, Turn, agent_env

EXAMPLES = ROOT / "examples"


@pytest.mark.full
def test_claude_writes_and_codex_criticises(cli, tmp_path):
    def script(request):
        if request.harness == "codex":
            verdict = '{"faults": []}' if "Restores" in "".join(request.results) else '{"faults": ["No example."]}'
            return [Turn(shell='cat "$INSPAN_IN/essay.md"'), verdict]
        essay = "Restores fail." if "- No example." in request.prompt else "Backups matter."
        return [Turn(shell=f'echo {essay} > "$INSPAN_OUT/essay.md"'), "Written."]

    with ModelServer(script) as model:
        cli.env |= agent_env(tmp_path / "user", model, TOOLS)
        status = cli("run", EXAMPLES / "writer_critic/flow.py", "topic=backups", "--json").json
    assert status["value"] == "Restores fail.\n"
    assert [job["launches"][0]["worker"] for job in status["jobs"]] == ["claude", "codex"] * 2


def test_a_critic_who_is_never_content_fails_the_run(cli, scripted_worker):
    writer, critic = (
        scripted_worker({"*": Act(files={"essay.md": "x"})}),
        scripted_worker({"*": '{"faults": ["Dull."]}'}),
    )
    arguments = ["topic=t", f"writer={writer.name}", f"critic={critic.name}", "rounds=2"]
    assert "after 2 rounds" in cli("run", EXAMPLES / "writer_critic/flow.py", *arguments, code=1).err
    assert (writer.launched, critic.launched) == (["write/1", "write/2"], ["review/1", "review/2"])


def test_best_of_n_sends_back_the_copy_alone(cli, scripted_worker):
    first, other, third = (Act(files={"answer.md": text}) for text in ("a red fox", "two blue owls", "some green eels"))
    worker = scripted_worker(
        {"answer/0": first, "answer/1": other, "answer/2": [first, third], "judge": ['"best.md"', '"2.md"']}
    )
    status = cli("run", EXAMPLES / "best_of_n/flow.py", "task=Name it", "--worker", worker.name, "--json").json
    assert status["value"] == "some green eels"
    assert sorted(worker.launched) == ["answer/0", "answer/1", "answer/2", "answer/2", "judge", "judge"]
    assert "a red fox" in worker.wait_for("answer/2")[1].prompt


def test_until_green_believes_the_tests_and_not_the_agent(cli, scripted_worker):
    (cli.cwd / "check.py").write_text("from answer import VALUE\nassert VALUE == 42, f'got {VALUE}'\n")
    acts = [Act("All tests pass!", edits={"answer.py": "VALUE = 7"}), Act("Mended.", edits={"answer.py": "VALUE = 42"})]
    worker = scripted_worker({"fix": acts})
    flow = EXAMPLES / "until_green/flow.py"
    assert cli("run", flow, "tests=python check.py", "--worker", worker.name, "--json").json["value"] == "Mended."
    assert "got 7" in worker.launches[1].prompt
