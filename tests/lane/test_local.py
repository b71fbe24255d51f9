"""Lanes on plain git: what each stage must prove."""

import shlex
from pathlib import Path

import pytest
from lane.project import BUILD, PASS, fail

from inspan import BadCall, open_run, runs
from inspan.lane import Lane, LaneFailed, run_lane
from inspan.lane.wording import prompts
from inspan.testing import Act


def test_a_lane_leaves_a_reviewed_commit_and_the_checkout_alone(project):
    project.play({"build*": Act("See the picture.", edits={"feature.txt": "good\n"}, files={"shots/a.png": "pixels"})})
    (project.path / "README").write_text("half an edit")
    report = project.start("Add the feature")["value"]

    [revision] = report["revisions"]
    assert (report["stage"], report["shipped"], report["head"]) == ("done", "commit", project.tip("inspan/one"))
    assert revision["verify"]["passed"] and revision["reviews"][0]["verdict"] == "pass"
    message = project.git("log", "-1", "--format=%B", "inspan/one")
    assert message == "Add the feature\n\nSee the picture.\n\nInspan-Run: one"
    assert (project.tip(), project.git("status", "--short"), project.worktrees()) == (project.first, "M README", [])
    reviewer = project.worker.launches[1]
    assert project.worker.launched == ["build-1", "review-1/1"]
    assert "Add the feature" in reviewer.prompt
    assert "+good" in (reviewer.folder / "in/change.diff").read_text()
    assert (reviewer.folder / "in/handoff.md").read_text() == "See the picture."
    assert (reviewer.folder / "in/handoff/shots/a.png").read_text() == "pixels"
    shown = project.cli("lane", "show", "one").out
    assert all(text in shown for text in ("lane one is done", report["head"][:12], "See the picture.", "a.png"))


def test_a_lane_in_another_workdir_ends_with_the_command_that_merges_it(project, tmp_path):
    project.play({})
    flags = ("--verify", "true", "--worker", project.worker.name, "--workdir", project.path)
    done = project.cli("lane", "start", "Task", *flags, cwd=tmp_path)
    merged = project.cli(*shlex.split(done.out.partition("to merge it: inspan ")[2]))
    assert (project.path / "feature.txt").exists() and "to merge it" not in merged.out


def test_a_builder_is_not_believed(project):
    """It changes nothing; then it passes only thanks to a file that git ignores; then it does the work."""
    ignored = Act("All tests pass.", edits={"other.txt": "x", "good.cache": "good"})
    project.play({"build*": ["All done.", ignored, BUILD]})
    status = project.start("Task", verify="grep -qs good feature.txt good.cache")

    launches = status["jobs"][0]["launches"]
    assert [launch["outcome"] for launch in launches] == ["rejected", "rejected", "accepted"]
    assert "nothing was changed" in launches[0]["reason"]
    assert "exited with 2" in project.worker.launches[2].prompt
    assert project.worker.launched.count("review-1/1") == 1


def test_findings_go_back_until_the_rounds_are_spent_and_faults_spend_none(project, scripted_worker):
    faults = [Act(fail="crash"), Act(fail="limit"), fail(), fail("Too slow.")]
    strict = scripted_worker({"review-1/*": faults, "review-2/*": fail("Still slow."), "*": PASS})
    project.play({f"build-{n}": Act(edits={"feature.txt": f"good {n}"}) for n in (1, 2, 3)})
    reviewers = ("--reviewer", project.worker.name, "--reviewer", strict.name)
    project.start("Task", *reviewers, "--rounds", "2", "--until", "merge", code=3)
    status = project.resume(code=1)

    assert "Still slow." in status["blocker"]["message"]
    assert status["blocker"]["next"] == "inspan lane allow one --rounds 3"
    assert project.worker.launched == ["build-1", "review-1/1", "build-2", "review-2/1"]
    assert "- Too slow." in project.worker.launches[2].prompt
    assert "Too slow." not in project.worker.launches[3].prompt
    assert (project.tip(), status["value"]["shipped"], project.worktrees()) == (project.first, None, [])

    project.follow(status["blocker"]["next"])
    assert (project.path / "feature.txt").read_text() == "good 3"


def test_a_commit_that_failed_is_reviewed_again_only_with_its_findings(project):
    project.play({"review-1/*": fail("Too slow."), "build-2": "It is fast enough."})
    first, second = project.start("Task")["value"]["revisions"]
    reviewer = project.worker.launches[3]
    assert first["commit"] == second["commit"] and "- Too slow." in reviewer.prompt
    assert (reviewer.folder / "in/handoff.md").read_text() == "It is fast enough."


def test_a_reviewer_that_edits_the_change_gives_no_verdict(project):
    project.play({"review*": [Act(PASS, edits={"feature.txt": "good, and mended"}), PASS]})
    status = project.start("Task")
    assert [launch["outcome"] for launch in status["jobs"][1]["launches"]] == ["rejected", "accepted"]
    assert project.git("show", "inspan/one:feature.txt") == "good"


def test_only_a_person_widens_authority_and_a_moved_head_is_reviewed_again(project):
    project.start("Task")
    assert project.resume()["value"]["shipped"] == "commit"
    assert "other arguments" in project.start("Task", "--until", "merge", code=64)
    project.cli("lane", "allow", "one", "--until", "merge", env={"INSPAN_LAUNCH": "1"}, code=64)
    assert "no remote named origin" in project.allow("--until", "pr", code=64)
    assert project.tip() == project.first

    project.git("switch", "inspan/one")  # And the person stays on it.
    moved = project.commit({"extra.txt": "unreviewed"})
    report = project.allow("--until", "merge")["value"]
    assert [(it["origin"], len(it["reviews"])) for it in report["revisions"]] == [("built", 1), ("moved", 1)]
    assert "+unreviewed" in (project.worker.launches[-1].folder / "in/change.diff").read_text()
    assert (project.tip(), project.git("branch", "--show-current")) == (moved, "inspan/one")
    assert "only widens" in project.allow("--until", "commit", code=64)

    [amendment] = [entry for entry in runs.find("one").journal() if entry["kind"] == "amend"]
    assert '"until": "merge"' in amendment["text"]


def test_an_approval_is_bound_to_the_commit(project):
    status = project.start("Task", "--approve", "--until", "merge", code=3)
    [decision] = status["decisions"]
    assert status["value"]["head"][:12] in decision["question"]
    assert "+good" in Path(decision["files"]["change.diff"]).read_text()

    moved = project.commit({"extra.txt": "slipped in"}, cwd=status["value"]["worktree"])
    status = project.cli("answer", "one", "approve", "yes", "--json", code=3).json
    assert [it["name"] for it in status["decisions"]] == ["approve-2"]
    status = project.cli("answer", "one", "approve-2", "no", "--json", code=1).json
    assert (project.tip(), status["blocker"]["next"]) == (project.first, "inspan resume one --redo approve-2")

    project.follow(status["blocker"]["next"], code=3)
    report = project.cli("answer", "one", "approve-2", "yes", "--json").json["value"]
    assert [it["approved"] for it in report["revisions"]] == [False, True]
    assert project.tip() == moved


@pytest.mark.parametrize("by_name", [True, False])
def test_a_task_has_one_title_however_its_file_was_saved(project, tmp_path, by_name):
    text = "\ufeff\r\n---\r\nlabels: bug\r\n---\r\n\r\n#\xa0Add it\r\n\r\nAll of it.\r\n"
    (tmp_path / "task.md").write_bytes(text.encode())
    status = project.start("@../task.md" if by_name else text, "--max-launches", "0", "--timeout", "5m", code=2)
    assert status["value"]["title"] == "Add it" and status["value"]["task"].endswith("Add it\n\nAll of it.")


def test_lanes_run_side_by_side_and_merge_in_turn(project):
    builder = project.script("builder", 'echo good > "file-$INSPAN_LAUNCH"')
    project.play({"review*": Act(PASS, hold=True)})
    log = project.path.parent / "verified"
    options = ("Task", "--builder", builder, "--until", "merge")
    commands = [project.command("start", *options, id=id, verify=f"ls file-* | wc -l >> {log}") for id in "abc"]
    controllers = [project.cli.start(*command) for command in commands]
    project.worker.wait_for("review*", 3)
    project.worker.release()
    for controller in controllers:
        project.cli.finish(controller)

    assert len(list(project.path.glob("file-*"))) == 3
    counts = log.read_text().split()  # Those in between depend on who shares a batch.
    assert (counts[:6], counts[-1]) == ([*"000111"], "3")
    assert (project.git("status", "--short"), project.worktrees()) == ("", [])


def test_partial_work_has_no_closing_keyword_in_any_commit(project):
    work = "echo good > feature.txt; git add .; git commit -qm 'Fixes #7'; echo 2 > two; echo 'This closes: #7.'"
    project.start("Resolve #7", "--part-of", "--builder", project.script("builder", work))
    assert project.git("log", "--format=%B", "main..inspan/one") == "Refs #7\n\nThis refs: #7.\n\nInspan-Run: one"
    assert project.git("ls-tree", "--name-only", "inspan/one").split() == [".gitignore", "README", "feature.txt", "two"]


def test_shell_characters_stay_text(project):
    task, base = "--x $(touch pwned) `touch pwned`; {0} %s 'é\"\n# second line", "b;$(touch${IFS}pwned)&'\""
    project.git("branch", base)
    report = project.start("--base", base, "--until", "merge", "--", task, id="a..b.lock")["value"]
    assert task in project.worker.launches[0].prompt
    assert project.git("log", "-1", "--format=%s", project.tip(base)) == task.partition("\n")[0]
    assert report["merged"] == project.tip(base) != project.tip("main")
    assert not list(project.path.parent.rglob("pwned"))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((), "exactly one of"),
        ((" ",), "not empty"),
        (("caf\udce9",), "must be UTF-8"),
        (("Task", "--rounds", "0"), "1 or more"),
        (("@absent.md",), "cannot read absent.md"),
        (("Task", "--timeout", "inf"), "is not a time"),
        (("Task", "--verify", "caf\udce9"), "needs a command"),
        (("Task", "--verify", ".venv/bin/pytest", "--detach"), "verify cannot start"),
        (("Task", "--verify", "python3 -m no_such_runner"), "Make them with --setup"),
        (("Task", "--verify", "date +%N > README"), "rewrites README each time"),
        (("Task", "--verify", "cd $HOME/../project && true"), "any change would pass"),
        (("Task", "--setup", "echo No network; exit 7"), "exited with 7\nNo network"),
        (("Task", "--setup", "pip install -e '.[dev]'"), "your own Python environment"),
        (("Task", "--copy", ".env"), ".env does not exist"),
        (("Task", "--copy", "README"), "git tracks README"),
        (("Task", "--copy", "../user"), "inside"),
        (("Task", "--reviewer", "nobody"), "unknown worker"),
        (("Task", "--base", "main~0"), "no branch 'main~0'"),
        (("Task", "--repo", ".."), "not in a git checkout"),
        (("Task", "--until", "pr", "--base", "main"), "no remote named origin"),
    ],
)
def test_a_bad_call_says_why_and_leaves_nothing(project, args, message):
    assert message in project.start(*args, code=64)
    assert not [*project.cli.home.glob("runs/*"), *project.cli.home.glob("worktrees/[!.]*")]
    assert project.git("branch", "--format=%(refname:short)") == "main"


def test_with_no_worker_no_branch_is_made(project):
    assert "no worker was named" in project.cli("lane", "start", "Task", "--verify", "true", code=64).err
    assert project.git("branch", "--format=%(refname:short)") == "main"


async def test_a_builder_is_looked_for_before_a_branch_is_made(project, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPAN_WORKER", "nobody")
    with pytest.raises(BadCall, match="unknown worker"):
        async with open_run(tmp_path / "run", workdir=project.path) as run:
            await run_lane(run, Lane("Task", verify="true", reviewers=[project.worker]))
    assert not project.git("for-each-ref", "refs/heads/inspan", "refs/inspan")


@pytest.mark.full
def test_a_workflow_runs_a_lane_for_each_item_and_goes_past_a_failure(project):
    flow = project.path.parent / "nightly.py"
    flow.write_text("""
import asyncio
from inspan.lane import Lane, LaneFailed, run_lane

async def one(run, test):
    try:
        spec = Lane(f"Mend {test}", verify="true", until="merge", rounds=1)
        return (await run_lane(run.scope(test), spec)).shipped
    except LaneFailed as failure:
        return failure.report.revisions[-1].reviews[0].findings

async def main(run):
    return await asyncio.gather(*(one(run, test) for test in ("t.py::a", "t.py::b", "t.py::c")))
""")
    builds = {f"t.py::{name}/build-1": Act(edits={name: "mended"}) for name in "abc"}
    project.worker.play(builds | {"t.py::b/review*": fail("No."), "*": PASS})
    command = ("run", flow, "--id", "night", "--worker", project.worker.name, "--json")
    assert project.cli(*command).json["value"] == ["merge", ["No."], "merge"]
    assert project.git("ls-files").split() == [".gitignore", "README", "a", "c"]
    assert project.cli(*command).json["usage"]["launches"] == 6
    assert "not a lane" in project.cli("lane", "show", "night", code=64).err


async def test_no_proof_outlives_its_task_or_its_verify_command(project, tmp_path):
    async def lane(task, verify, **more):
        async with open_run(tmp_path / "run", workdir=project.path, worker=project.worker) as run:
            return await run_lane(run, Lane(task, verify=verify, rounds=1, **more))

    await lane("Task", "true")
    with pytest.raises(LaneFailed, match=r"`test -e other\.txt` exited with 1"):
        await lane("Task", "test -e other.txt")
    assert project.worker.launched == ["build-1", "review-1/1"]

    project.play({"build*": Act(edits={"other.txt": "x"})})
    report = await lane("Another task", "true")
    assert "other.txt" in project.git("ls-tree", "--name-only", report.head)
    assert ["Another task" in launch.prompt for launch in project.worker.launches] == [False, False, True, True]
    assert (await lane("Another task", "true", part_of=True)).part_of


async def test_a_release_that_rewords_the_prompts_repeats_no_launch(project, tmp_path, monkeypatch):
    """As after a crash: each job has finished, but the step that holds its result has not."""
    for redo in ([], ["review-1/1/verdict", "build-1/proof"]):
        async with open_run(tmp_path / "run", workdir=project.path, worker=project.worker, redo=redo) as run:
            await run_lane(run, Lane("Task", verify="true"))
        for prompt in ("_BUILD", "_REVIEW"):
            monkeypatch.setattr(prompts, prompt, "In other words: {task}")
    assert project.worker.launched == ["build-1", "review-1/1"]
