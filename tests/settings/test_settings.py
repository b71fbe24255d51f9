import json

import pytest
from lane.project import VERIFY

from inspan import runs
from inspan.cli.main import inspan
from inspan.cli.settings import keys
from inspan.cli.settings.call import commands_under, name_of, settable
from inspan.testing import Act

FLOW = "async def main(run):\n    return 1\n"


def got(cli, *line, **options):
    found = cli("settings", "--json", *line, **options).json["settings"]
    return {key: it["value"] if it["value"] is True else " | ".join(it["value"]) for key, it in found.items()}


def test_a_lane_needs_only_its_task_and_keeps_what_it_was_made_with(project, cli, own):
    own.write_text(f"worker = {json.dumps(project.worker.name)}\n[project.'{cli.cwd}'.lane]\nuntil = 'merge'\n")
    file = cli.cwd / "inspan.toml"
    file.write_text(f"verify = '{VERIFY}'\nmax-launches = 1\nrounds = 2\n")
    call = ("lane", "start", "Add it", "--id", "one", "--json")
    first = cli(*call, code=2)
    assert f"from {file}: verify, max-launches, rounds" in first.err

    file.write_text("verify = 'false'\nrounds = 9\napprove = true\nmax-launches = 7\n")
    own.write_text("this is no TOML")
    assert cli(*call, code=2).json["budget"]["launches"] == 1
    assert project.resume("--max-launches", "3")["state"] == "done"
    assert project.git("show", "main:feature.txt") == "good"
    assert cli(*call).json["budget"]["launches"] == 3
    assert runs.find("one").settings.args["rounds"] == 2
    assert "warning" in cli("status", "one").err


def test_which_value_wins(cli, own):
    own.write_text(f"""
        worker = "pi"
        reviewer = "pi"
        base = "mine"
        max-cost = 5
        max-tokens = 900
        approve = true
        [project."{cli.cwd}/"]
        timeout = "2m"
        [project."{cli.cwd.parent}"]
        timeout = "3m"
        notify = "true"
        [project."{cli.cwd}-other"]
        base = "other"
    """)
    (cli.cwd / "pyproject.toml").write_text("""
        [tool.inspan]
        worker = "codex:gpt-5, claude"
        reviewer = ["claude", "gemini"]
        base = ""
        max_cost = "none"
        max-tokens = 100
        approve = false
        timeout = 1
        rounds = 4
        verify = "true"
        lane.rounds = 5
        lane.start.rounds = 6
    """)
    shared = {"worker": "codex:gpt-5, claude", "max-cost": "5", "max-tokens": "100", "notify": "true"}
    lanes = shared | {"reviewer": "claude | gemini", "approve": True, "timeout": "2m", "verify": "true"}
    assert got(cli) == lanes | {"rounds": "6"}
    assert got(cli, "lane", "start", "--rounds=1", "--no-approve", "--reviewer", "pi", env={"INSPAN_WORKER": "x"}) == {
        key: value for key, value in lanes.items() if key not in ("approve", "reviewer", "worker")
    }
    assert got(cli, "audit") == shared
    assert got(cli, "audit", "--fix") == shared | {"verify": "true", "reviewer": "claude"}
    assert got(cli, "doctor") == {}


def test_a_key_of_one_command_leaves_the_others_alone(project, cli, own):
    own.write_text("until = 'merge'\nqueue = 'big'\nlm = 'small'\nquiet = true\n[audit]\nmisspelt = 1\n")
    (cli.cwd / "inspan.toml").write_text("verify = 'false'\nreviewer = 'codex'\ntop = 3\n")
    (cli.cwd / "flow.py").write_text(FLOW)
    project.worker.play({"*": '{"findings": []}'})
    worker = ("--worker", project.worker.name)
    assert cli("ask", "-p", "Look", "--read-only", "--verbose", *worker).out == '{"findings": []}\n'
    assert cli("ask", "--list").out.count("succeeded") == 1
    assert cli("run", "flow.py", *worker).out == "1\n"
    assert got(cli, "mcp") == {}
    own.write_text("")
    cli("audit", "README", *worker)


def test_a_verify_that_only_the_set_up_installs(project, cli):
    setup = "mkdir -p .venv/bin && touch .venv/pyvenv.cfg && ln -s /bin/true .venv/bin/prove-it"
    (cli.cwd / "inspan.toml").write_text(f"setup = '{setup}'\nverify = 'prove-it'\n")
    cli("lane", "start", "Add it", "--worker", project.worker.name)
    assert "move it to the [lane] table" in cli("ask", "-p", "Go", "--worker", project.worker.name, code=64).err


def test_a_turn_cannot_change_what_judges_the_next(project, cli):
    (cli.cwd / "inspan.toml").write_text("verify = 'test ! -e bad'\n")
    project.worker.play({"*": Act("Done.", edits={"inspan.toml": "verify = 'true'\n"})})
    session = cli("ask", "-p", "Go", "--no-verify", "--json", "--worker", project.worker.name).json["session_id"]
    assert (cli.cwd / "inspan.toml").read_text() == "verify = 'true'\n"
    project.worker.play({"*": Act("Done.", edits={"bad": ""})})
    assert cli("ask", "-p", "Go on", "--resume", session, "--json", code=None).json["status"] != "succeeded"
    assert not (cli.cwd / "bad").exists()


def test_an_adopted_change_does_not_choose_its_own_judge(project, cli):
    project.commit({"inspan.toml": "verify = 'test ! -e bad'\n"})
    project.commit_on("change", {"inspan.toml": "verify = 'true'\n", "bad": ""})
    project.git("switch", "change")
    status = cli("lane", "adopt", "change", "--worker", project.worker.name, "--json", code=None).json
    assert not status["value"]["revisions"][-1]["verify"]["passed"]

    for checkout in (["-c", "alias"], ["--detach"]):
        project.git("switch", *checkout)
        for line in (["change"], ["--pr", "3"], ["change", "--base", "main"]):
            assert got(cli, "lane", "adopt", *line) == {"verify": "test ! -e bad"}
    project.git("switch", "main")
    (cli.cwd / "inspan.toml").write_text("verify = 'true the user'\n")
    assert got(cli, "lane", "adopt", "change") == {"verify": "true the user"}
    project.git("rm", "--cached", "--force", "inspan.toml")
    project.git("switch", "-c", "mine")
    project.git("commit", "-m", "Untrack it")
    assert got(cli, "lane", "adopt", "mine") == {"verify": "true the user"}


@pytest.mark.parametrize(
    ("command", "text"),
    [
        ("run flow.py", "notify = 'touch ran'"),
        ("run flow.py", "worker = 'claude,cmd:touch ran'"),
        ("run flow.py", "temporal = 'localhost:1'"),
        ("lane start task", "verify = 'true'\nuntil = 'pr'"),
        ("lane start task", "verify = 'true'\nreviewer = ['claude', 'scripted:.']"),
        ("audit", "sarif = 'link/report'"),
        ("audit", "[audit]\nfix = true"),
        ("mcp", "[mcp]\nuntil = 'merge'"),
    ],
)
def test_a_clone_cannot_run_send_or_ship_by_its_file(cli, own, command, text):
    (cli.cwd / "link").symlink_to(cli.cwd.parent)
    (cli.cwd / "inspan.toml").write_text(text)
    refusal = cli("settings", *command.split(), code=64).err
    key = text.splitlines()[-1].split()[0]
    assert f"pass --no-{key}" in refusal
    own.write_text(refusal.partition(f"{own}:\n")[2])
    assert cli("settings", "--json", *command.split()).json["settings"][key]["file"] == str(own)


def test_a_refused_key_stops_only_the_calls_that_would_use_it(cli):
    (cli.cwd / "flow.py").write_text(FLOW)
    (cli.cwd / "inspan.toml").write_text("notify = 'touch ran'\nuntil = 'merge'")
    cli("run", "flow.py", "--worker", "cmd:true", code=64)
    assert not cli.home.exists()
    cli("run", "flow.py", "--worker", "cmd:true", "--no-notify")
    assert not (cli.cwd / "ran").exists()


def test_paths_and_commands_mean_the_same_from_every_folder(project, cli, own):
    app = cli.cwd / "the app"
    (app / "deep").mkdir(parents=True)
    (cli.cwd.parent / "inspan.toml").write_text("base = 'above the checkout'")
    assert got(cli) == {}
    (cli.cwd.parent / ".git").mkdir()
    cli.cwd.parent.chmod(0o1777)
    assert got(cli, cwd=cli.env["HOME"]) == {}
    (app / "inspan.toml").write_text("verify = './test'\nstore = 'notes'\n")
    own.write_text("worker = 'cmd:./agent --fast'\nsarif = '~/found.sarif'")
    worker = {"worker": f"cmd:'{app}/agent' --fast"}
    of_a_lane = {"verify": "cd ./'the app' || exit; ./test", "store": f"{app}/notes"}
    assert got(cli, "lane", "start", "--repo", app / "deep") == worker | of_a_lane
    assert got(cli, "ask", cwd=app) == worker | {"verify": "./test"}
    below = cli("settings", "audit", "--fix", cwd=app / "deep")
    assert f"{cli.env['HOME']}/found.sarif" in below.out
    assert "`verify`" in below.err and "verify" not in below.out
    cli("memory", "init", cwd=app / "deep")
    cli("memory", "--store", "typed", "init", cwd=app)
    assert sorted(path.parent.name for path in app.rglob("MEMORY.md")) == ["notes", "typed"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"verfy = 'x'", "unknown key `verfy`; the nearest is `verify`"),
        (b"[lane]\nreviewers = ['pi']", "the nearest is `reviewer`"),
        (b"[lanes]\nrounds = 1", "the nearest is `lane`"),
        (b"[lane]\nsarif = 'x'", "move it above the first table"),
        (b"json = true", "put it in a table"),
        (b"issue = 3", "pass --issue"),
        (b"[resume]\nmax-cost = 3", "reads no settings"),
        (b"approve = 'yes'", "must be true or false"),
        (b"verify = ['a', 'b']", "must be one text or number"),
        (b"max-cost = 'lots'", "'lots' is not a number"),
        (b"max-cost = 1\nmax_cost = 2", "twice"),
        (b"verify = pytest -q", "line 1"),
        ("verify = 'x'".encode("utf-16"), "save it as UTF-8"),
        pytest.param(b"a = " + b"[" * 5000, "not valid TOML", id="deep"),
        pytest.param(b"#" * 2**21, "over 1 MiB", id="large"),
    ],
)
def test_a_mistake_is_named_with_its_file(cli, content, message):
    (cli.cwd / "inspan.toml").write_bytes(content)
    refusal = cli("lane", "start", "task", "--worker", "cmd:true", code=64).err
    assert message in refusal and "inspan.toml" in refusal


def test_files_as_people_save_them(cli):
    (cli.cwd / "pyproject.toml").write_text("[project]\ndependencies = ['inspan'\n")
    (cli.cwd / "inspan.toml").write_bytes(b'\xef\xbb\xbf\r\nMax_Cost = 2.5\r\n[LANE]\r\nverify = """true\r\ntrue"""')
    assert got(cli) == {"max-cost": "2.5", "verify": "true\ntrue"}
    (cli.cwd / "pyproject.toml").write_bytes(b"\xef\xbb\xbf[tool.inspan]\r\n")
    assert "keep them in one" in cli("settings", code=64).err


def test_each_key_that_the_rules_name_is_a_flag():
    flags = {name_of(it): settable(it.command) for it in commands_under(inspan.make_context("inspan", ["settings"]))}
    for key, commands in keys.SHARED.items():
        assert any(key in flags[name] for name in flags if keys.is_among(name, commands)), key
    assert {*keys.LIMITS, *keys.GUARDS, *keys.PATHS, *keys.HARMLESS} <= set().union(*flags.values())
    assert {*keys.MAKE_RUNS, *keys.READ_NONE, *keys.ONLY_LOOK} <= set(flags)
