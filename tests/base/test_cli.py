import json
import shlex
import sqlite3
import stat
from contextlib import closing

import pytest
from support import wait_until

ASKS = """
    from typing import Literal
    from pydantic import BaseModel
    class Plan(BaseModel):
        days: int
    KINDS = {"bool": bool, "str": str, "int": int, "choice": Literal["Ship", "Hold"], "plan": Plan}
    KINDS["optional"] = str | None
    async def main(run, kind="bool"):
        return await run.decide("q", "Which?", show="the diff", returns=KINDS[kind])
"""


def stored(cli):
    return {path: path.read_bytes() for path in cli.home.rglob("*") if path.is_file() and "sqlite-" not in path.name}


def test_arguments_follow_the_annotations_and_a_resume_keeps_them_from_any_directory(lab, tmp_path):
    lab.write("""
        from datetime import date
        async def other(run, folder: Path, count: int, day: date, tags: list[str], dry_run: bool = False, text="", n=1):
            return [repr(it) for it in (folder.is_dir(), count, day, tags, dry_run, text, n)]
    """)
    (lab.cli.cwd / "docs").mkdir()
    words = ["folder=docs", "count=-3", "day=2031-01-05", 'tags=["a"]', "dry-run=Yes", "text=a=b", "n=2"]
    expected = ["True", "-3", "datetime.date(2031, 1, 5)", "['a']", "True", "'a=b'", "2"]
    assert lab.cli("run", "flow.py:other", *words, "--id", "r").json == expected
    assert lab.cli("resume", "r", cwd=tmp_path).json == expected
    assert lab.cli("run", "flow:other", *words).json == expected
    assert "other arguments" in lab.cli("run", "flow.py:other", *words[:-1], "--id", "r", code=64).err


def test_status_has_the_documented_shape_and_the_run_is_private(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("draft", "true"))
            await run.decide("ship", "Ship it?")
    """)
    printed = lab.run(code=3)
    status = lab.status()
    assert printed.json == status
    assert (status["id"], status["state"], status["value"]) == ("r", "waiting", None)
    assert (
        status["blocker"].items()
        >= {"kind": "decision", "message": "Ship it?", "next": "inspan answer r ship yes"}.items()
    )
    assert status["decisions"][0]["schema"] == {"type": "boolean"}
    assert status["usage"].items() >= {"launches": 1, "tokens": 0, "cost": None}.items()
    assert status["jobs"][0]["launches"][0]["dir"] == str(lab.run_folder / "launches" / lab.starts()[0].launch)
    assert stat.S_IMODE(lab.run_folder.stat().st_mode) == stat.S_IMODE(lab.cli.home.stat().st_mode) == 0o700
    assert list(lab.cli.cwd.iterdir()) == [lab.flow]
    assert "next: inspan answer r ship yes" in lab.cli("status", lab.run_folder).out
    assert [run["id"] for run in lab.cli("status", "--json").json["runs"]] == ["r"]
    lab.cli("rm", "r")
    assert "No runs" in lab.cli("status").out


@pytest.mark.parametrize(
    ("kind", "bad", "good", "value"),
    [
        ("bool", "maybe", "YES", True),
        ("str", "@absent", "no", "no"),
        ("optional", "@absent", "null", None),
        ("int", "1.5", "-4", -4),
        ("choice", "later", "hold", "Hold"),
        ("plan", '{"days": "x"}', "@plan.json", {"days": 3}),
    ],
)
def test_an_answer_is_read_by_the_decisions_type(lab, kind, bad, good, value):
    lab.write(ASKS)
    (lab.cli.cwd / "plan.json").write_bytes(b'\xef\xbb\xbf{"days":\r\n 3}\r\n\r\n')
    lab.run(f"kind={kind}", code=3)
    lab.cli("answer", "r", "q", bad, code=64)
    assert lab.cli("answer", "r", "q", good, "--json").json["value"] == value
    assert "no open decision" in lab.cli("answer", "r", "q", good, code=64).err


def test_an_answer_that_is_nearly_json_is_told_where_it_is_not(lab):
    lab.write(ASKS)
    lab.run("kind=plan", code=3)
    assert "trailing comma at line 2" in lab.cli("answer", "r", "q", '{"days": 3,\n}', code=64).err
    assert "not JSON" in lab.cli("answer", "r", "q", '{"days": NaN}', code=64).err


@pytest.mark.parametrize(
    ("script", "mode", "remedy"),
    [("#!/bin/sh\n", 0o644, "chmod +x"), ("#!/bin/sh\r\n", 0o755, "line endings"), ("\ufeff#!/bin/sh\n", 0o755, "BOM")],
)
def test_a_worker_script_that_cannot_start_is_told_why(lab, script, mode, remedy):
    lab.write("async def main(run): await run.do(Job('job', 'Work.'))")
    (lab.cli.cwd / "worker").write_bytes(script.encode())
    (lab.cli.cwd / "worker").chmod(mode)
    assert remedy in lab.run("--worker", "cmd:./worker", code=3).json["blocker"]["message"]
    assert "write ./worker" in lab.resume("--worker", "cmd:worker", code=3).json["blocker"]["message"]


def test_a_result_is_utf_8_in_any_locale(lab):
    lab.write("async def main(run): return 'Zoë'")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert lab.cli("run", "flow.py", env=env).out == "Zoë\n"


def test_an_answer_reaches_a_live_controller(lab):
    lab.write("""
        async def main(run):
            async def ask():
                if await run.decide("go", "Go?"):
                    await run.do(sh("opener", "signal go"))
            await asyncio.gather(ask(), run.do(sh("waiter", "gate go")))
    """)
    controller = lab.start()
    lab.wait_for("waiter")
    wait_until(lambda: lab.status()["decisions"], "the question")
    lab.cli("answer", "r", "go", "yes")
    lab.cli.finish(controller)


def test_detach_returns_at_once_and_logs_follow_the_run(lab):
    lab.write("""
        async def main(run):
            await run.do(sh("job", "printf 'one \\\\033[2J\\\\n'; gate go; echo two; echo warn >&2"))
    """)
    assert lab.run("--detach").json["state"] == "running"
    lab.wait_for("job")
    follower = lab.cli.start("logs", "r", "-f")
    assert "launched" in follower.stdout.readline().decode()
    lab.open("go")
    rest = follower.stdout.read().decode().splitlines()
    assert rest == ["job: message: one \\x1b[2J", "job: message: two", "job: notice: warn", "job: accepted"]
    raw = lab.cli("logs", "r", "job", "--raw")
    assert (raw.out, raw.err) == ("one \x1b[2J\ntwo\n", "warn\n")
    kinds = [json.loads(line)["kind"] for line in lab.cli("logs", "r", "--json").out.splitlines()]
    assert kinds == ["launched", "message", "message", "notice", "settled"]
    assert "no job named" in lab.cli("logs", "r", "jobs", code=64).err


def test_resume_all_takes_the_unfinished_runs(lab):
    lab.write("async def main(run): await run.do(sh('job', 'gate go'))")
    controller = lab.start()
    lab.wait_for("job")
    lab.cli.kill(controller)
    lab.open("go")
    lab.run("--id", "finished")
    assert [(run["id"], run["state"]) for run in lab.cli("resume", "--all", "--json").json["runs"]] == [("r", "done")]


def test_resume_all_keeps_each_projects_modules_to_itself(lab):
    lab.write("""
        import prompts
        async def main(run):
            return (await run.do(Job("job", prompts.TEXT))).text
    """)
    for name in "ab":
        (project := lab.cli.cwd / name).mkdir()
        (project / "flow.py").write_text(lab.flow.read_text())
        (project / "prompts.py").write_text(f"TEXT = {name!r}")
        lab.cli("run", "flow.py", "--id", name, "--worker", "cmd:absent", cwd=project, code=3)
    assert [run["value"] for run in lab.cli("resume", "--all", "--worker", "cmd:cat", "--json").json["runs"]] == [
        "a",
        "b",
    ]


def test_sys_exit_in_a_check_fails_the_run_and_leaves_no_worker(lab):
    lab.write("""
        async def main(run):
            exits = sh("exits", "gate up", check=lambda _: os.sys.exit(2))
            await asyncio.gather(run.do(exits), run.do(sh("sibling", "signal up; gate never")))
    """)
    assert "sys.exit(2)" in lab.run(code=1).json["blocker"]["message"]
    assert not lab.cli.leftovers()


def test_what_a_workflow_prints_stays_out_of_the_result(lab):
    lab.write("""
        print("loading")
        async def main(run):
            return await run.step("git", os.system, "echo Already up to date.")
    """)
    done = lab.run()
    assert done.json["value"] == 0
    assert "loading" in done.err and "Already" in done.err


def test_a_second_signal_interrupts_a_workflow_that_blocks_the_loop(lab):
    lab.write("async def main(run): mark('blocking'); gate('never')")
    controller = lab.start()
    lab.wait_for_mark("blocking")
    wait_until(lambda: controller.terminate() or lab.status()["state"] != "running", "the interruption")
    assert lab.status()["state"] == "cancelled"


def test_after_a_crash_a_long_check_holds_up_no_new_launch(lab):
    lab.write("""
        async def main(run):
            jobs = [sh("adopted", "gate go"), sh("checked", "true", check=lambda _: mark("checking") or gate("go"))]
            await run.all(jobs + [sh("new", "signal go")] * is_open("resumed"))
    """)
    controller = lab.start()
    lab.wait_for("adopted")
    lab.wait_for_mark("checking")
    lab.cli.kill(controller)
    lab.open("resumed")
    assert lab.resume().json["usage"]["launches"] == 3


def test_the_default_worker_is_named_and_kept(lab):
    lab.write("async def main(run): return (await run.do(Job('job', 'Echo.'))).text")
    assert "no worker was named" in lab.cli("run", "flow.py", code=64).err
    done = lab.cli("run", "flow.py", "--id", "r", env={"INSPAN_WORKER": "cmd:cat"})
    assert "the worker is cmd:cat" in done.err
    assert lab.cli("resume", "r", "--redo", "job", env={"INSPAN_WORKER": "cmd:false"}).out == "Echo.\n"


def test_notify_gets_the_status_when_a_person_is_needed_and_at_the_end(lab):
    lab.write(ASKS)
    notices = lab.folder / "notices"
    lab.run("--notify", f"(cat; echo) >> {shlex.quote(str(notices))}", code=3)
    lab.cli("answer", "r", "q", "yes")
    assert [json.loads(line)["state"] for line in notices.read_text().splitlines()] == ["waiting", "done"]
    assert "--notify command exited with 5" in lab.resume("--notify", "exit 5").err


def test_notify_tells_of_a_decision_while_other_jobs_go_on(lab):
    lab.write("async def main(run): await asyncio.gather(run.decide('q', 'Go?'), run.do(sh('job', 'gate told')))")
    lab.run(
        "--notify",
        f'grep -o \'"state": "[a-z]*\' | head -n 1 >> {lab.folder}/marks; touch {lab.folder}/gates/told',
        code=3,
    )
    assert lab.marks == ['"state": "running']


@pytest.mark.parametrize(
    ("source", "args", "words"),
    [
        ("", ["absent.py"], "no workflow file absent.py"),
        ("async def main(run:\n", ["flow.py"], "SyntaxError"),
        ("import absent_module", ["flow.py"], "No module named 'absent_module'"),
        ("def main(run): ...", ["flow.py"], "async def main"),
        ("async def main(run, n: int): ...", ["flow.py"], "missing a required argument"),
        ("async def main(run, n: int): ...", ["flow.py", "n=x"], "valid integer"),
        ("async def main(run): ...", ["flow.py", "m=1"], "no argument 'm'"),
        ("async def main(run): ...", ["flow.py", "--worker", "clod"], "unknown worker 'clod'"),
        ("async def main(run): ...", ["flow.py", "--id", "../up"], "cannot be a run's id"),
        ("async def main(run): ...", ["flow.py", "-j", "0"], "concurrency must be"),
        ("async def main(run): ...", ["flow.py", "--max-cost", "nan"], "not a number"),
        ("async def main(run): ...", ["flow.py", "--workdir", "absent"], "not a folder"),
        ("async def main(run): Job('j', 'p', outputs=['../x'])", ["flow.py"], "stays inside out/"),
        ("async def main(run): await run.do(sh('j', '', inputs={'a': Path('absent')}))", ["flow.py"], "absent is not"),
    ],
)
def test_a_bad_call_names_its_cause_and_stores_nothing(lab, source, args, words):
    lab.write(source)
    done = lab.cli("run", *args, code=64)
    assert words in done.err
    assert "src/inspan" not in done.err
    assert stored(lab.cli) == {}


def test_a_bad_resume_changes_nothing(lab):
    lab.write("async def main(run): await run.all([sh('a', 'true'), sh('b', 'true')])")
    before = lab.run("--max-launches", "1", code=2).json
    for args in (["--redo", "c"], ["--worker", "clod"], ["--max-cost", "1", "--max-launches", "5"]):
        lab.resume(*args, code=64)
        assert lab.status() == before


@pytest.mark.parametrize("harm", ["garbage", "empty", "newer"])
def test_a_damaged_or_newer_ledger_is_named_and_left_as_it_is(lab, harm):
    lab.write("async def main(run): ...")
    lab.run()
    ledger = lab.run_folder / "ledger.sqlite"
    if harm == "newer":
        with closing(sqlite3.connect(ledger)) as connection:
            connection.execute("PRAGMA user_version = 99")
    else:
        ledger.write_bytes(b"not a database" * 500 * (harm == "garbage"))
    before = stored(lab.cli)
    for done in (lab.resume(code=64), lab.run(code=64), lab.cli("status", "r", code=64)):
        assert ("newer inspan" if harm == "newer" else "is damaged") in done.err
    assert lab.cli("status", "--json").json["runs"][0]["blocker"]["kind"] == "storage"
    assert stored(lab.cli) == before


def test_a_newer_exit_record_is_named_and_its_launch_is_not_repeated(lab):
    lab.write("async def main(run): await run.do(sh('job', 'gate go'))")
    controller = lab.start()
    record = lab.run_folder / "launches" / lab.wait_for("job").launch / "exit.json"
    lab.cli.kill(controller)
    lab.open("go")
    wait_until(record.exists, "the exit record")
    record.write_text('{"version": 2}')
    assert "newer inspan" in lab.resume(code=3).json["blocker"]["message"]
    assert lab.launched == ["job"]


def test_an_exception_in_the_workflow_shows_the_users_frames_alone(lab):
    lab.write("""
        def my_check(result):
            return {}["key"]
        async def main(run):
            await run.all([sh("job", "true", check=my_check)])
    """)
    done = lab.run(code=1)
    assert "in my_check" in done.err
    assert "in main" in done.err
    assert done.err.count('  File "') == 2
    assert done.json["blocker"]["message"] == "KeyError: 'key'"


def test_a_moved_run_with_unsettled_launches_needs_take_over(lab, tmp_path):
    lab.write("async def main(run): await run.do(sh('job', 'first_time a && gate never; true'))")
    controller = lab.start()
    lab.wait_for_signal("once-a")
    lab.cli.kill(controller)
    moved = lab.run_folder.rename(tmp_path / "moved")
    assert "--take-over" in lab.cli("resume", moved, code=64).err
    [job] = lab.cli("resume", moved, "--take-over", "--json").json["jobs"]
    assert [launch["outcome"] for launch in job["launches"]] == ["lost", "accepted"]
    wait_until(lambda: not lab.cli.leftovers(), "the old worker to end")
