"""A backlog on plain git, from one night to the next."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from backlog.night import by_name, states, writes
from lane.project import PASS, fail
from released import assert_pinned
from support import wait_until

from inspan import runs
from inspan.testing import Act

pytestmark = pytest.mark.full


def test_a_failed_or_waiting_task_holds_up_only_what_depends_on_it(night, project):
    night.add("asks", "approve: true")
    night.add("bad", build=Act(problem="It cannot be done."))
    night.add("behind-asks", "after: asks")
    night.add("behind-bad", "after: [bad]")
    night.add("first", "after: [zero]", "verify: test -f zero.txt", build=writes("first", cost=0.25))
    night.add("zero")
    (project.path / "README").write_text("Not committed.\n")
    dry_run = night.cli(*night.command("--dry-run", "--until", "merge"))
    assert "no task can merge into main" in dry_run.err
    project.git("restore", "README")
    plan = dry_run.out
    assert plan.index("5. zero") < plan.index("6. first") and "until: merge" in plan
    assert not (night.cli.home / "runs").exists()

    tasks = night("--until", "merge", "-j", "1", code=3)
    assert states(tasks) == {
        "asks": "waiting",
        "behind-asks": "waiting",
        "bad": "failed",
        "behind-bad": "skipped",
        "zero": "merged",
        "first": "merged",
    }
    assert night.done.json["value"]["kind"] == "backlog"
    assert_pinned("backlog", night.done.json["value"], opaque=["lane"])
    assert (tasks["first"]["cost"], tasks["first"]["lane"]["merged"]) == (0.25, project.tip())
    assert [name for name in tasks if tasks[name]["next"]] == ["asks", "bad"]
    assert [path.parent.name for path in project.worktrees()] == ["tree"] and tasks["bad"]["lane"]["worktree"]
    morning = night.cli("status").out
    assert all(text in morning for text in ("2 of 6 merged, 1 failed", "It cannot be done.", tasks["bad"]["next"]))
    assert "lane night/bad is failed" in night.cli("lane", "show", "night/bad").out

    night.cli("answer", "night", "asks/approve", "yes", code=1)
    assert night.cli("status").out.count("next: ") == 1
    night.play({"bad/build-*": writes("bad", "mended\n")})
    assert "6 of 6 merged" in project.follow(tasks["bad"]["next"]).out
    assert len(night.built) == 7 and not project.worktrees()


def test_tasks_stack_until_a_person_allows_their_merge(night, project):
    (project.path / "inspan.toml").write_text('[lane]\nverify = "test -f README"\nrounds = 1\n')
    night.add("one")
    night.add("two", "after: one")
    night.play({"two/review-1/*": fail("Say more."), "two/build-2": writes("two", "more\n")})
    tasks = night("--no-sandbox", verify=None, code=1)
    assert states(tasks) == {"one": "committed", "two": "failed"}
    project.follow(tasks["two"]["next"])
    assert (
        "first: inspan lane allow night/one" in night.cli("lane", "allow", "night/two", "--until", "merge", code=64).err
    )

    amended = night.cli("lane", "amend", "night/two", "--verify", "test -f one.txt", "--json")
    assert "--recheck" not in amended.err and amended.json["title"] == "Tasks in tasks/"
    tasks = by_name(amended.json)
    assert [it["lane"]["revisions"][-1]["verify"]["command"] for it in tasks.values()] == [
        "test -f README",
        "test -f one.txt",
    ]
    assert project.tip() == project.first and "one.txt" in project.files(tasks["two"]["lane"]["branch"])
    assert "2 of 2 merged" in night.cli("lane", "allow", "night", "--until", "merge").out
    assert (project.path / "two.txt").read_text() == "more\n" and len(night.built) == 3


def test_the_same_id_takes_up_what_has_changed(night, project):
    for name in ("done", "renamed"):
        night.add(name)
    for name in ("edited", "removed"):
        night.add(name, build=Act(problem="Unclear.", edits={"draft.txt": "half"}))
    night("--until", "merge", code=1)

    project.commit({"mine.txt": "By hand\n"})
    project.git("switch", "-c", "elsewhere")
    night.add("done", text="Write it again")
    night.add("edited", text="Write it clearly")
    night.add("new", "after: [done, called-so-now]", build=writes("new", hold=True))
    night.play({"edited~2/build-*": writes("edited")})
    (night.folder / "removed.md").unlink()
    (night.folder / "renamed.md").rename(night.folder / "called-so-now.md")
    second = night.cli.start(*night.command("--until", "merge", "--json"))
    night.worker.wait_for("new/*")
    assert "already running" in night("--until", "merge", code=64)
    night.worker.release()
    done = night.cli.finish(second)

    merged = dict.fromkeys(("called-so-now", "done", "edited", "new"), "merged")
    assert states(by_name(done.json)) == merged | {"removed": "skipped"}
    assert sorted(night.built[4:]) == ["edited~2/build-1", "new/build-1"] and "done.md has changed" in done.err
    assert {"mine.txt", "new.txt", "edited.txt"} <= {*project.files("main")} and not project.worktrees()
    assert len(project.git("for-each-ref", "refs/inspan/saved").splitlines()) == 2
    night.cli("rm", "night")
    assert not project.git("branch", "--list", "inspan/*")


def test_a_task_that_is_done_already_holds_nothing_up_and_one_that_is_removed_names_the_way_on(night, project):
    claim = Act("It is there.", files={"already-done.txt": "See README."})
    night.add("done", build=claim)
    night.add("doubted", "after: done", build=claim)
    night.script["doubted/build-1"] = night.script.pop("doubted/build-*")
    night.play({"doubted/review-1/*": fail("It is not there."), "doubted/build-2": writes("it")})
    night.add("gone", build=Act(problem="Unclear."))
    night.add("last", "after: gone")
    tasks = night("--until", "merge", code=1)
    assert states(tasks) == {"done": "merged", "doubted": "merged", "gone": "failed", "last": "skipped"}
    assert "did this already" in tasks["done"]["reason"] and tasks["done"]["lane"]["merged"] == project.first
    assert "1 of 4 merged, 1 already done, 1 failed" in night.cli("status").out
    [_, review] = [it for it in night.worker.launches if it.job.startswith("done/")]
    assert "The diff is empty" in review.prompt and project.git("rev-parse", "main^") == project.first

    (night.folder / "gone.md").unlink()
    night("--until", "merge", code=1)
    night.add("last")
    project.follow(night.done.json["blocker"]["next"])
    assert project.files("main") == [".gitignore", "README", "it.txt", "last.txt"]


def test_a_builder_sets_no_tasks_and_the_morning_names_a_skipped_test(night, project):
    night.folder = project.path / "tasks"
    project.commit({"tasks/a.md": "Do a", "tasks/b.md": "Do b", "test_a.py": "def test_a(): 1\n"})
    work = """case $INSPAN_JOB:$INSPAN_ATTEMPT in
    a/*:1) echo done | tee -a tasks/a.md tasks/b.md tasks/todo.md notes.md; sed -i '1i @skip' test_a.py;;
    a/*) rm tasks/todo.md; git checkout tasks/b.md;;
    *) mkdir tasks/done; mv tasks/b.md tasks/done;;
    esac"""
    night.play({})
    assert states(night("--until", "merge", "--builder", project.script("builder", work))) == {
        "a": "merged",
        "b": "merged",
    }
    [first, _] = next(it["launches"] for it in night.done.json["jobs"] if it["name"] == "a/build-1")
    named = [line.split(":")[0] for line in first["reason"].splitlines() if line.startswith("- ")]
    assert named == ["- tasks/b.md", "- tasks/todo.md"]
    assert "2 of 2 merged; skips tests: a" in night.cli("status").out

    project.commit({"tasks/c.md": "Do c"})
    work = "touch c; rm -f tasks/more.md; test $INSPAN_ATTEMPT = 2 || echo More > tasks/more.md"
    night("--until", "merge", "--builder", project.script("builder", work), sources=[night.folder / "c.md"])
    assert "c" in project.files("main") and not (night.folder / "more.md").exists()


def test_a_short_budget_finishes_begun_tasks_and_a_new_day_brings_more(night):
    for name in "abcd":
        night.add(name, build=writes(name, cost=1))
    night.play({f"{name}/review-*": Act(PASS, cost=1) for name in "abcd"})
    for _ in range(2):
        tasks = night("--daily-cost", "4", "-j", "4", code=2)
        assert states(tasks) == {"a": "committed", "b": "committed", "c": "waiting", "d": "waiting"}
        assert len(night.worker.launched) == 4 and tasks["d"]["lane"] is None

    with closing(sqlite3.connect(night.cli.home / "runs/night/ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE launches SET started = started - 2 * 86400")
    assert set(states(night("--daily-cost", "4")).values()) == {"committed"}


def test_a_fault_that_all_tasks_share_costs_only_a_few(night, project):
    for name in "abcde":
        night.add(name, build=Act(problem="The tests were red before."))
    assert "cannot start" in night("-j", "1", verify="./missing", code=64)
    assert night.done.err.count("trying") == 3 and not list(night.cli.home.glob("runs/*"))
    tasks = night("-j", "1", verify="false", code=3)
    assert list(states(tasks).values()) == ["failed"] * 3 + ["waiting"] * 2
    assert night.done.json["blocker"]["kind"] == "base"


def test_lanes_get_the_memory_and_a_backlog_proposes_what_it_learnt(night, project):
    project.commit({"memory/MEMORY.md": "", "memory/uploads.md": "# Uploads\n\nThe uploader retries twice.\n"})
    (project.path / "memory/MEMORY.md").unlink()
    night.cli("memory", "init", "--store", "memory")
    finding = "Every upload needs a checksum."
    lesson = {"key": "checksums", "title": "Uploads need checksums", "body": "Add one.", "quote": finding}
    night.add("a", text="Mend the uploader")
    night.play({"a/review-1/*": fail(finding), ".lessons/*": json.dumps({"proposals": [lesson]})})
    night("--max-launches", "4")
    assert all("retries twice" in it.prompt and "uploads.md" in it.prompt for it in night.worker.launches)
    assert night.worker.launches[0].prompt.count("Mend the uploader") == 1
    assert night.done.json["value"]["lessons"] == []

    for _ in range(2):
        night("--max-launches", "9")
    [candidate] = night.cli("memory", "inbox", "--json").json["candidates"]
    assert (candidate["evidence"][0]["quote"], len(night.worker.launched)) == (finding, 5)
    assert night.done.json["value"]["lessons"] == ["checksums"] and not (project.path / "memory/checksums.md").exists()

    project.play({})
    project.start("Speed the uploader up")
    assert all("retries twice" in it.prompt for it in night.worker.launches[-2:])


@pytest.mark.full
def test_the_users_daily_limit_holds_every_task_and_no_task_can_lift_it(night):
    settings = Path(night.cli.env["HOME"], ".config/inspan/inspan.toml")
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text("max-daily-cost = 0")
    night.add("a", "max-daily-cost: 100")
    night.add("b")
    assert "cannot set `max-daily-cost`" in night(code=64)
    night.add("a")
    tasks = night("--no-wait", code=3)
    assert (night.done.json["blocker"]["kind"], night.built) == ("daily", [])
    assert not any(task["next"] for task in tasks.values())
    settings.write_text("max-daily-cost = 50")
    assert set(states(night()).values()) == {"committed"}


def test_a_task_that_met_uncommitted_changes_merges_in_the_same_night_once_they_are_gone(night, project):
    night.add("early")
    night.add("follows", "after: early")
    night.add("slow", build=writes("slow", hold=True))
    (project.path / "README").write_text("Half an edit.\n")
    controller = night.cli.start(*night.command("--json", "--until", "merge", "-j", "1"))
    night.worker.wait_for("slow/*")  # There is room for it only once the first has stopped.
    status = runs.find(night.cli.home / "runs/night").overview

    wait_until(lambda: status()["needs"])
    assert [it["next"] for it in status()["needs"]] == ["inspan wait night; inspan resume night"]
    assert status()["result"] == "1 of 3 waiting, 1 begun, 1 to do"
    project.commit({"README": "A whole edit.\n"})
    night.worker.release()

    assert {*states(by_name(night.cli.finish(controller).json)).values()} == {"merged"}
    assert sorted(night.built) == ["early/build-1", "follows/build-1", "slow/build-1"]
    assert (project.path / "README").read_text() == "A whole edit.\n"
    assert re.search(rf"follows +merged .* main at {project.tip():.12}", night.cli("status", "night").out)
    assert "name night alone" in night.cli("resume", "night/early", code=64).err


def test_a_reviewer_that_the_budget_cannot_hold_is_refused_before_a_build_is_paid_for(night, project):
    night.add("one")
    flags = ("--reviewer", "cmd:true", "--max-cost", "5")

    for refusal in (night(*flags, code=64), night(*flags, "--dry-run", code=64), project.start("A", *flags, code=64)):
        assert "cmd:true cannot review: its price is unknown" in refusal
    assert (night.built, night.cli("status", "--json").json) == ([], {"runs": []})
