import signal
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import click
import pytest
from ask.project import BROKEN, BUGGY, FIXED, VERIFY, make_project, read, session_of, shell_worker, user_writes
from click.testing import CliRunner
from released import assert_pinned
from support import wait_until
from workspace.folders import git, state, write

from inspan import open_run, runs
from inspan.ask import ask
from inspan.cli.guards import verify_option
from inspan.testing import Act


@pytest.fixture
def project(cli):
    return make_project(cli.cwd)


def only_session():
    (session,) = runs.list_runs()
    return session


def in_ledger(sql):
    with closing(sqlite3.connect(only_session().folder / "ledger.sqlite", isolation_level=None)) as ledger:
        return ledger.execute(sql).fetchall()


def test_two_turns_share_a_conversation_and_the_diff_is_not_the_workers_word(cli, project, scripted_worker):
    lie = Act("I changed db.py only.", edits={"auth.py": FIXED}, input_tokens=70, output_tokens=5, cost=0.25)
    worker = scripted_worker({"turn-1/*": "Empty passwords log in.", "turn-2/*": lie})
    first = cli("ask", "-p", "audit auth.py", "--read-only", "--worker", worker.name, "--fresh", "--ephemeral")
    assert first.out == "Empty passwords log in.\n"

    second = cli("ask", "--prompt", "fix it", "--resume", session_of(first), "--json", cwd=project.parent).json
    assert_pinned("ask", second)
    assert second["usage"].pop("duration_ms") > 0
    assert second == {
        "session_id": session_of(first),
        "workspace": str(project),
        "status": "succeeded",
        "response": "I changed db.py only.",
        "changed_files": ["auth.py"],
        "usage": {"input_tokens": 70, "output_tokens": 5, "cost": 0.25, "iterations": 1, "context_tokens": 70},
        "error": None,
    }
    assert all(text in worker.launches[1].prompt for text in ("audit auth.py", "Empty passwords log in.", "fix it"))
    listed = cli("ask", "--list", "--json").json
    assert_pinned("ask-list", listed)
    (row,) = listed["sessions"]
    assert (row["session_id"], row["turns"], row["status"]) == (session_of(first), 2, "succeeded")
    assert "audit auth.py" in cli("ask", "--list").out
    assert cli("ask", "--list", "--json", "--workspace", project.parent).json == {"sessions": []}


def test_stdin_and_guidance_reach_a_plain_command(cli, project):
    write(project, {"AGENTS.md": "\ufeffUse tabs.\r\nBe brief.\r\n"})
    done = cli(
        "ask", "-p", "explain", "--worker", "cmd:cat", "--quiet", "--include", "..", stdin="\ufeffline 1\r\nline 2\r\n"
    )
    assert "<guidance>\nUse tabs.\nBe brief.\n</guidance>" in done.out
    assert f"may use: {project.parent}\n" in done.out
    assert done.out.endswith("explain\n\nline 1\nline 2\n")
    assert done.err == f"inspan: session {session_of(done)}\n"
    large = "x" * 10 * 2**20
    assert cli("ask", "-p", "-", "--worker", "cmd:tail -c 5", stdin=large).out == "xxxxx\n"
    assert "10 MiB" in cli("ask", "-p", "-", "--worker", "cmd:cat", stdin=large + "x", code=64).err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--worker", "cmd:cat", "--max-iterations", "3"], "no turn cap"),
        (["--worker", "cmd:cat", "--max-cost", "5"], "cannot take this turn"),
        (["--worker", "cmd:cat", "--lm", "model"], "--lm"),
        (["--worker", "codex", "--sub-lm", "model"], "no sub-queries"),
        (["--worker", "rlm"], "needs a model"),
        (["--worker", "cmd:cat", "--read-only", "--verify", "true"], "drop one"),
        (["--worker", "cmd:cat", "-p", " "], "prompt is empty"),
        (["--worker", "cmd:cat", "--resume", "ask-0"], "no session"),
        (["--worker", "cmd:cat", "there"], "two requests"),
    ],
)
def test_a_bad_call_says_why_and_leaves_no_session(cli, flags, cause):
    done = cli("ask", "-p", "hello", "--json", *flags, code=64)
    assert cause in done.err and cause in done.json["error"] and done.json["status"] == "failed"
    assert runs.list_runs() == []
    assert_pinned("ask", done.json)


def test_guidance_in_another_encoding_is_refused_and_not_sent_garbled(cli):
    (cli.cwd / "AGENTS.md").write_text("Use tabs.", "utf-16")
    assert "save it as UTF-8" in cli("ask", "-p", "hello", "--worker", "cmd:cat", code=64).err
    assert runs.list_runs() == []


@pytest.mark.parametrize(
    ("damage", "cause"), [("substr(value, 1, 40)", "damaged"), ("json_set(value, '$.version', 3)", "Upgrade inspan")]
)
def test_a_damaged_session_is_an_error_and_is_left_as_it_is(cli, damage, cause):
    session = session_of(cli("ask", "-p", "hello", "--worker", "cmd:cat"))
    in_ledger(f"UPDATE meta SET value = {damage} WHERE key = 'session'")
    before = in_ledger("SELECT * FROM meta")
    assert cause in cli("ask", "-p", "again", "--resume", session, code=1).err
    assert in_ledger("SELECT * FROM meta") == before
    assert cli("ask", "--list", "--json").json["sessions"][0]["status"] == "damaged"


def test_continue_takes_the_last_session_of_this_folder(cli, project):
    assert "no session to continue" in cli("ask", "hello", "--continue", code=64).err
    older, _ = (session_of(cli("ask", text, "--worker", "cmd:cat")) for text in ("one", "two"))
    cli("ask", "three", "--resume", older)
    (project / "inner").mkdir()
    cli("ask", "four", "--worker", "cmd:cat", "--workspace", "inner")
    write(project, {"inspan.toml": 'worker = "claude"'})
    done = cli("ask", "five", "--continue")
    assert session_of(done) == older and "three" in done.out and done.out.endswith("five\n")


def test_a_long_reply_is_printed_whole_and_is_not_stored_again(cli):
    worker, reply = """cmd:sh -c 'yes "é\\"" | head -n 700000'""", 'é"\n' * 700_000
    done = cli("ask", "talk", "--worker", worker, "--json").json
    assert done["response"] == reply == cli("resume", done["session_id"]).out
    assert len(only_session().value()["response"]) == 2**20


def test_a_failed_turn_is_told_to_the_user_and_to_the_next_worker(cli, project, scripted_worker):
    capped = Act("Half way.", edits={"half.py": ""}, fail="cap")
    worker = scripted_worker({"turn-1/*": capped, "turn-2/*": Act(problem="no database")})
    first = cli("ask", "-p", "migrate", "--worker", worker.name, "--max-iterations", "2", code=2)
    assert first.out == "Half way.\n"
    assert cli("resume", session_of(first), "--json", code=2).json["value"]["response"] == "Half way."
    second = cli("ask", "-p", "go on", "--resume", session_of(first), "--json", code=1)
    assert (second.json["status"], second.json["error"]) == ("failed", "no database")
    cli("resume", session_of(first), code=1)

    third = cli("ask", "-p", "try again", "--resume", session_of(first), "--worker", "cmd:cat")
    assert "the previous turn failed (no database)" in third.err
    assert all(text in third.out for text in ("migrate", "out of iterations", "half.py", "Turn 2", "no database"))


def test_a_turn_past_the_sessions_budget_exits_2(cli):
    session = session_of(cli("ask", "-p", "one", "--worker", "cmd:cat", "--max-launches", "1"))
    assert cli("ask", "-p", "two", "--resume", session, "--json", code=2).json["status"] == "max_iterations"
    cli("resume", session, code=2)
    assert "stand alone" in cli("ask", "--undo", session, "--max-launches", "5", code=64).err
    assert cli("ask", "-p", "three", "--resume", session, "--max-launches", "none").out.endswith("three\n")


@pytest.mark.parametrize("limit", [("--max-launches", 1), ("--max-cost", 0.5), ("--max-tokens", 50)])
def test_a_first_turn_can_be_limited_and_its_remedy_finishes_it(cli, project, scripted_worker, limit):
    dear = Act(edits={"auth.py": BROKEN}, input_tokens=60, cost=0.6)
    worker = scripted_worker({"*": [dear, Act("Fixed.", edits={"auth.py": FIXED})]})
    stopped = cli("ask", "-p", "fix", "--worker", worker.name, "--verify", VERIFY, *limit, "--json", code=2)
    assert len(worker.launches) == 1 and "budget is spent" in stopped.json["error"]
    assert stopped.json["changed_files"] == [] and read(project / "auth.py") == BUGGY
    assert cli(*stopped.err.partition("next: inspan ")[2].split()).out == "Fixed.\n"


def test_a_stdin_that_cannot_be_read_as_under_nohup_adds_nothing(cli):
    with Path("/dev/null").open("wb") as unreadable:
        assert cli.finish(cli.start("ask", "-p", "hi", "--worker", "cmd:cat", stdin=unreadable)).out == "hi\n"


def test_a_silent_stdin_is_given_up_unless_it_is_the_prompt_or_has_a_producer(cli):
    def ask(prompt, stdin):
        return cli.start("ask", "-p", prompt, "--worker", "cmd:cat", "--read-only", stdin=stdin)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as producer:
        silent, needed, piped = ask("hi", subprocess.PIPE), ask("-", subprocess.PIPE), ask("hi", producer.stdout)
        assert all(b"waiting for the end of stdin" in each.stderr.readline() for each in (needed, piped))
        assert silent.stdout.readline() == b"hi\n"
        producer.stdin.write(b"late")
    assert "is left unread" in cli.finish(silent).err
    assert (cli.finish(needed, stdin="late").out, cli.finish(piped).out) == ("late\n", "hi\n\nlate\n")


@pytest.mark.parametrize("command", ["ask -p fix", "audit --fix", "lane start Task", "lane adopt topic", "mcp"])
def test_a_mistyped_verify_is_refused_before_any_launch(cli, project, command):
    done = cli(*command.split(), "--worker", "cmd:false", "--verify", "pytst -q", code=64)
    assert "no command 'pytst'" in done.err and runs.list_runs() == []


def test_only_a_plain_first_word_of_verify_is_looked_up():
    command = click.command()(verify_option("")(lambda verify: None))
    fine = [
        "ls -l",
        "cd a && b",
        "if a; then b; fi",
        "! a",
        "A=1 b",
        "./absent",
        "(a)",
        "$A b",
        "'a' b",
        "a  () { b; }",
    ]
    fine += [". ./env", "2>&1 a", "env absent", "# note\na"]
    mistyped = ["pytst", " pytst\t-q", "pytst;ls", "pytst&&ls", "pytst|ls", "-p"]
    assert [it for it in fine + mistyped if CliRunner().invoke(command, ["--verify", it]).exit_code] == mistyped


def test_a_blocked_turn_fails_and_can_be_finished_later(cli, scripted_worker):
    worker = scripted_worker({"*": [Act(fail="login"), "Hello."]})
    failed = cli("ask", "-p", "hi", "--worker", worker.name, "--json", code=1).json
    assert failed["status"] == "failed" and "not logged in" in failed["error"]
    assert cli("resume", failed["session_id"]).out == "Hello.\n"


def test_a_turn_that_cannot_be_recorded_does_not_start(cli):
    session = session_of(cli("ask", "-p", "one", "--worker", "cmd:cat"))
    refusal = "WHEN new.key = 'session' BEGIN SELECT raise(ABORT, 'No space left'); END"
    in_ledger(f"CREATE TRIGGER full BEFORE INSERT ON meta {refusal}")
    done = cli("ask", "-p", "two", "--resume", session, "--json", code=1)
    assert "No space left" in done.err and "Traceback" not in done.err and len(only_session().launches()) == 1


@pytest.mark.parametrize("ending", ["echo fine", "exit 1"])
def test_read_only_work_that_writes_fails_and_leaves_no_trace(cli, project, tmp_path, ending):
    before, worker = state(project), shell_worker(tmp_path, f"echo once >> touched; rm .env; {ending}")
    done = cli("ask", "-p", "look", "--read-only", "--worker", worker, "--json", code=1).json
    assert done["changed_files"] == [] and "touched" in done["error"]
    assert state(project) == before


def test_the_commands_own_log_is_no_change_to_the_folder(cli, project):
    with (project / "log").open("w") as log:
        assert cli("ask", "-p", "look", "--worker", "cmd:cat", "--json", stderr=log).json["changed_files"] == []
    assert "launched" in read(project / "log")


def test_verify_sends_its_failure_back_to_the_worker(cli, project, scripted_worker):
    worker = scripted_worker({"*": [Act(edits={"auth.py": BROKEN}), Act(edits={"auth.py": FIXED})]})
    done = cli("ask", "-p", "fix", "--worker", worker.name, "--verify", f"date > test.log; {VERIFY}", "--json").json
    assert done["changed_files"] == ["auth.py"]
    assert "locked out" in worker.launches[1].prompt


@pytest.mark.full
def test_a_turn_is_verified_with_the_users_saves_or_says_which_it_was_not(cli, project, tmp_path):
    write(tmp_path, {"saves": f"echo more >> {project}/notes.txt"})  # In a script, so that the path stays the user's.
    saves, turn = f"sh {tmp_path}/saves", ("--worker", "cmd:sh", "--json", "--verify")
    failed = cli("ask", f"touch one; {saves}", *turn, "! grep more notes.txt", code=1).json
    assert "fail together with your changes to: notes.txt" in failed["error"] and not (project / "one").exists()

    done = cli("ask", "touch two", *turn, saves)
    assert (done.json["changed_files"], done.json["unverified"]) == (["two"], ["notes.txt"])
    assert read(project / "notes.txt").count("more") == 1 + 4
    assert "not verified with your latest changes to: notes.txt" in cli("resume", session_of(done)).err


def test_a_verify_that_never_passes_leaves_no_trace(cli, project, scripted_worker):
    before = state(project)
    worker = scripted_worker({"*": Act(edits={"auth.py": BROKEN, "notes.txt": "", "new/x.py": "", ".gitignore": ""})})
    done = cli("ask", "-p", "fix", "--worker", worker.name, "--verify", VERIFY, "--json", code=1).json
    assert (len(worker.launches), done["changed_files"]) == (3, [])
    assert state(project) == before
    git(project, "apply", done["error"].rpartition("changes are in ")[2])
    assert read(project / "auth.py") == BROKEN


@pytest.mark.full
def test_a_message_keeps_a_turns_work_aside_and_is_refused_once_the_turn_has_ended(cli, project, scripted_worker):
    before, second = (
        state(project),
        [Act(edits={"half.py": "half"}, hold=True), Act(edits={"auth.py": FIXED}, hold=True)],
    )
    worker = scripted_worker({"turn-1/*": Act(problem="no"), "turn-2/*": second})
    session = session_of(cli("ask", "one", "--worker", worker.name, "--verify", VERIFY, code=1))
    for job in ([], ["--job=turn-1/ask"]):
        assert f"inspan ask --resume {session}" in cli("tell", session, "again", *job, code=64).err

    turn = cli.start("ask", "two", "--continue", "--verify", VERIFY, "--json")
    wait_until(lambda: list(cli.home.glob("folders/*/1/*/half.py")))
    cli("tell", session, "mind auth.py", "--now")
    wait_until(lambda: "mind auth.py" in worker.launches[-1].prompt)
    assert state(project) == before
    worker.release()
    assert cli.finish(turn).json["changed_files"] == ["auth.py", "half.py"]


def test_undo_takes_back_turn_after_turn_and_refuses_over_later_edits(cli, project, scripted_worker):
    before = state(project)
    edits = [Act(edits={"auth.py": FIXED}), Act(edits={"a.txt": "worker", "b.txt": "worker"}), "Done."]
    worker = scripted_worker({f"turn-{number}/*": act for number, act in enumerate(edits, 1)})
    session = session_of(cli("ask", "-p", "one", "--worker", worker.name))
    cli("ask", "-p", "two", "--resume", session)
    write(project, {"b.txt": "user"})
    edited = state(project)
    assert "changed since: b.txt" in cli("ask", "--undo", session, code=1).err
    write(project, {"b.txt": "worker"})
    cli("resume", session)
    assert state(project).keys() == edited.keys(), "a refused undo must not wait for its chance"

    undone = cli("ask", "--undo", session, "--json").json
    assert_pinned("ask-undo", undone)
    assert undone["restored"] == ["a.txt", "b.txt"] and only_session().value()["changed_files"] == []
    assert "auth.py" in cli("ask", "--undo", session).out
    assert state(project) == before
    assert "no turn left" in cli("ask", "--undo", session, code=64).err
    cli("ask", "-p", "three", "--resume", session)
    assert "undid turn 1" in worker.launches[-1].prompt


def test_undo_destroys_no_only_copy_and_names_what_it_cannot_take_back(cli, project):
    script = "mv .env .env.bak; echo new > new.txt; git -c user.name=w -c user.email=w@w commit -qm mine notes.txt"
    session = session_of(cli("ask", script, "--worker", "cmd:sh"))
    undone = cli("ask", "--undo", session, "--json").json
    assert (undone["restored"], undone["kept"]) == (["new.txt"], [".env", ".env.bak", ".git"])
    cli("rm", session)
    assert read(project / ".env.bak") == "KEY=1\n" and not (project / "new.txt").exists()
    assert read(Path(undone["patch"]).with_name("files") / "new.txt") == "new\n"


def test_an_interrupted_turn_keeps_its_edits_aside(cli, project, scripted_worker):
    before = state(project)
    worker = scripted_worker({"*": [Act(edits={"half.py": ""}, hold=True), Act(edits={"auth.py": BROKEN})]})
    process = cli.start("ask", "-p", "fix", "--worker", worker.name, "--verify", VERIFY, "--json")
    worker.wait_for()
    process.send_signal(signal.SIGINT)
    done = cli.finish(process, code=130).json
    assert (done["status"], done["changed_files"]) == ("interrupted", [])

    user_writes(project, {"mine.txt": "user"})
    cli("resume", done["session_id"], code=1)
    (project / "mine.txt").unlink()
    assert state(project) == before


def test_a_killed_turn_keeps_other_writers_out_and_is_finished_by_resume(cli, project, scripted_worker):
    worker = scripted_worker({"*": Act("Fixed.", edits={"auth.py": FIXED, "AGENTS.md": "New rules."}, hold=True)})
    process = cli.start("ask", "-p", "fix", "--worker", worker.name)
    worker.wait_for()
    session = only_session()
    (project / "inner").mkdir()
    rival = ("ask", "-p", "x", "--worker", "cmd:touch rival")
    assert f"run {session.ref}/turn-1 is writing" in cli(*rival, "--workspace", "inner", code=1).err
    cli.kill(process)
    assert f"inspan status {session.ref}" in cli(*rival, code=1).err
    assert "still at work" in cli(*rival, "--resume", session.ref, code=1).err

    worker.release()
    wait_until(lambda: not session.has_live_launch)
    user_writes(project, {"notes.txt": "written after the crash"})
    value = cli("resume", session.ref, "--json").json["value"]
    assert_pinned("ask-value", value)
    changed = ["AGENTS.md", "auth.py", "notes.txt"]
    assert (value["response"], value["changed_files"], len(worker.launches)) == ("Fixed.", changed, 1)
    assert cli("ask", "--undo", session.ref, "--json").json["kept"] == changed, "nothing saw whose they are"
    assert read(project / "notes.txt") == "written after the crash"
    assert not list(project.rglob("rival"))
    cli(*rival)


def test_a_new_turn_after_a_crash_tells_what_the_old_one_left(cli, project, scripted_worker):
    worker = scripted_worker({"*": Act(edits={"half.py": ""}, hold=True)})
    process = cli.start("ask", "-p", "first request", "--worker", worker.name)
    worker.wait_for()
    cli.kill(process)
    worker.release()
    wait_until(lambda: not only_session().has_live_launch)
    done = cli("ask", "-p", "next", "--resume", only_session().ref, "--worker", "cmd:cat")
    assert "previous turn was interrupted" in done.err
    assert all(text in done.out for text in ("first request", "interrupted", "half.py"))


async def test_a_workflow_can_ask_in_a_folder_of_its_choice(tmp_path, scripted_worker):
    worker = scripted_worker({"one/ask": Act("First.", edits={"a": ""}), "two/ask": "Second."})
    (tmp_path / "inner").mkdir()
    for _ in range(2):
        async with open_run(tmp_path / "run", workdir=tmp_path, worker=worker) as run:
            first = await ask(run.scope("one"), "begin", workspace=Path("inner"))
            second = await ask(run.scope("two"), "go on", after=first.session)
        assert (first.changed_files, second.changed_files, second.response) == (["a"], [], "Second.")
    assert first.usage.launches == 1
    assert len(worker.launches) == 2 and "First." in worker.launches[1].prompt


async def test_history_is_the_last_twenty_turns_in_full_and_a_summary_of_the_rest(tmp_path, scripted_worker):
    write(tmp_path, {"project/AGENTS.md": "Use tabs."})
    worker, session = scripted_worker(), None
    async with open_run(tmp_path / "run", workdir=tmp_path / "project", worker=worker) as run:
        for number in range(1, 23):
            prompt = f"start-{number}. {'x' * 500} middle-{number}. {'x' * 500}"
            session = (await ask(run.scope(str(number)), prompt, after=session, read_only=True)).session
    last = worker.launches[-1].prompt
    assert "start-1." in last and "middle-1." not in last and "middle-2." in last
    assert last.count("Use tabs.") == 1
