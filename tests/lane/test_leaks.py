"""Ways in which other files than the judged ones were proved or shipped, or the user's were changed."""

import re

import pytest
from lane.project import fail
from workspace.folders import write

CASES = {
    "what verify left on the base": ("mkdir out", "cp -r conf out; test -e out/conf/a.yaml", "mv conf/a.yaml conf/b"),
    "a new file of another kind": ("cp -r conf out", "! grep -r BROKEN out", "echo BROKEN > conf/b.yml"),
    "new attributes": ("true", "! grep -q \"$(printf '\\r')\" README", "echo '* text eol=crlf' > .gitattributes"),
}


@pytest.mark.parametrize("case", CASES)
def test_verify_sees_what_a_fresh_clone_would(project, case):
    setup, verify, work = CASES[case]
    project.commit({"conf/a.yaml": "a: 1\n"})
    flags = ("--setup", setup, "--builder", project.script("builder", work), "--max-launches", "1")
    [launch] = project.start("Task", *flags, verify=verify, code=2)["jobs"][0]["launches"]
    assert "exited with 1" in launch["reason"]


def test_a_hook_that_goes_by_its_own_path_stays_in_the_lane_and_a_wanted_lockfile_ships(project, tmp_path):
    hooks = {"pre-commit": 'cd "$(dirname "$0")/../.."; echo hooked > README; git add -u'}
    for name, text in (hooks | {"post-commit": f"echo >> {tmp_path}/told"}).items():
        write(project.path, {f".git/hooks/{name}": f"#!/bin/sh\n{text}\n"})
        (project.path / ".git/hooks" / name).chmod(0o755)
    project.git("branch", "inspan")
    builder = project.script("builder", "echo good > feature.txt; echo newer > lock; git add -f lock")
    branch = project.start("Task", "--setup", "echo old > lock", "--builder", builder)["value"]["branch"]
    assert [project.git("show", f"{branch}:{name}") for name in ("README", "lock")] == ["hooked", "newer"]
    assert (project.git("status", "--short"), (tmp_path / "told").read_text()) == ("", "\n")


def test_a_rejected_round_does_not_ship_under_a_persons_fix(project):
    project.play({"review-1/*": fail("It names a customer.")})
    rejected = project.start("Task", "--rounds", "1", "--until", "merge", code=1)["value"]["head"]
    project.commit_on("inspan/one", {"feature.txt": "good, and clean\n"})
    project.follow(project.resume(code=3)["blocker"]["next"])
    assert rejected not in project.git("rev-list", "main") and "clean" in project.git("show", "main:feature.txt")


def test_work_on_a_builders_side_branch_outlives_rm(project):
    work = "git switch -qc side; echo work > w; git add w; git commit -qm Side; git switch -q -"
    project.start("Task", "--builder", project.script("builder", work), "--max-launches", "1", code=2)
    [saved] = re.findall(r"refs/inspan/saved/[^\s,]+", project.cli("rm", "one").err)
    assert project.git("show", f"{saved}:w") == "work"


def test_an_ignored_script_in_the_users_checkout_is_refused(project):
    write(project.path, {"check.sh": 'cd "$(dirname "$0")"'})
    assert "--copy check.sh" in project.start("Task", verify=f"sh {project.path}/check.sh", code=64)


@pytest.mark.full
def test_pip_in_a_set_up_is_the_checkouts_own(project):
    status = project.start("Task", "--setup", "pip install --help", "--max-launches", "0", verify="which pip", code=2)
    assert status["value"]["trial"]["output"].startswith(str(project.cli.home))
