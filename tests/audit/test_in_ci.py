"""An audit that runs unattended: what it reads, what it says it did not, and when it fails the build."""

import codecs

import pytest
from ask.project import BUGGY, FIXED, findings, make_project, read
from workspace.folders import git, write

from inspan import BadCall, InspanError, open_run, runs
from inspan.audit import AuditFailed, audit, markdown, sarif
from inspan.testing import Act


@pytest.fixture
def project(cli):
    return make_project(cli.cwd)


def files_of(launch):
    return [line[2:] for line in launch.prompt.partition("Files:\n")[2].splitlines() if line.startswith("- ")]


@pytest.mark.full
def test_the_same_id_reads_again_only_if_others_changed_the_code(cli, project, scripted_worker):
    worker = scripted_worker(
        {"audit": [findings(), findings({}, {"title": "Too"})], "repair/1": Act(edits={"auth.py": FIXED})}
    )
    nightly = (
        "audit",
        "--id=nightly",
        "--worker",
        worker.name,
        "--max-launches=1",
        "--fail-on=high",
        "--markdown=a.md",
    )
    assert cli(*nightly).out == "No findings.\n"
    write(project, {"auth.py": f"{BUGGY}\n"})
    changed = cli(*nightly, code=1)
    assert changed.out.endswith("2 findings.\n") and "(auth.py)" in changed.err and "now nightly.1" in changed.err
    assert runs.find("nightly.1").status()["id"] == "nightly.1" and "a.md" not in files_of(worker.launches[1])

    cli("audit", "fix", "nightly", "1", "--max-launches=2")
    assert "next: inspan audit fix nightly 2\n" in cli(*nightly, code=1).err
    assert worker.launched == ["audit", "audit", "repair/1"]


async def test_since_reads_what_this_branch_changed_and_names_what_it_skips(project, scripted_worker, tmp_path):
    write(
        project, {"app/old.py": "", "app/edited.py": "", "app/theirs.py": "", "app/gone.py": "1", "app/old.png": b"\0"}
    )
    git(project, "add", ".")
    git(project, "commit", "-m", "base")
    git(project, "switch", "-c", "upstream")
    write(project, {"app/theirs.py": "moved on"})
    git(project, "commit", "-am", "theirs")
    git(project, "switch", "-c", "mine", "HEAD^")
    worker = scripted_worker({"*": findings()})

    async def since(ref, name):
        async with open_run(tmp_path / name, workdir=project / "app", worker=worker) as run:
            return await audit(run, since=ref)

    assert "no file has changed since upstream" in markdown(await since("upstream", "clean")) and not worker.launched
    git(project, "mv", "app/gone.py", "app/renamed é.py")
    git(project, "commit", "-m", "mine")
    script = codecs.BOM_UTF16_LE + "Remove-Item $path".encode("utf-16-le")
    write(project, {"app/edited.py": "1", "app/new.py": "", "app/a.png": b"\0", "app/run.ps1": script, "other.py": ""})
    report = await since("upstream", "changed")
    assert files_of(worker.launches[0]) == ["edited.py", "new.py", "renamed é.py"]
    assert [it["file"] for it in report["skipped"]] == ["run.ps1", "a.png"]
    assert "No findings, 2 files skipped." in markdown(report)
    assert all("run.ps1: UTF-16" in form for form in (markdown(report), str(sarif(report))))
    for ref in ("nowhere", "--output=x"):
        with pytest.raises(BadCall, match="no such commit"):
            await since(ref, f"bad{len(ref)}")


async def test_fail_on_counts_only_what_is_left_and_that_bad(project, scripted_worker, tmp_path):
    worker = scripted_worker(
        {"audit": findings({}, {"title": "Less", "severity": "medium"}), "repair/1": Act(edits={"auth.py": FIXED})}
    )

    async def gated(severity):
        async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
            return await audit(run, fix=True, fail_on=severity)

    await gated("high")
    with pytest.raises(AuditFailed, match="1 open finding") as failure:
        await gated("medium")
    assert sarif(failure.value.report)["runs"][0]["invocations"][0]["executionSuccessful"]
    with pytest.raises(BadCall, match="takes one of"):
        await gated("severe")


async def test_from_python_a_report_replaces_no_file_of_the_users(project, scripted_worker, tmp_path):
    worker = scripted_worker({"audit": findings({})})

    async def write_to(**file):
        async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
            await audit(run, **file)

    for form in ("markdown", "sarif"):
        with pytest.raises(BadCall, match="exists and is not"):
            await write_to(**{form: project / "auth.py"})
    assert not worker.launched
    await write_to(markdown=project / "a.md")
    write(project, {"a.md": "mine"})
    with pytest.raises(InspanError, match="exists and is not"):
        await write_to(markdown=project / "a.md")
    assert (read(project / "auth.py"), read(project / "a.md")) == (BUGGY, "mine")


def test_a_sarif_alert_starts_at_the_root_and_outlasts_a_new_reading(project):
    def run_of(*changes, workspace=project / "app"):
        found = {"title": "Bad", "severity": "high", "file": "a.py", "line": 3, "evidence": "x = 1", "repair": None}
        report = {"workspace": str(workspace), "status": "succeeded", "error": None}
        return sarif(report | {"findings": [found | change for change in changes]})["runs"][0]

    def identities(run):
        return [(it["ruleId"], it["partialFingerprints"]["primaryLocationLineHash"]) for it in run["results"]]

    run = run_of({}, {"title": "Worse", "line": 9})
    assert run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "app/a.py"
    assert run["originalUriBaseIds"]["WORKSPACE"]["uri"] == f"{project.as_uri()}/"
    headings = {rule["id"]: rule["shortDescription"]["text"] for rule in run["tool"]["driver"]["rules"]}
    assert [headings[it["ruleId"]] for it in run["results"]] == ["Bad", "Worse"]
    first, second = identities(run)
    anew = run_of({"line": 19, "severity": "critical"}, {"title": "Reworded", "severity": "low", "evidence": " x  = 1"})
    assert identities(anew) == [second, first]
    assert identities(run_of({"file": "app/a.py"}, workspace=project)) == [first]
    assert identities(run_of({"repair": {"status": "unverified"}}, {"line": 9, "repair": {"status": "failed"}})) == [
        second
    ]
