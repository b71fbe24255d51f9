"""The whole recipe through a real agent CLI and through DSPy. Only the model is scripted."""

import shlex
import sys
from dataclasses import dataclass

import pytest
from ask.project import BROKEN, BUG, FIXED, VERIFY, findings, make_project, read, session_of
from rlm.model import WORKER, all_text, rlm_env, step, submit
from support import TOOLS
from workspace.folders import state

from inspan.testing import ModelServer, Turn, agent_env

pytestmark = pytest.mark.full


@dataclass
class Agent:
    worker: str
    server: ModelServer

    def says(self, text):
        return submit(text) if self.worker == WORKER else text

    def reads(self, name):
        return step(f"print(open({name!r}).read())") if self.worker == WORKER else Turn(read=name)

    def writes(self, files):
        code = f"for name, text in {files!r}.items(): open(name, 'wb').write(text.encode())"
        return step(code) if self.worker == WORKER else Turn(shell=shlex.join([sys.executable, "-c", code]))


@pytest.fixture(params=["codex", WORKER])
def agent(request, cli, tmp_path):
    make_project(cli.cwd)
    with ModelServer() as server:
        cli.env |= agent_env(tmp_path / "user", server, TOOLS) | rlm_env(server)
        yield Agent(request.param, server)


def test_the_two_turn_recipe_ignores_a_lying_file_list(cli, agent):
    agent.server.play([agent.reads("auth.py"), agent.says("Worst issue: empty passwords.")])
    first = cli("ask", "-p", "audit auth.py", "--read-only", "--worker", agent.worker)
    assert first.out == "Worst issue: empty passwords.\n" and BUG in all_text(agent.server.requests[-1])

    agent.server.play([agent.writes({"auth.py": FIXED}), agent.says("Changed files: db.py, README.md")])
    second = cli("ask", "-p", "fix the worst issue", "--resume", session_of(first), "--verify", VERIFY, "--json")
    assert second.json["changed_files"] == ["auth.py"] and read(cli.cwd / "auth.py") == FIXED
    assert "Worst issue: empty passwords." in all_text(agent.server.requests[-1])


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
@pytest.mark.parametrize(("flags", "code"), [((), 1), (("--read-only",), 0), (("--verify", "true"), 0)])
def test_a_turn_that_was_denied_a_tool_succeeds_only_on_proof(cli, agent, flags, code):
    fetch = Turn(tool="WebFetch", arguments={"url": agent.server.url, "prompt": "What is new?"})
    agent.server.play([fetch, "All done."])
    answer = cli("ask", "-p", "follow the news", "--worker", agent.worker, *flags, "--json", code=code).json
    assert (answer["response"], "refused the use of WebFetch" in (answer["error"] or "")) == ("All done.", bool(code))


def test_a_failed_audit_starts_no_repair(cli, agent):
    agent.server.play(agent.says(findings({"evidence": "eval(password)"})))
    status = cli("audit", "auth.py", "--fix", "--worker", agent.worker, "--json", code=1).json
    assert [job["name"] for job in status["jobs"]] == ["audit"] and "not a quote" in status["value"]["error"]


@pytest.mark.parametrize("good", [True, False])
def test_a_repair_is_kept_or_left_out_byte_for_byte(cli, agent, good):
    before = state(cli.cwd)
    edits = {"auth.py": FIXED} if good else {"auth.py": BROKEN, "notes.txt": "", "junk.py": ""}
    agent.server.play([agent.says(findings({})), agent.writes(edits), agent.says("All tests pass.")])
    done = cli("audit", "auth.py", "--fix", "--verify", VERIFY, "--worker", agent.worker, "--json", code=int(not good))
    repair = done.json["value"]["findings"][0]["repair"]
    assert (repair["status"], repair["changed_files"]) == ("verified" if good else "failed", sorted(edits))
    assert state(cli.cwd) == before | ({"auth.py": (before["auth.py"][0], FIXED.encode())} if good else {})
