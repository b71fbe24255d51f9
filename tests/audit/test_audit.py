import json
import os
import signal
from pathlib import Path

import psutil
import pytest
from ask.project import BROKEN, BUG, BUGGY, FIXED, VERIFY, findings, make_project, read, shell_worker
from released import assert_pinned
from support import wait_until
from workspace.folders import state, write

from inspan import BadCall, open_run, runs
from inspan.audit import AuditFailed, audit
from inspan.testing import Act

GOOD = Act("Edited db.py.", edits={"auth.py": FIXED})
BAD = Act("All tests pass.", edits={"auth.py": BROKEN, "notes.txt": "", "junk/x.py": "", ".gitignore": ""})
PASS = '{"verdict": "pass", "findings": []}'
FAIL = '{"verdict": "fail", "findings": ["It has no test."]}'
MINOR = {"title": "The password is in the source", "severity": "low", "line": 1, "evidence": '"root": "secret"'}


@pytest.fixture
def project(cli):
    return make_project(cli.cwd)


def report_of(cli, worker, *flags, code=0):
    return cli("audit", "--worker", getattr(worker, "name", worker), "--json", *flags, code=code).json["value"]


def test_the_worst_finding_is_repaired_on_proof(cli, project, scripted_worker):
    worker = scripted_worker({"audit": findings(MINOR, {"line": 99}, {}), "repair/1": GOOD})
    reviewer = scripted_worker({"review/*": PASS})
    flags = ("auth.py", "--focus", "logins", "--fix", "--verify", VERIFY, "--reviewer", reviewer.name)
    report = report_of(cli, worker, *flags, "--id", "a")

    assert_pinned("audit", report, opaque=["anchors"])
    worst, minor = report["findings"]
    assert (worst["severity"], worst["line"], minor["severity"], minor["repair"]) == ("critical", 5, "low", None)
    repair = worst["repair"]
    assert (repair["status"], repair["changed_files"], repair["review"]) == ("verified", ["auth.py"], json.loads(PASS))
    assert repair["verify"] == {"command": VERIFY, "passed": True, "output": ""}
    assert f"-    {BUG}" in repair["diff"] and read(project / "auth.py") == FIXED
    asked, repairing = (launch.prompt for launch in worker.launches)
    assert "logins" in asked and "test_auth.py" not in asked and MINOR["title"] in repairing
    (review,) = reviewer.launches
    assert f"-    {BUG}" in review.prompt and MINOR["title"] not in review.prompt
    assert cli("resume", "a", "--json").json["value"] == report and len(worker.launches) == 2


@pytest.mark.full
@pytest.mark.parametrize(("status", "check"), [("unverified", "true"), ("failed", "! grep more notes.txt")])
def test_a_repair_is_not_called_verified_beside_files_that_verify_has_not_passed(
    cli, project, tmp_path, scripted_worker, status, check
):
    write(tmp_path, {"saves": f"echo more >> {project}/notes.txt"})
    worker, verify = scripted_worker({"audit": findings({}), "repair/1": GOOD}), f"sh {tmp_path}/saves; {check}"
    (finding,) = report_of(cli, worker, "--fix", "--verify", verify, code=int(status == "failed"))["findings"]
    repair, is_kept = finding["repair"], read(project / "auth.py") == FIXED
    assert repair["status"] == status and "notes.txt" in repair["reason"]
    assert is_kept == repair["verify"]["passed"] == (status == "unverified")


def test_repairs_are_judged_one_by_one_and_say_when_they_are_unverified(cli, project, scripted_worker):
    worker = scripted_worker({"audit": findings({}, MINOR), "repair/1": GOOD, "repair/2": "I fixed it."})
    done = cli("audit", "--worker", worker.name, "--fix", "--top", "5", code=1)
    assert "Repaired, but unverified" in done.out and "no file was changed" in done.out
    assert done.out.endswith("2 findings, 1 repaired but unverified, 1 not repaired.\n")
    assert read(project / "auth.py") == FIXED


@pytest.mark.parametrize(
    ("answer", "code"),
    [(findings(), 0), ("It all looks bad.", 1), (findings({"evidence": "eval(x)"}), 1), (Act(problem="no"), 1)],
    ids=["clean", "prose", "invented", "gave up"],
)
def test_no_repair_starts_without_an_accepted_finding(cli, project, scripted_worker, answer, code):
    worker = scripted_worker({"audit": answer, "repair/*": GOOD})
    report = report_of(cli, worker, "--fix", code=code)
    assert (report["findings"], set(worker.launched)) == ([], {"audit"})
    assert report["status"] == ("failed" if code else "succeeded")


@pytest.mark.parametrize(
    ("claim", "accepted"),
    [
        ({"evidence": f"def login(name, password):\n{BUG}", "file": "./auth.py"}, True),
        ({"evidence": " \n"}, False),
        ({"evidence": BUG.upper()}, False),
        ({"file": "test_auth.py"}, False),
        ({"file": "../outside.py"}, False),
        ({"file": "link.py"}, False),
        ({"file": ".env", "evidence": "KEY=1"}, False),
        ({"file": "nul\0.py"}, False),
    ],
)
async def test_evidence_must_be_a_quote_from_that_file(project, scripted_worker, tmp_path, claim, accepted):
    write(tmp_path, {"outside.py": BUG})
    (project / "link.py").symlink_to("../outside.py")
    worker = scripted_worker({"audit": [findings(claim), findings()]})
    async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
        found = [(it["file"], it["line"]) for it in (await audit(run))["findings"]]
    assert found == ([("auth.py", 5)] if accepted else [])
    assert accepted or "is rejected" in worker.launches[1].prompt


def test_an_audit_that_edits_fails_at_once_and_can_be_done_again(cli, project, tmp_path):
    write(project, {f"lib/m{number}.py": "" for number in range(240)})
    script = f"[ -e {tmp_path}/jobs ] || touch x; echo $INSPAN_JOB >> {tmp_path}/jobs; echo '{findings({})}'"
    worker = shell_worker(tmp_path, script)
    report = report_of(cli, worker, "--id", "a", "-j", "1", code=1)
    assert report["error"].endswith(": x") and report["findings"] == [] and not (project / "x").exists()
    assert read(tmp_path / "jobs").count("audit/1") == 1 and "audit/7" not in read(tmp_path / "jobs")
    assert len(cli("resume", "a", "--redo", "audit", "--json").json["value"]["findings"]) == 1


@pytest.mark.parametrize("judge", ["verify", "reviewer", "no review"])
def test_a_bad_repair_leaves_no_trace(cli, project, scripted_worker, judge):
    before = state(project)
    worker = scripted_worker({"audit": findings({}), "repair/1": BAD})
    reviewer = scripted_worker({"review/*": FAIL if judge == "reviewer" else Act(problem="cannot read")})
    flags = ("--verify", VERIFY) if judge == "verify" else ("--reviewer", reviewer.name)
    repair = report_of(cli, worker, "--fix", *flags, code=1)["findings"][0]["repair"]
    assert state(project) == before
    assert (repair["status"], repair["kept"]) == ("failed", []) and "return False" in read(Path(repair["patch"]))
    if judge == "no review":
        assert "cannot read" in repair["reason"] and worker.launched == ["audit", "repair/1"]
    else:
        assert {"verify": "locked out", "reviewer": "It has no test."}[judge] in worker.launches[-1].prompt


@pytest.mark.parametrize(("second", "code", "reviews"), [(Act("It is fine."), 1, 1), (Act(edits={"t.py": ""}), 0, 2)])
def test_a_failed_review_stands_until_the_diff_changes(cli, project, scripted_worker, second, code, reviews):
    worker = scripted_worker({"audit": findings({}), "repair/1": [GOOD, second]})
    log = project.parent / "reviews"
    script = f"echo >> {log}; [ $(wc -l < {log}) = 1 ] && echo '{FAIL}' || echo '{PASS}'"
    report_of(cli, worker, "--fix", "--id=a", "--reviewer", shell_worker(project.parent, script), code=code)
    assert read(log) == "\n" * reviews
    if code:  # A person who asks for the repair again gets a fresh review.
        worker.play({"repair/1": GOOD})
        cli("resume", "a", "--redo", "repair/1")


def test_a_refused_repair_is_applied_if_a_recheck_accepts_it(cli, project, scripted_worker, tmp_path):
    worker = scripted_worker({"audit": findings({}), "repair/1": GOOD})
    report_of(cli, worker, "--fix", "--verify", "test -e ../go", "--id", "a", code=1)
    (tmp_path / "go").touch()
    assert "Repaired and verified" in cli("resume", "a", "--recheck").out and len(worker.launches) == 4
    assert read(project / "auth.py") == FIXED


def test_a_recheck_keeps_the_findings_and_runs_verify_again(cli, project, scripted_worker, tmp_path):
    worker = scripted_worker({"audit": [findings({}), findings()], "repair/1": GOOD})
    report = report_of(cli, worker, "--fix", "--verify", "test ! -e ../stop", "--id", "a")
    assert cli("resume", "a", "--recheck", "--json").json["value"] == report and len(worker.launches) == 2
    (tmp_path / "stop").touch()
    repair = cli("resume", "a", "--recheck", "--json", code=1).json["value"]["findings"][0]["repair"]
    assert (repair["status"], repair["verify"]["passed"], repair["kept"]) == ("failed", False, ["auth.py"])


def test_a_second_audit_neither_counts_nor_undoes_the_repair_of_the_first(cli, project, scripted_worker):
    worker = scripted_worker({"audit": [findings({}), findings(MINOR)], "repair/1": [GOOD, "Nothing to do."]})
    report_of(cli, worker, "--fix", "--id", "a")
    repair = cli("resume", "a", "--redo", "audit", "--json", code=1).json["value"]["findings"][0]["repair"]
    assert (repair["changed_files"], read(project / "auth.py")) == ([], FIXED)


def test_an_id_that_audited_another_folder_is_refused(cli, project, scripted_worker, tmp_path):
    worker = scripted_worker({"audit": findings({})})
    report = report_of(cli, worker, "--id", "a")
    write(tmp_path, {"other/b.py": "b = 1"})
    assert (
        f"an audit of {project}"
        in cli("audit", "--id", "a", "--worker", worker.name, "--workdir=../other", code=64).err
    )
    assert report_of(cli, worker, "--id", "a") == report and worker.launched == ["audit"]


async def test_a_later_wording_of_the_prompts_launches_nothing_again(project, scripted_worker, tmp_path, monkeypatch):
    worker = scripted_worker({"audit": findings({}), "repair/1": GOOD})
    for _ in range(2):
        async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
            await audit(run, fix=True)
        for prompt in ("_AUDIT", "_REPAIR"):
            monkeypatch.setattr(f"inspan.audit.prompts.{prompt}", "Other words.")
    assert worker.launched == ["audit", "repair/1"]


async def test_one_path_is_not_taken_for_its_letters(project, scripted_worker, tmp_path):
    with pytest.raises(BadCall, match="must be a list"):
        async with open_run(tmp_path / "run", workdir=project, worker=scripted_worker()) as run:
            await audit(run, "auth.py")


async def test_a_large_scope_is_read_in_parallel_and_one_failure_stops_all_repair(project, scripted_worker, tmp_path):
    write(project, {f"lib/m{number}.py": "x = 1\n" for number in range(90)} | {"lib/image": b"\0"})
    worker = scripted_worker({"audit/1": findings({}), "audit/2": Act(problem="no"), "audit/3": findings({})})
    with pytest.raises(AuditFailed) as failure:
        async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
            await audit(run, fix=True)
    assert [it["repair"] for it in failure.value.report["findings"]] == [None]
    assert sorted(worker.launched) == ["audit/1", "audit/2", "audit/3"]
    listed = [line for it in worker.launches for line in it.prompt.partition("Files:\n")[2].splitlines()]
    assert len(listed) == len(set(listed)) == 95 and not {"- .env", "- lib/image"} & set(listed)

    worker.play({"*": Act(findings(), hold=True)})
    run = runs.create(audit, options=runs.Options(workdir=project, worker=worker.name))
    assert run.settings.flow == "inspan.audit:audit"
    run.detach()
    worker.wait_for(count=6)
    await run.cancel()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["missing.py"], "does not exist"),
        ([".env"], "is ignored"),
        ([".."], "outside the workspace"),
        (["--verify", "true"], "add --fix"),
        (["--commit"], "add --fix"),
        (["--since", "nowhere"], "no such commit"),
        (["--fix", "--top", "0"], "1 or more"),
        (["--fix", "--reviewer", "nobody"], "unknown worker"),
        (["--fix", "--reviewer", "cmd:false", "--max-cost", "5"], "cannot be the reviewer"),
        (["--sarif", "no/such/file"], "no folder"),
        (["--temporal", "localhost:1", "--blobs", "blobs"], "on this machine"),
        (["--markdown", "same", "--sarif", "same"], "the same file"),
        (["--queue", "q"], "on this machine"),
    ],
)
def test_a_bad_call_says_why_and_leaves_no_run(cli, project, flags, cause):
    assert cause in cli("audit", "--worker", "cmd:false", *flags, code=64).err
    assert runs.list_runs() == []


def test_help_offers_no_flag_that_is_refused(cli):
    offered = cli("audit", "--help").out
    assert not any(flag in offered for flag in ("--temporal", "--blobs", "--queue", "--lost-after"))
    assert "--temporal" in cli("run", "--help").out


def test_the_projects_own_modules_are_never_imported(cli, project, scripted_worker):
    cli.warm = False
    trap = "open(__file__ + '.ran', 'w')"
    write(project, {f"{name}.py": trap for name in ("pydantic", "fractions", "decimal", "uuid", "zoneinfo")})
    report_of(cli, scripted_worker({"audit": findings()}), "--id", "a", code=None)
    cli("resume", "a", code=None)
    assert not list(project.glob("*.ran"))


@pytest.mark.parametrize("stage", ["audit", "repair/1", "verify", "review/*"])
def test_killed_at_any_stage_it_is_finished_with_no_launch_repeated(cli, project, scripted_worker, tmp_path, stage):
    acts = {"audit": Act(findings({})), "repair/1": GOOD}
    worker = scripted_worker({job: Act(it.text, edits=it.edits, hold=job == stage) for job, it in acts.items()})
    wait = f"while [ ! -e {tmp_path}/go ]; do sleep 0.02; done"
    reviewer = shell_worker(
        tmp_path, f"echo >> {tmp_path}/reviews; {wait if stage == 'review/*' else ':'}; echo '{PASS}'"
    )
    verify = f"date +%N > test.log; echo >> {tmp_path}/verifying; {wait if stage == 'verify' else ':'}; {VERIFY}"
    process = cli.start("audit", "--fix", "--id=a", "--worker", worker.name, "--verify", verify, "--reviewer", reviewer)
    marker = {"verify": "verifying", "review/*": "reviews"}.get(stage)
    wait_until((tmp_path / marker).exists) if marker else worker.wait_for(stage)
    cli.kill(process)

    resumed = cli.start("resume", "a", "--json", cwd=tmp_path)
    wait_until(lambda: stage != "review/*" or any(it["adopted"] for it in runs.find("a").launches()))
    worker.release()
    (tmp_path / "go").touch()
    repair = cli.finish(resumed).json["value"]["findings"][0]["repair"]
    assert (repair["status"], repair["changed_files"]) == ("verified", ["auth.py"])
    assert (worker.launched, read(tmp_path / "reviews")) == (["audit", "repair/1"], "\n")
    assert read(tmp_path / "verifying").count("\n") == (2 if stage == "verify" else 1)


def test_a_repair_stops_at_the_users_change_to_the_same_line_and_keeps_both(cli, project, scripted_worker):
    worker = scripted_worker({"audit": findings({}), "repair/1": Act(edits={"auth.py": FIXED, "t.py": ""}, hold=True)})
    process = cli.start("audit", "--fix", "--id", "a", "--worker", worker.name, "--json")
    worker.wait_for("repair/1")
    assert read(project / "auth.py") == BUGGY
    write(project, {"auth.py": BROKEN})
    before = state(project)
    worker.release()
    repair = cli.finish(process, code=1).json["value"]["findings"][0]["repair"]
    assert (repair["status"], state(project)) == ("failed", before) and "t.py" in read(Path(repair["patch"]))

    write(project, {"auth.py": f"# mine\r\n{BUGGY}"})
    cli("resume", "a")
    assert (read(project / "auth.py"), worker.launched) == (f"# mine\r\n{FIXED}", ["audit", "repair/1"])


def test_a_repair_whose_machine_went_down_still_counts(cli, project, tmp_path):
    write(tmp_path, {"fixed.py": FIXED})
    script = f"""
        [ $INSPAN_JOB = audit ] && echo '{findings({})}' && exit
        [ -e {tmp_path}/pid ] && exit
        cp ../fixed.py auth.py; cd {tmp_path}; echo $$ > pid.new; mv pid.new pid; exec sleep 600"""
    process = cli.start("audit", "--fix", "--id", "a", "--worker", shell_worker(tmp_path, script), "--verify", VERIFY)
    wait_until((tmp_path / "pid").exists)
    cli.kill(process)
    worker = psutil.Process(int(read(tmp_path / "pid")))
    for pid in (worker.ppid(), worker.pid):
        os.kill(pid, signal.SIGKILL)
    repair = cli("resume", "a", "--json").json["value"]["findings"][0]["repair"]
    assert (repair["status"], repair["changed_files"]) == ("verified", ["auth.py"])
