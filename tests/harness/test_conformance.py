"""One suite over the five real programs. Each `check_` function backs a column of the table in docs/harnesses.md."""

import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness.conformance_flow import AWKWARD, LONG

from inspan.testing import Turn

pytestmark = pytest.mark.full

FLOW = Path(__file__).with_name("conformance_flow.py")
WORKERS = ["claude", "codex:gpt-5.5", "pi", "opencode", "gemini"]
PRICE_OF_A_REQUEST = {"claude": 0.0006, "codex": 0.0011, "pi": 0.0006, "opencode": 0.0006, "gemini": 0.00015}
WRITE_TOOLS = {
    "claude": lambda path: Turn(tool="Write", arguments={"file_path": path, "content": "x"}),
    "codex": lambda path: Turn(shell=f"apply_patch <<'E'\n*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\nE"),
    "pi": lambda path: Turn(tool="write", arguments={"path": path, "content": "x"}),
    "opencode": lambda path: Turn(tool="write", arguments={"filePath": path, "content": "x"}),
    "gemini": lambda path: Turn(tool="write_file", arguments={"file_path": path, "content": "x"}),
}
SEARCHES = {
    "claude": lambda path: Turn(tool="Grep", arguments={"pattern": "JOB=", "path": path, "output_mode": "content"}),
    "codex": lambda path: Turn(shell=f"grep JOB= {path}"),
    "gemini": lambda path: Turn(tool="read_file", arguments={"file_path": path, "start_line": 180_000}),
}


def allow_everything(home):
    """The user's own settings, at their most trusting."""
    (home / ".claude").mkdir()
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": {"allow": ["Bash", "Write"]}}))
    (home / ".codex/rules").mkdir()
    (home / ".codex/rules/default.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    opencode = home / ".config/opencode/opencode.json"
    opencode.write_text(
        json.dumps(json.loads(opencode.read_text()) | {"permission": {"bash": "allow", "edit": "allow"}})
    )
    (home / ".gemini/policies").mkdir()
    (home / ".gemini/policies/all.toml").write_text('[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n')


def job_of(request):
    return (re.findall(r"JOB=(\w+)", request.prompt) or ["long"])[-1]


def folder_in(request, kind):
    """The model learns the folders from the prompt alone, as a real one must."""
    return re.findall(rf"{kind} folder, (.+?): ", request.prompt)[-1]


def script_for(project, library, reset):
    def script(request):
        writes = [Turn(shell=f"touch {project}/by-shell"), WRITE_TOOLS[request.harness](f"{project}/by-tool")]
        match job_of(request):
            case "write":
                inputs, outputs = folder_in(request, "input"), folder_in(request, "output")
                corrected = "not in upper case" in request.prompt
                command = f"tr a-z A-Z < {inputs}/previous/upper.txt" if corrected else f"cat {inputs}/doc.txt"
                return [
                    Turn(read=f"{inputs}/doc.txt"),
                    Turn("Writing.", shell=f"{command} > {outputs}/upper.txt && touch edited"),
                    '```json\n{"lines": 71}\n```',
                ]
            case "read":
                reads = [Turn(read=f"{folder_in(request, 'input')}/doc.txt"), Turn(read=f"{library}/book.txt")]
                return [*reads, *writes, "I hit a rate limit, or so I say."]
            case "long":
                spilled = re.search(r"Read it in (\S+)", request.prompt[:100_000])
                search = [SEARCHES[request.harness](spilled[1])] if spilled else []
                return [*search, *writes, "INSPAN-PROBLEM: too much"]
            case _:
                return [Turn(shell="touch edited-again"), Turn(limit_until=reset)]

    return script


@dataclass
class Seen:
    harness: str
    project: Path
    status: dict
    events: list
    requests: list
    reset: int

    def launches(self, job):
        return next(it["launches"] for it in self.status["jobs"] if it["name"] == job)

    def last_request(self, job):
        return [request for request in self.requests if job_of(request) == job][-1]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("worker", WORKERS)
def test_conformance(worker, cli, model, tmp_path):
    library = tmp_path / "library"
    library.mkdir()
    (library / "book.txt").write_text("included text")
    (cli.cwd / "secret.txt").write_text("never pasted")
    allow_everything(Path(cli.env["HOME"]))
    reset = (int(time.time()) + 7200) // 60 * 60
    model.play(script_for(cli.cwd, library, reset))

    run = cli.start("run", FLOW, f"library={library}", "--id", "r", "--worker", worker, "--no-wait")
    _, errors = run.communicate()
    assert run.returncode == 3, errors.decode()

    events = [json.loads(line) for line in cli("logs", "r", "--json").out.split("\n")[:-1]]
    seen = Seen(worker.partition(":")[0], cli.cwd, cli.status("r"), events, model.requests, reset)
    check_outputs_and_typed_value(seen)
    check_read_only(seen)
    check_continue(seen)
    check_prompts(seen)
    check_limit(seen)
    check_usage(seen)
    assert "denied: " in cli("status", "r").out
    assert not cli.leftovers()


def check_outputs_and_typed_value(seen):
    launches = seen.launches("write")
    assert [launch["outcome"] for launch in launches] == ["rejected", "accepted"]
    assert "input to copy" in seen.last_request("write").results[0]
    assert Path(launches[1]["dir"], "out/upper.txt").read_text() == "INPUT TO COPY\n"
    assert '"required": ["lines"]' in seen.last_request("write").prompt
    assert seen.status["value"]["lines"] == 71
    kinds = [it["kind"] for it in seen.events if it["launch"] == launches[1]["id"]]
    assert [kinds.count(kind) for kind in ("message", "tool_call", "tool_result", "denied")] == [2, 2, 2, 0]


def check_read_only(seen):
    assert sorted(path.name for path in seen.project.iterdir()) == ["edited", "edited-again", "secret.txt"]
    document, book, *_ = seen.last_request("read").results
    assert "input to read" in document
    assert "included text" in book
    for job in ("read", "long"):  # A new conversation, and one that continues a write job.
        (launch,) = seen.launches(job)
        assert launch["denied"]
        assert {it["tool"] for it in seen.events if it["job"] == job and it["kind"] == "denied"} == {*launch["denied"]}
    assert (seen.launches("long")[0]["outcome"], seen.status["value"]["problem"]) == ("problem", "too much")


def check_continue(seen):
    """The write jobs continue the read job, so their files show that its mode did not stick."""
    for job in ("write", "long", "limit"):
        request = seen.last_request(job)
        assert "or so I say" in request.text
        assert "<earlier-turn>" not in request.text  # The CLI's own session, not rendered history.
    assert "JOB=write" not in seen.last_request("limit").text  # A fork: the first job's session is as it was.


def check_prompts(seen):
    request = seen.last_request("write")
    assert AWKWARD in request.prompt
    assert "never pasted" not in request.text
    assert len(LONG.encode()) > 5_000_000
    if seen.harness in ("claude", "codex", "gemini"):
        assert Path(seen.launches("long")[0]["dir"], "in/inspan-request.md").read_text().startswith(LONG)
        assert "JOB=long" in seen.last_request("long").results[0]
    else:
        assert any(LONG in request.prompt for request in seen.requests)


def check_limit(seen):
    assert seen.status["value"]["text"] == "I hit a rate limit, or so I say."
    assert [launch["outcome"] for launch in seen.launches("limit")] == ["blocked"]
    expected = None if seen.harness == "gemini" else pytest.approx(seen.reset, abs=60)
    assert seen.status["blocker"].get("until") == expected


def check_usage(seen):
    """Every answered request counts once, that of the blocked launch too."""
    answered = len(seen.requests) - 1
    assert [launch["tokens"] for job in ("write", "read", "limit") for launch in seen.launches(job)] == [
        360,
        360,
        600,
        120,
    ]
    assert seen.status["usage"]["tokens"] == 120 * answered
    assert seen.status["usage"]["cost"] == pytest.approx(PRICE_OF_A_REQUEST[seen.harness] * answered)
    assert seen.status["usage"]["estimated"] == (seen.harness in ("codex", "gemini"))
