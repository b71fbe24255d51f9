"""Reading first and repairing later: the evidence check, the regression proof, and commits."""

import subprocess

import pytest
from ask.project import BUGGY, FIXED, findings, make_project, read
from workspace.folders import git, write

from inspan import BadCall, open_run, runs
from inspan.audit import AuditFailed, audit, regression, requests
from inspan.audit.findings import Claim, confirm, why_stale
from inspan.core.calls.shell import Completed
from inspan.testing import Act
from inspan.workspace import FolderBusy, writing

SECRET = {"title": "The password is in the source", "severity": "low", "line": 1, "evidence": '"root": "secret"'}
DRAFT = {"title": "A draft is left over", "severity": "medium", "file": "draft.txt", "line": 1, "evidence": "untracked"}
ALL_TESTS = "for test in test_*.py; do python $test || exit; done"
OLD_TEST = 'from auth import login\n\nassert login("root", "secret")\n'
NEW_TEST = 'from auth import login\n\nassert not login("root", "")\n'


@pytest.fixture
def project(cli):
    return make_project(cli.cwd)


def statuses(report):
    return [finding["repair"] and finding["repair"]["status"] for finding in report["findings"]]


@pytest.mark.full
def test_chosen_findings_are_repaired_later_if_their_evidence_stands(cli, project, scripted_worker, tmp_path):
    repairs = {"repair/1": [Act(problem="no"), Act(edits={"auth.py": f"# moved\n{FIXED}"})]}
    worker = scripted_worker({"audit": findings({}, DRAFT, SECRET), **repairs})
    first = ("audit", "--id=a", "--worker", worker.name, "--fail-on=Medium", "--markdown=../a.md")
    assert "next: inspan audit fix a 1,2\n" in cli(*first, code=1).err
    write(project, {"auth.py": f"# moved\n{BUGGY}", "draft.txt": "rewritten\n", "inspan.toml": 'verify = "ls auth.py"'})
    write(tmp_path, {"other/inspan.toml": 'verify = "false"'})

    report = cli("audit", "fix", "a", "1,2", "--no-sandbox", "--json", code=1).json["value"]
    assert statuses(report) == ["failed", "stale", None] and worker.launched == ["audit", "repair/1"]
    assert "no longer in draft.txt" in report["findings"][1]["repair"]["reason"]

    again = cli("audit", "fix", "a", "1", "--no-sandbox", cwd=tmp_path / "other")
    assert "Verification passed: ls auth.py" in again.out and SECRET["title"] not in again.out
    assert read(project / "auth.py") == f"# moved\n{FIXED}"
    assert "3 findings, 1 repaired, 1 stale." in read(tmp_path / "a.md")
    assert "is repaired already" in cli("audit", "fix", "a", "3", "1", code=64).err


TWICE = "def a():\n    run(x)\n\n\n\ndef b():\n    run(x)\n"


@pytest.mark.parametrize(
    ("edited", "stands"),
    [
        (f"# moved\r\n{TWICE}".replace("def", "async def"), True),
        (TWICE.replace("run(x)", "safely()", 1), True),
        (TWICE.removesuffix("run(x)\n") + "safely()\n", False),
        (TWICE.removesuffix("run(x)\n") + "safely()  # was run(x)\n", False),
    ],
)
def test_the_same_words_elsewhere_are_not_a_findings_evidence(tmp_path, edited, stands):
    write(tmp_path, {"a.py": TWICE})
    finding = confirm(Claim(title="b", severity="low", file="a.py", line=7, evidence="run(x)"), tmp_path)
    write(tmp_path, {"a.py": edited})
    assert (why_stale(finding, tmp_path) is None) == stands


@pytest.mark.full
def test_a_failed_repair_that_is_told_goes_on_with_its_edits(cli, project, scripted_worker):
    acts = [Act(edits={"half.py": "half"}, problem="stuck"), Act(edits={"auth.py": FIXED})]
    worker = scripted_worker({"audit": findings({}), "repair/1": acts})
    cli("audit", "--id=a", "--worker", worker.name, "--fix", code=1)
    assert not (project / "half.py").exists()
    cli("tell", "a", "mind auth.py")
    assert [read(project / name) for name in ("half.py", "auth.py")] == ["half", FIXED]


async def test_a_request_that_cannot_be_met_changes_nothing(cli, scripted_worker, tmp_path):
    write(cli.cwd, {"auth.py": BUGGY})
    worker = scripted_worker({"audit": [Act(problem="no"), findings({}), findings(SECRET)]})
    run = runs.create(audit, options=runs.Options(workdir=cli.cwd, worker=worker.name))

    def ask(words, **terms):
        numbers = requests.numbers_in([words], requests.report_of(run))
        with requests.requesting(run, numbers, requests.Terms(**terms), runs.Options()):
            return numbers

    with pytest.raises(AuditFailed):
        await run.resume()
    with pytest.raises(BadCall, match="--redo-failed"):
        ask("1")
    await run.resume(runs.Options(redo_failed=True))
    refused = {"2": "no finding 2", "0": "no finding 0", "one": "not a finding's number", "3-1": "not a", ",": "choose"}
    for words, cause in refused.items():
        with pytest.raises(BadCall, match=cause):
            ask(words)
    with pytest.raises(BadCall, match="needs a git repository"):
        ask("1", commit=True)
    assert "requests" not in run.settings.args

    assert ask("#1, 1-1 ALL") == [1, 1, 1]
    async with open_run(tmp_path / "other", workdir=cli.cwd) as other:
        with writing(other), pytest.raises(FolderBusy):
            await run.resume()
    assert statuses(requests.report_of(run)) == [None]
    report = await run.resume(runs.Options(redo=["audit"]))  # Number 1 is now a finding that nobody chose.
    assert statuses(report) == [None] and set(worker.launched) == {"audit"}


@pytest.mark.parametrize(
    ("before", "edits", "doubt"),
    [
        (OLD_TEST, {"test_empty.py": NEW_TEST}, None),
        (OLD_TEST, {}, "changes no test file"),
        (OLD_TEST, {"test_empty.py": OLD_TEST}, "passes with its tests and without the repair"),
        (OLD_TEST, {"test_empty.py": f"import guard\n{NEW_TEST}", "guard.py": ""}, "ModuleNotFoundError"),
        (NEW_TEST, {"test_empty.py": OLD_TEST}, "failed before its tests were written"),
    ],
    ids=["proven", "no test", "always passes", "cannot import", "red already"],
)
async def test_a_repair_is_proven_only_by_a_test_that_fails_without_it(
    project, scripted_worker, tmp_path, before, edits, doubt
):
    write(project, {"test_auth.py": before})
    worker = scripted_worker({"audit": findings({}), "repair/1": Act("Proven!", edits={"auth.py": FIXED, **edits})})
    async with open_run(tmp_path / "run", workdir=project, worker=worker) as run:
        repair = (await audit(run, fix=True, verify=ALL_TESTS))["findings"][0]["repair"]
    proof = repair["regression"]
    assert (repair["status"], repair["changed_files"]) == ("verified", sorted(["auth.py", *edits]))
    assert (proof["proven"], read(project / "auth.py")) == (doubt is None, FIXED)
    assert doubt in proof["reason"] if doubt else "AssertionError" in proof["output"]


@pytest.mark.parametrize(
    ("code", "output", "proven"),
    [
        (1, "FAILED tests/test_a.py::test_a - ZeroDivisionError: division by zero\n1 failed, 3 passed", True),
        (1, "E   AttributeError: 'NoneType' object has no attribute 'name'\n1 failed", True),
        (1, "warning: ImportError: no numpy\n--- FAIL: TestParse (0.00s)\n    a_test.go:9: got error", True),
        (101, "thread 'parses' panicked at tests/a.rs:4:5:\nerror: test failed, to rerun pass `--test a`", True),
        (1, "", True),
        (2, "ERROR collecting tests/test_a.py\nE   ImportError: cannot import name 'guard'", False),
        (1, "E   AttributeError: module 'auth' has no attribute 'guard'\n1 failed", False),
        (1, "E   TypeError: login() got an unexpected keyword argument 'strict'\n1 failed", False),
        (1, "./a_test.go:9:2: undefined: Guard\nFAIL\texample.com/a [build failed]", False),
        (101, "error[E0425]: cannot find function `guard`\nerror: could not compile `a`", False),
        (1, " FAIL  a.test.ts\nTypeError: (0 , guard) is \x1b[31mnot\x1b[0m a function\n1 failed", False),
        (1, "tests/test_a.py:3: error: Module has no attribute\nFound 1 error in 1 file", False),
        (1, "a tool that nobody knows: cannot resolve guard", False),
        (127, "", False),
        (None, "test_a FAILED", False),
    ],
)
async def test_a_failure_to_start_is_no_proof(code, output, proven):
    async def verify_with(only):
        return Completed(code, output, "check", 1800) if only else Completed(0, "", "check", 1800)

    proof = await regression.prove(["a.py", "tests/test_a.py"], "a.py", "warning: ImportError: no numpy", verify_with)
    assert proof["proven"] == proven, proof["reason"]


def shown(folder, *args):
    return subprocess.run(["git", *args], cwd=folder, check=True, capture_output=True).stdout.decode()


def hook(project, name, script):
    write(project, {f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project / ".git/hooks" / name).chmod(0o755)


@pytest.mark.full
def test_a_commit_has_the_repair_alone_and_goes_through_the_users_hooks_and_key(
    cli, project, scripted_worker, tmp_path
):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    signing = {"gpg.format": "ssh", "user.signingKey": tmp_path / "key", "commit.gpgSign": "true"}
    for key, value in (
        signing | {"user.name": "Ada", "user.email": "ada@example.com", "core.autocrlf": "true"}
    ).items():
        git(project, "config", key, str(value))
    git(project, "add", "--renormalize", "auth.py")
    git(project, "commit", "-m", "Normalise")
    staged, unstaged = "# staged\r\n", "# unstaged\r\n"
    write(project, {"auth.py": staged + BUGGY})
    git(project, "add", "auth.py", "notes.txt")
    write(project, {"auth.py": unstaged + staged + BUGGY, ".env": "grep -q TODO test_*.py && sed -i /TODO/d test_*.py"})
    hook(project, "pre-commit", 'sh "$(dirname "$0")/../../.env" && exit 1; git add --update')
    hook(project, "commit-msg", 'grep -q "^fix: " "$1" || { echo "say fix:"; exit 1; }; echo "Change-Id: 7" >> "$1"')
    edits = {"auth.py": unstaged + staged + FIXED, "test_empty.py": f"# TODO\n{NEW_TEST}"}
    edits |= {".gitignore": ".env\nsecrets/\n", "secrets/root": "secret"}
    second = Act(files={"commit-message.txt": "fix: refuse an empty password"})
    worker = scripted_worker({"audit": findings({}), "repair/1": [Act(edits=edits), second]})

    status = cli("audit", "--id=a", "--worker", worker.name, "--fix", "--commit", "--json").json
    assert status["value"]["findings"][0]["repair"]["commit"]["id"] == shown(project, "rev-parse", "HEAD").strip()
    assert "say fix:" in worker.launches[-1].prompt
    commit = shown(project, "cat-file", "commit", "HEAD")
    assert "author Ada" in commit and "BEGIN SSH SIGNATURE" in commit
    assert commit.endswith("fix: refuse an empty password\n\nInspan-Run: a\nChange-Id: 7\n")
    assert shown(project, "show", "--format=", "--name-only").split() == [".gitignore", "auth.py", "test_empty.py"]
    versions = [shown(project, "show", it).replace("\n", "\r\n") for it in ("HEAD:auth.py", ":auth.py")]
    assert [*versions, read(project / "auth.py")] == [FIXED, staged + FIXED, unstaged + staged + FIXED]
    assert shown(project, "status", "--short").splitlines() == ["MM auth.py", "M  notes.txt", "?? draft.txt"]
    assert read(project / "test_empty.py") == NEW_TEST


@pytest.mark.full
def test_a_commit_is_verified_without_the_users_uncommitted_files(cli, project, scripted_worker):
    worker = scripted_worker({"audit": findings({}), "repair/1": Act(edits={"auth.py": FIXED})})
    verify, head = (
        "test -f .env && { test -f draft.txt || grep edited notes.txt; }",
        shown(project, "rev-parse", "HEAD"),
    )
    failed = cli("audit", "--id=a", "--worker", worker.name, "--fix", "--commit", "--verify", verify, code=1)
    assert "verify fails on the commit" in failed.err and shown(project, "rev-parse", "HEAD") == head

    git(project, "commit", "-m", "Mine", "notes.txt")
    cli("resume", "a", "--redo", "commit/1")
    assert shown(project, "status", "--short") == "?? draft.txt\n"


@pytest.mark.full
async def test_a_repair_that_cannot_be_committed_stays_and_is_committed_when_asked(project, scripted_worker, tmp_path):
    write(project, {"app/a.py": "bad\n"})
    git(project, "add", "app")
    git(project, "commit", "-m", "app")
    write(project, {"app/b.py": "bad\n"})
    hook(project, "pre-commit", "echo not on this branch; exit 1")
    title = f"The key sk-ant-api03-{'Ab3dE5fG7h' * 6} is in the source"
    found = [{"file": name, "line": 1, "evidence": "bad", "title": title} for name in ("a.py", "b.py")]
    repairs = {f"repair/{number}": Act(edits={it["file"]: "good\n"}) for number, it in enumerate(found, 1)}
    worker, head = scripted_worker({"audit": findings(*found), **repairs}), shown(project, "rev-parse", "HEAD")

    async def commits(**options):
        with pytest.raises(AuditFailed, match="not committed") as failure:
            async with open_run(tmp_path / "run", workdir=project / "app", worker=worker, **options) as run:
                await audit(run, fix=True, top=2, commit=True)
        return [finding["repair"]["commit"] for finding in failure.value.report["findings"]]

    refused, entangled = await commits()
    assert "not on this branch" in refused["reason"] and "not committed, in app/b.py" in entangled["reason"]
    (project / ".git/hooks/pre-commit").unlink()
    assert await commits() == [refused, entangled] and shown(project, "rev-parse", "HEAD") == head
    assert (await commits(redo=["commit"]))[0] == (await commits(redo=["commit"]))[0]
    assert shown(project, "rev-parse", "HEAD^") == head and shown(project, "show", "HEAD:app/a.py") == "good\n"
    assert shown(project, "log", "-1", "--format=%B").count("[REDACTED]") == 2
    assert shown(project, "status", "--short", "app") == "?? app/b.py\n" and read(project / "app/b.py") == "good\n"
