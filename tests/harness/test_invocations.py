"""What the adapters ask for and refuse, with no process started."""

from pathlib import Path

import pytest

from inspan import BadCall, Budget, Claude, Codex, Command, Fallback, Gemini, Job, OpenCode, Pi, parse_worker
from inspan.core.model.folder import LaunchFolder
from inspan.harness import Brief

ADAPTERS = [Claude, Codex, Pi, OpenCode, Gemini]
each_adapter = pytest.mark.parametrize("adapter", ADAPTERS)


def invoke(worker, prompt="Work.", max_cost=None, fork=None, env=(), **fields):
    folder = LaunchFolder(Path("/run/launches/1"))
    job, env = Job("job", prompt, **fields), {"HOME": "/nowhere", **dict(env)}
    return worker.invoke(Brief(job, prompt, folder, Path("/work"), None, fork, max_cost, env))


@each_adapter
def test_the_prompt_stays_off_the_command_line(adapter):
    invocation = invoke(adapter("some-model", ["--flag"]), "--private words")
    assert invocation.prompt.startswith("--private words\n")
    assert not any("private" in word for word in [*invocation.argv, *invocation.env.values()])
    assert {"some-model", "--flag"} <= set(invocation.argv)


@each_adapter
def test_the_notes_stay_short_with_many_inputs(adapter):
    prompt = invoke(adapter(), inputs={f"{n}.md": "" for n in range(5000)}, outputs=["a.md"]).prompt
    assert len(prompt) < 1500
    for part in ("/run/launches/1/in", "4950 more", '/run/launches/1/out: "a.md"', "/1/out/.inspan-problem"):
        assert part in prompt


@pytest.mark.parametrize(
    "args", [["-s", "danger-full-access"], ["-sdanger-full-access"], ["--sandbox=danger-full-access"]]
)
def test_a_permission_flag_replaces_the_default_but_never_reaches_a_read_only_job(args):
    worker = Codex(args=[*args, "--profile", "mine"])
    writing, reading = (" ".join(invoke(worker, access=access).argv) for access in ("write", "read"))
    assert ("danger" in writing, "workspace-write" in writing) == (True, False)
    assert ("danger" in reading, "--sandbox read-only" in reading, "--profile mine" in reading) == (False, True, True)


@pytest.mark.parametrize(
    ("tools", "args", "given_back"),
    [("find grep ls read", [], True), ("find grep ls read", ["-nbt"], False), ("edit read", [], False)],
)
def test_pi_gets_back_only_the_tools_that_a_read_only_job_took(tools, args, given_back):
    assert ("+bash,+edit,+write" in invoke(Pi(args=args), fork={"id": "a1", "tools": tools.split()}).argv) == given_back


def test_a_workers_identity_is_what_stored_fingerprints_hold():
    """If one changes, every stored job that names such a worker is paid for again."""
    workers = [*(adapter("m", ["-x"]) for adapter in ADAPTERS), Command(["w"], {"K": "v"}), parse_worker("rlm:a/m")]
    assert Fallback(*workers).identity == [
        *([name, "m", ["-x"]] for name in ("claude", "codex", "pi", "opencode", "gemini")),
        ["cmd", ["w"], {"K": "v"}],
        ["rlm", "a/m"],
    ]


def test_the_launchs_folder_has_the_paths_that_adapters_are_promised():
    folder = LaunchFolder(Path("/1"))
    paths = [folder.path, folder.inputs, folder.outputs, folder.problem, folder.schema]
    assert list(map(str, paths)) == ["/1", "/1/in", "/1/out", "/1/out/.inspan-problem", "/1/schema.json"]


def test_claude_is_given_what_is_left_of_the_budget():
    argv = invoke(Claude(), max_cost=0.25).argv
    assert float(argv[argv.index("--max-budget-usd") + 1]) == 0.25


def test_opencode_leaves_the_users_own_inline_settings_alone():
    invocation = invoke(OpenCode(), access="read", env={"OPENCODE_CONFIG_CONTENT": "{}"})
    assert invocation.env == {"OPENCODE_CONFIG": "/run/launches/1/opencode.json"}
    assert '"*": "deny"' in invocation.files["opencode.json"]


@each_adapter
def test_a_turn_cap_is_passed_on_or_refused(adapter):
    refusal = adapter().refusal(Job("job", "", max_turns=3), Budget())
    assert ("--max-turns" in invoke(adapter(), max_turns=3).argv) == (refusal is None) == (adapter is Claude)


@pytest.mark.parametrize(
    ("worker", "refused"),
    [(Codex(), True), (Codex("mine"), True), (Gemini("mine"), True), (Codex("gpt-5.5"), False), (Gemini(), False)],
)
def test_a_cost_limit_needs_a_price(worker, refused):
    assert bool(worker.refusal(Job("job", ""), Budget(cost=1))) == refused
    assert worker.refusal(Job("job", ""), Budget(tokens=1)) is None


@pytest.mark.parametrize(
    "fields", [{"model": ""}, {"model": "--yolo"}, {"model": ["-x"]}, {"args": "-x"}, {"args": [1]}]
)
def test_bad_settings_are_refused(fields):
    with pytest.raises(BadCall, match="Claude takes"):
        Claude(**fields)


@pytest.mark.parametrize(
    ("worker", "made_by", "native", "workdir", "forks"),
    [
        (Claude(), "claude:opus", {"id": "a1"}, "/elsewhere", True),
        (Claude(), "codex", {"id": "a1"}, "/work", False),
        (Claude(), "claude", None, "/work", False),
        (Claude(), "claude", {"id": "--dangerously-skip-permissions"}, "/work", False),
        (OpenCode(), "opencode", {"id": "a1"}, "/elsewhere", False),
        (Gemini(), "gemini", {"id": "deleted1"}, "/work", False),
    ],
)
def test_only_a_session_of_the_same_cli_is_forked(worker, made_by, native, workdir, forks, tmp_path, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path))
    assert worker.can_fork({"worker": made_by, "native": native, "workdir": "/work"}, Path(workdir)) == forks
