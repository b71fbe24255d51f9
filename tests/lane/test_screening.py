"""What code finds in a change before a reviewer is paid, and the diff that the reviewer then gets."""

import hashlib
from base64 import b64encode
from pathlib import Path

from workspace.folders import write

# Put together here, so that no scanner takes this file for a leak.
NOISE = b64encode(hashlib.sha512(b"noise").digest(), b"Qz").decode()
TOKEN, OTHER_TOKEN, PASSWORD = f"ghp_{NOISE[:36]}", f"sk-ant-api03-{NOISE[20:70]}", NOISE[50:70]
KEY = f"-----BEGIN {'OPENSSH'} PRIVATE KEY-----\n{NOISE[:64]}\n{NOISE[10:74]}\n-----END OPENSSH PRIVATE KEY-----\n"
CONFLICT = f"{'<' * 7} HEAD\nours\n{'=' * 7}\ntheirs\n{'>' * 7} other\n"

# What a careless builder does, and the words that its next attempt must be told on one line.
MISTAKES = {
    f"printf '{CONFLICT}' > café.py": ("café.py:1", "conflict markers"),
    f"printf 'a\\r\\n{'>' * 7} other\\r\\n' >> README": ("README:3", "conflict markers"),
    f"printf 'a = 1\\n{'=' * 7}\\na = 2\\n' > half.py": ("half.py:2", "conflict markers"),
    f"echo 'key = {TOKEN}' > hidden.cfg; echo '*.cfg binary' > .gitattributes": ("hidden.cfg:1", "GitHub token"),
    f"echo {OTHER_TOKEN} | iconv -t UTF-16 > wide.ps1": ("wide.ps1:1", "Anthropic"),
    f"echo '{KEY}' > deploy": ("deploy:2", "private key"),
    f"echo DB_PASSWORD={PASSWORD} > db.conf": ("db.conf:1", "password"),
    f"echo postgres://shop:{PASSWORD}@db.internal/shop > url.py": ("url.py:1", "password in an address"),
    f"touch {TOKEN}.log": ("…", "litter"),
    "mkdir -p pkg/__pycache__; touch pkg/__pycache__/a.pyc": ("pkg/__pycache__/", "litter"),
    "mkdir -p my-env/bin; touch my-env/pyvenv.cfg my-env/bin/pip": ("my-env/", "litter"),
    "cp README README.orig; touch .env =1.0": ("README.orig", ".env", "=1.0", "litter"),
    "cp /bin/true program": ("program", "compiled"),
    "echo cd $PWD > run.sh": ("run.sh:1", "absolute path"),
    "head -c 6000000 /dev/zero > dump": ("dump", "5 MB"),
    "touch readme": ("readme", "letter case"),
    "ln -s /usr/lib libs": ("libs", "absolute"),
    "mkdir in; ln -s .. in/top; ln -s in/top/.. out": ("out:", "out of the repository"),
    "touch built.cache; ln -s built.cache built": ("built:", "does not have"),
    "mkdir migrations; touch migrations/1.sql notes.private": ("migrations/1.sql", "notes.private", "this machine"),
    "mkdir tests; touch tests/input.log": ("tests/input.log", "this machine"),
    "echo It is there > already-done.txt": ("already-done.txt", "output folder"),
    "printf 'a\\nb\\n' > make.bat": ("make.bat", "ended in CRLF"),
    "sed s/a/b/ tool > new; mv new tool": ("tool", "no longer executable"),
    "mkdir -p static/uploads": ("static/uploads/", "empty folder"),
}


def building(project, *attempts):
    """A builder that runs one script in each attempt, and keeps each prompt."""
    folder = project.path.parent / "attempts"
    write(folder, {f"{number}.sh": script for number, script in enumerate(attempts, 1)})
    turn = f"n=1; while [ -e {folder}/$n.md ]; do n=$((n + 1)); done; cat > {folder}/$n.md; . {folder}/$n.sh"
    return ["--builder", project.script("builder", f"echo good > feature.txt; {turn}")]


def prompt(project, attempt):
    return (project.path.parent / f"attempts/{attempt}.md").read_text()


def commit(project, files, message="By hand"):
    write(project.path, files)
    project.git("add", "--force", *files)
    project.git("commit", "--message", message)


def test_what_no_one_means_to_ship_is_sent_back_with_the_reason(project):
    write(Path(project.cli.env["HOME"]), {".config/git/ignore": "*.sql\n.idea\ninput.log\n"})
    write(project.path, {".git/info/exclude": "*.private\n"})
    (project.path / "tool").touch(0o755)
    commit(project, {"make.bat": b"a\r\n", "tool": "#!/bin/sh\necho a\n"})
    mend = "git add -f feature.txt migrations; git clean -qfdx; git checkout .; mkdir .idea; touch .idea/a b.cache"
    status = project.start("Task", "--until", "merge", *building(project, "\n".join(MISTAKES), mend))

    told = prompt(project, 2)
    for mistake, words in MISTAKES.items():
        assert any(all(word in line for word in words) for line in told.splitlines()), (mistake, told)
    assert not any(secret in told + str(status) for secret in (TOKEN, OTHER_TOKEN, PASSWORD, NOISE[10:40]))
    assert project.worker.launched == ["review-1/1"]
    assert project.git("ls-files").split()[2:] == ["feature.txt", "make.bat", "migrations/1.sql", "tool"]
    assert "leaves out, as .gitignore says: b.cache" in status["value"]["revisions"][0]["screening"]["notices"]


def test_ordinary_work_and_what_the_base_had_pass(project):
    filler = "".join(f"line {number}\n" for number in range(20))
    had = {"old.py": f"{TOKEN}\n", "merge.txt": filler + CONFLICT, "logs/a.log": "", "A": "", "a": "", "key.pem": KEY}
    commit(project, had | {"big": bytes(6_000_000), "dos": b"a\r\n", "by-git": b"a\r\n", "asked": b"a\r\n"})
    work = f"""
        mkdir -p docs tests/fixtures/node_modules; cp old.py copy.py; cp key.pem same.pem; echo more | tee -a A big
        mv merge.txt moved.txt; echo more >> moved.txt; echo b > logs/b.log; ln -s ../README docs/index
        printf 'Install it\\n{"=" * 7}\\n' > docs/a.rst; printf '"Example\\n{"=" * 7}\\n"' > doc.py
        touch tests/fixtures/node_modules/a.js tests/fixtures/build.log .env.example; printf '\\0GITCRYPT\\0' > .env
        echo a > dos; echo b > asked; printf 'b\\r\\n' >> by-git; touch env/installed node_modules/installed
        (cd "$INSPAN_OUT"; mkdir a; touch z.png $(seq -f a/%g 100); truncate -s 21M test.log)
        echo 'password = "{PASSWORD}"' > tests/test_login.py
        echo 'AKIA{"IOSFODNN7EXAMPLE"} ghp_{"x" * 36} token = config.oauth2_access_token password=$DB_PASSWORD_2' > a.py
        echo '{OTHER_TOKEN}  # gitleaks:allow' > b.py
        printf '{CONFLICT}' > tests/conflict.txt
        printf 'tests/conflict.txt inspan-allow\\nby-git text\\nasked eol=lf' > .gitattributes
    """
    setup = "mkdir var env node_modules; touch env/pyvenv.cfg node_modules/a"
    [revision] = project.start("Task", "--setup", setup, *building(project, work))["value"]["revisions"]
    assert "is excused from screening in: asked, b.py, tests/conflict.txt" in revision["screening"]["notices"]
    assert (len(revision["files"]), [it for it in revision["files"] if "/" not in it]) == (100, ["z.png"])
    assert "changes the line ends of: asked, by-git, dos" in revision["screening"]["notices"]


def test_a_builder_is_not_blamed_for_the_line_ends_that_a_person_changed(project):
    commit(project, {"run.sh": b"a\r\nb\r\n"})
    project.commit_on("feature", {"run.sh": "set -e\na\nb\n", "feature.txt": "bad\n"})
    project.adopt("feature", "--fix", "--until", "merge", *building(project, "echo c >> run.sh"))
    assert (project.path / "run.sh").read_bytes() == b"set -e\na\nb\nc\n"


def test_a_builder_may_go_back_to_the_line_ends_and_the_mode_that_the_base_has(project):
    commit(project, {"dos": b"a\r\n", "lib.sh": "#!/bin/sh\n"})
    first = "echo a > dos; chmod +x lib.sh; echo a > new.bat"
    second = r"printf 'a\r\nb\r\n' | tee dos new.bat; chmod -x lib.sh; echo true >> lib.sh"
    project.start("Task", *building(project, first, second))
    project.cli("tell", "one", "Keep the line ends and the mode.")
    project.allow("--until", "merge")
    assert (project.path / "dos").read_bytes() == (project.path / "new.bat").read_bytes() == b"a\r\nb\r\n"
    assert project.git("ls-tree", "main", "lib.sh").startswith("100644")


def test_changes_to_what_judges_the_work_are_pointed_out(project):
    scripts = {"check": "sh lib/steps.sh\n", "lib/steps.sh": "test -e feature.txt\n", "lib/other.sh": ""}
    commit(project, scripts | {"tests/test_a.py": "a", "tests/test_b.py": "b", ".github/workflows/ci.yml": ""})
    tests = {"c_test.py": "def test_c(): 1\n", "d.test.js": "it('d', f)\n", "lib.rs": "#[test]\nfn e() {}\n"}
    commit(project, tests | {"old_test.py": "def test_moved(): 1\n", "e.test.js": "it('e', f)\n"})
    project.git("update-index", "--chmod=+x", "check")
    project.git("commit", "--message", "Run it")
    work = "rm tests/test_a.py; echo true | tee lib/*.sh tests/test_b.py .github/workflows/ci.yml conftest.py a_test.go"
    work += " AGENTS.md c_test.py; sed -i s/it/it.skip/ d.test.js"
    work += "; sed -i '1a #[ignore]' lib.rs; mv old_test.py b_test.py"
    work += """; echo 'it("e", f)' > e.test.js"""
    report = project.start("Task", *building(project, work), verify="./check")["value"]

    notices = report["revisions"][0]["screening"]["notices"]
    assert sorted(notices) == [
        "adds tests: a_test.go, b_test.py",
        "changes CI or hooks: .github/workflows/ci.yml",
        "changes files that the verify command names or runs: lib/steps.sh",
        "changes how the project is built or checked: conftest.py",
        "changes tests: c_test.py, d.test.js, e.test.js, old_test.py, tests/test_b.py",
        "changes what agents are told, reviewers too: AGENTS.md",
        "deletes tests: c_test.py, tests/test_a.py",
        "skips tests: d.test.js, lib.rs",
    ]
    reviewers_prompt, shown = project.worker.launches[0].prompt, project.cli("lane", "show", "one").out
    assert all(notice in reviewers_prompt and notice in shown for notice in notices)
    assert "inspan/one; deletes tests; skips tests" in project.cli("status").out


def test_a_secret_in_an_adopted_branchs_history_needs_a_rewrite(project):
    leak = project.commit_on("feature", {"feature.txt": f"good {TOKEN}\n"})
    project.commit_on("feature", {"feature.txt": "good\n"})
    status = project.adopt("feature", "--fix", "--until", "merge", code=1)
    assert f"feature.txt:1 in commit {leak[:12]}: a GitHub token" in str(status)
    assert (TOKEN in str(status), project.worker.launched, project.tip()) == (False, [], project.first)

    project.git("branch", "--force", "feature", project.git("commit-tree", "-p", "main", "-m", "Add", "feature^{tree}"))
    assert project.resume()["value"]["merged"] == project.tip("feature")


def test_a_submodule_ships_only_as_a_clone_can_get_it(project, tmp_path):
    library = tmp_path / "library"
    project.git("clone", project.path, library)
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    project.git("config", "--file=.gitmodules", "submodule.lib.ignore", "all")
    project.git("commit", "--all", "--message", "Add the library")
    for key, value in {"submodule.recurse": "true", "protocol.file.allow": "always"}.items():
        project.git("config", "--global", key, value)
    pushed = project.commit({"newer": "pushed"}, cwd=library)
    attempts = (
        "echo edit >> lib/README",
        "git -C lib commit -qam Unpushed",
        f"git -C lib fetch -q origin; git -C lib checkout -q {pushed}",
    )
    report = project.start("Task", "--until", "merge", *building(project, *attempts))["value"]

    assert "lib: a submodule with uncommitted edits" in prompt(project, 2)
    assert "lib: a submodule at a commit that cannot be fetched" in prompt(project, 3)
    assert f"+Subproject commit {pushed}" in Path(report["revisions"][0]["diff_file"]).read_text()
    assert (project.path / "lib/newer").read_text() == "pushed"


def test_the_diff_is_whole_whatever_the_settings(project):
    commit(project, {".gitattributes": "*.lock -diff\n*.py diff=quiet\n", "old.txt": "was\n"})
    write(project.path, {".git/info/attributes": "*.txt binary\n"})
    for key, value in {"diff.quiet.binary": "true", "core.bigFileThreshold": "1", "diff.external": "true"}.items():
        project.git("config", key, value)
    work = r"""
        echo pinned > a.lock; echo code > é.py; echo is > old.txt; printf '// \0\nsteal()\n' > nul.js
        echo wide | iconv -t UTF-16 > a.ps1; head -c 100 /dev/zero > logo.png
    """
    [revision] = project.start("Task", *building(project, work))["value"]["revisions"]
    lines = Path(revision["diff_file"]).read_text().splitlines()
    assert {"+pinned", "+++ b/é.py", "+code", "-was", "+is", "+steal()", "+wide"} <= set(lines)
    assert revision["stat"] == "7 files changed, 4 insertions(+), 1 deletion(-)"
    assert "has files that a diff cannot show: logo.png" in revision["screening"]["notices"]


def test_a_shallow_clone_invents_no_change(project, tmp_path):
    project.commit_on("feature", {"feature.txt": "good\n"})
    project.commit({"later.txt": "on the base"})
    clone = tmp_path / "clone"
    project.git("clone", "--depth=1", "--no-single-branch", f"file://{project.path}", clone)
    project.git("branch", "feature", "origin/feature", cwd=clone)
    [revision] = project.adopt("feature", "--repo", clone, "--until", "merge")["value"]["revisions"]
    assert (revision["since"], revision["stat"]) == (project.first, "1 file changed, 1 insertion(+)")
    assert project.git("ls-files", cwd=clone).split() == [".gitignore", "README", "feature.txt", "later.txt"]
