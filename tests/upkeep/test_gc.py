"""gc frees what is finished, and never the only copy of any work."""

import json
import shutil
import signal
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
from ask.project import BROKEN, BUGGY, FIXED, VERIFY, make_project, read, session_of
from click.testing import CliRunner
from lab import sh
from lane.project import BUILD, PASS, SCRIPT, Project, fail
from released import assert_pinned, thaw
from support import wait_until

from inspan import Budget, Fail, JobFailed, RunPaused, open_run, runs
from inspan.cli.main import inspan
from inspan.testing import Act
from inspan.workspace import worktree

DAY = 86400
RELEASED = Path(__file__).parents[1] / "release/released/0.1"


def files_in(*folders):
    entries = (path for folder in folders for path in folder.rglob("*"))
    return {path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in entries}


def gc(cli, *flags):
    """In this process, which saves a start each time; and in a thread, since the test may have an event loop."""
    with ThreadPoolExecutor() as thread:
        call = partial(CliRunner(env=cli.env).invoke, inspan, ["gc", "--json", *flags], catch_exceptions=False)
        return json.loads(thread.submit(call).result().stdout)


def collect(cli, *flags):
    """After a dry run, which must change nothing and say the same."""
    before = files_in(cli.home, cli.cwd)
    foretold = gc(cli, "--dry-run", *flags)
    assert files_in(cli.home, cli.cwd) == before
    report = gc(cli, *flags)
    assert report == foretold | {"dry_run": False}
    assert not [it for it in report["removed"] if it["kind"] != "run" and Path(it["name"]).exists()]
    return report


def names(report, part, kind):
    return {it["name"]: it["reason"] for it in report[part] if it["kind"] == kind}


def stored_ids():
    return {run.ref for run in runs.list_runs()}


def age(run_folder, days):
    with closing(sqlite3.connect(run_folder / "ledger.sqlite")) as ledger, ledger:
        then = time.time() - days * DAY
        ledger.execute("UPDATE meta SET value = json_set(value, '$.time', ?) WHERE key = 'ending'", (then,))
        ledger.execute("UPDATE launches SET started = ?1, ended = ?1", (then,))


@pytest.mark.full
async def test_only_old_finished_runs_go(lab):
    cli, folder = lab.cli, lab.cli.home / "runs"

    async def store(name, *scripts, ends=(), **options):
        try:
            async with open_run(folder / name, **{"worker": lab.worker, "workdir": cli.cwd} | options) as run:
                for number, script in enumerate(scripts):
                    await run.do(sh(f"job{number}", script, retries=0))
        except ends:
            pass
        age(folder / name, 29 if name == "recent" else 31)

    await store("done", "mkdir $INSPAN_OUT/go; head -c 500000 /dev/zero > $INSPAN_OUT/go/a; chmod -w $INSPAN_OUT/go")
    await store("recent", "true")
    await store("source", "true")
    await store("useless", "false", ends=JobFailed)
    await store("half", "true", "false", ends=JobFailed)
    await store("spent", "true", "true", ends=RunPaused, budget=Budget(launches=1), workdir=folder / "source/launches")
    thaw(RELEASED / "run", folder / "old", {"project": cli.cwd, "state": cli.home})
    (folder / "damaged").mkdir()
    (folder / "damaged/ledger.sqlite").write_text("not a ledger")
    lab.write("async def main(run): await run.do(sh('job', 'gate go'))")
    controller = lab.start()
    lab.wait_for("job")
    assert names(gc(cli, "--dry-run", "--older-than", "0"), "kept", "run")["r"] == "it is running"
    cli.kill(controller)

    report = collect(cli)
    assert_pinned("gc", report)
    assert names(report, "removed", "run").keys() == {"done", "useless"}
    assert report["freed"] > 500_000
    kept = names(report, "kept", "run")
    assert "is damaged" in kept.pop("damaged")
    assert kept == {
        "half": "it failed, and a resume would go on from the work that it has",
        "old": "it is waiting",
        "r": "it may have workers at work",
        "recent": "it is recent",
        "source": "run spent uses its files",
        "spent": "it has spent its budget, and is unfinished",
    }
    said = cli("gc", "--older-than", "28d").out
    assert "run recent\n" in said
    assert "run old: it is waiting (to delete it: inspan rm old)" in said
    assert stored_ids() == {"damaged", "half", "old", "r", "source", "spent"}
    assert "with its unit" in cli("gc", "--older-than", "30", code=64).err
    lab.open("go")
    assert lab.resume().json["usage"]["launches"] == 1


@pytest.mark.full
def test_a_lane_goes_once_its_work_is_the_users(cli, scripted_worker):
    project = Project(cli, scripted_worker(SCRIPT))
    project.start("Add it", id="unmerged")
    project.play({"build*": Act("Done.", edits={"feature.txt": "good enough\n"}), "review*": fail("No.")})
    project.start("Add another", "--rounds", "1", id="refused", code=1)
    project.play({"build*": Act("Done.", edits={"third.txt": "good\n"})})
    project.start("Add a third", "--until", "merge", id="merged", verify="true")
    report = collect(cli, "--older-than", "0")
    assert names(report, "removed", "run").keys() == {"merged"}
    assert names(report, "kept", "run") == {
        name: f"its work on inspan/{name} is not merged or pushed" for name in ("refused", "unmerged")
    }
    assert project.git("for-each-ref", "refs/inspan/merged") == ""

    project.git("merge", "--no-edit", "inspan/unmerged")
    project.git("branch", "-D", "inspan/refused")  # Its run now has the only copy.
    assert names(collect(cli, "--older-than", "0"), "removed", "run").keys() == {"unmerged"}
    assert project.git("branch", "--format=%(refname:short)") == "main"
    assert not list(project.path.glob(".git/inspan/claims/*"))

    project.play({"build*": Act("Done.", edits={"README": "A good shop.\n", "logo": "\0one"})})
    project.start("Add a logo", id="squashed")
    project.git("merge", "--squash", "inspan/squashed")
    project.commit({"logo": "\0another"})
    assert not names(collect(cli, "--older-than", "0"), "removed", "run")
    project.git("reset", "--hard", "HEAD~")
    project.commit({"other": "Meanwhile.\n"})
    project.git("merge", "--squash", "inspan/squashed")
    project.git("commit", "-m", "Squashed")
    project.commit({"README": "A better shop.\n"})
    assert names(collect(cli, "--older-than", "0"), "removed", "run").keys() == {"squashed"}
    assert project.git("show", "inspan/squashed:README") == "A good shop."

    project.commit({"app": "def f\ndef g\n"})
    project.play({"build*": Act("Done.", edits={"app": "def f\n@guard\ndef g\n"})})
    project.start("Guard g", id="guard")
    project.commit({"app": "@guard\ndef f\ndef g\n"})
    assert not names(collect(cli, "--older-than", "0"), "removed", "run")
    project.git("merge", "--squash", "inspan/guard")
    project.git("commit", "-m", "Squashed beside a change of the base")
    assert names(collect(cli, "--older-than", "0"), "removed", "run").keys() == {"guard"}


@pytest.mark.full
def test_a_backlog_stays_while_it_has_work_or_keeps_a_task_from_being_done_again(cli, scripted_worker):
    project = Project(cli, scripted_worker({"*/build*": BUILD, "*/review*": PASS}))
    (task := cli.cwd.parent / "task.md").write_text("Add it.\n")
    start = ["backlog", task, "--verify", "true", "--worker", project.worker.name, "--json"]
    unmerged = cli(*start).json["id"]
    project.worker.play({"*/build*": Act("Done.", edits={"other.txt": "good\n"}), "*/review*": PASS})
    cli(*start, "--id", "night", "--until", "merge")
    report = collect(cli, "--older-than", "0")
    branch = project.git("branch", "--list", f"inspan/{unmerged}*")
    assert names(report, "kept", "run") == {
        unmerged: f"its work on {branch} is not merged or pushed",
        "night": f"without it, the next call with --id night would do {task} again",
    }
    project.git("merge", "--no-edit", branch)
    assert names(collect(cli, "--older-than", "0"), "removed", "run").keys() == {unmerged}
    task.unlink()
    assert names(collect(cli, "--older-than", "0"), "removed", "run").keys() == {"night"}
    assert (project.worktrees(), project.git("for-each-ref", "--format=%(refname)")) == ([], "refs/heads/main")


@pytest.mark.full
async def test_a_checkout_goes_only_if_all_in_it_is_elsewhere(cli, scripted_worker):
    project, paths = Project(cli, scripted_worker(SCRIPT)), {}
    for name in ("clean", "edited", "untracked", "stashed", "failed"):
        with pytest.raises(Fail):
            async with open_run(cli.home / "runs" / name, workdir=cli.cwd) as run, worktree(run) as tree:
                (tree.path / ("README" if name == "edited" else "new.txt")).write_text("Hours of work.\n")
                paths[name] = tree.path
                raise Fail("no")
    (paths["clean"] / "new.txt").unlink()
    project.git("stash", "-u", cwd=paths["stashed"])
    for name in paths.keys() - {"failed"}:
        shutil.rmtree(cli.home / "runs" / name)
    assert not collect(cli)["removed"]

    report = collect(cli, "--older-than", "0")
    assert {name for name, path in paths.items() if not path.exists()} == {"clean"}
    assert "has uncommitted files" in names(report, "kept", "run")["failed"]
    assert len(names(report, "kept", "checkout")) == 3
    assert "its uncommitted work is in refs/inspan/saved/" in cli("rm", "failed").err
    assert [*names(collect(cli, "--older-than", "0"), "kept", "ref").values()] == [
        "it has work that was never committed"
    ]


@pytest.mark.full
def test_sessions_keep_refused_and_undone_work_and_what_they_share(cli, scripted_worker):
    project = make_project(cli.cwd)

    def ask(text, code=0):
        worker = scripted_worker({"*": Act("Done.", edits={"auth.py": text})})
        return session_of(cli("ask", "-p", "fix it", "--verify", VERIFY, "--worker", worker.name, code=code))

    refused, undone = ask(BROKEN, code=1), ask(FIXED)
    cli("ask", "--undo", undone)
    report = collect(cli, "--older-than", "0")
    assert [it["kind"] for it in report["removed"]] == ["run", "copy"]
    assert stored_ids() == {refused}
    assert "refused" in names(report, "kept", "run")[refused]
    (set_aside,) = names(report, "kept", "work")
    assert (read(Path(set_aside, "files/auth.py")), read(project / "auth.py")) == (FIXED, BUGGY)

    worker = scripted_worker({"*": Act("Done.", edits={"auth.py": FIXED})})
    cli("ask", "--resume", refused, "-p", "again", "--verify", VERIFY, "--worker", worker.name)
    assert read(project / "auth.py") == FIXED
    shutil.rmtree(cli.home / "runs" / refused)
    assert [it["kind"] for it in collect(cli)["removed"]] == ["snapshots"]


@pytest.mark.full
def test_caches_go_unless_they_are_in_use(cli, tmp_path):
    (cli.cwd / "flow.py").write_text("async def main(run): await run.exec('echo a > $XDG_CACHE_HOME/a')")
    cli("run", "flow.py", "--sandbox", "--id", "r")
    (notes := tmp_path / "notes").mkdir()
    cli("memory", "init", "--store", notes)
    cli("memory", "search", "anything", "--store", notes, code=None)
    (cli.home / "caches/mine").mkdir()
    assert not collect(cli)["removed"]

    program = f"""if True:
        import asyncio, inspan
        async def main():
            async with inspan.open_run({str(tmp_path / "elsewhere")!r}, sandbox=True) as run:
                await run.exec("touch began; until [ -e go ]; do sleep 0.02; done")
        asyncio.run(main())
    """
    elsewhere = cli.start(under=[sys.executable, "-c", program])
    wait_until((cli.cwd / "began").exists)
    report = gc(cli, "--older-than", "0")
    assert [it["kind"] for it in report["removed"]] == ["run", "index"]
    assert [*names(report, "kept", "cache").values()] == ["it is in use"]
    (cli.cwd / "go").touch()
    cli.finish(elsewhere)
    assert [it["kind"] for it in collect(cli, "--older-than", "0")["removed"]] == ["cache"]
    assert [*cli.home.glob("caches/*")] == [cli.home / "caches/mine"]


def test_a_kill_leaves_each_run_whole_or_gone_and_the_next_gc_finishes(lab):
    lab.write("async def main(run): return (await run.do(sh('job', 'echo hello'))).text")
    lab.run()
    dies = """if True:
        import os, signal, sys
        from inspan.cli.main import main
        sys.addaudithook(lambda event, _: event == "os.rmdir" and os.kill(os.getpid(), signal.SIGKILL))
        del sys.argv[0]
        main()
    """
    lab.cli("gc", "--older-than", "0", under=[sys.executable, "-c", dies], code=-signal.SIGKILL)
    assert stored_ids() == set()
    assert [it["kind"] for it in collect(lab.cli)["removed"]] == ["leftover"]
    assert not any(lab.cli.home.glob("runs/*"))


@pytest.mark.full
def test_rm_and_cancel_take_several_runs(lab):
    cli = lab.cli
    lab.write("async def main(run): await run.do(sh('job', 'gate go'))")
    for name in "abc":
        cli("run", "flow.py", "--id", name, "--detach", *lab.flags)
    lab.wait_for("job", 3)
    done = cli("cancel", "a", "typo", "b", "--json", code=64)
    assert "there is no run 'typo'" in done.err
    assert [(it["id"], it["state"]) for it in done.json["runs"]] == [("a", "cancelled"), ("b", "cancelled")]
    assert "Nothing was deleted" in cli("rm", "a", "typo", code=64).err
    assert not gc(cli, "--older-than", "0")["removed"]
    done = cli("rm", "a", "c", "b", "a", "--json", code=64)
    assert "run c is already running" in done.err
    assert (done.json, stored_ids()) == ({"runs": [{"removed": "a"}, {"removed": "b"}]}, {"c"})
