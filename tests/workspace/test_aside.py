import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ask.project import session_of
from workspace.folders import git, state, write

from inspan import Command, Job, JobFailed, open_run, shell
from inspan.workspace import Aside, Conflict

LINES = "".join(f"{number}\n" for number in range(9))


@pytest.fixture
def folder(cli):
    write(cli.cwd, {"a.txt": LINES, "src/app.py": "VALUE = 1\n", ".gitignore": ".venv/\nnode_modules/\n*.local\n"})
    return cli.cwd


def sh(script):
    return Command(["sh", "-ec", script])


def commit(folder):
    for words in (["init", "--template="], ["add", "."], ["commit", "-m", "first"]):
        git(folder, *words)


async def test_the_check_uses_the_copys_code_however_the_environment_names_the_users(folder, tmp_path, monkeypatch):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    (packages,) = folder.glob(".venv/lib/*/site-packages")
    tool = f"#!{folder}/.venv/bin/python -I\nimport app, sys\nopen(sys.prefix + '/used', 'w')\nassert app.VALUE == 2\n"
    write(folder, {packages / "app.pth": f"{folder}/src\n", ".venv/bin/tool": tool, "../library/lib.txt": "near"})
    (folder / ".venv/bin/tool").chmod(0o755)
    (folder / "node_modules").mkdir()
    (folder / "node_modules/app").symlink_to(folder / "src")
    monkeypatch.setenv("PATH", f"{folder}/.venv/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", f"{folder}/src")
    proof = "tool && python -c 'import app; assert app.VALUE == 2' && grep 2 node_modules/app/app.py"
    write(folder, {"key.local": "what the sandbox hides"})
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", f"{folder}/key.local")
    before, told = state(folder), []

    async with open_run(tmp_path / "run", workdir=folder, watch=told.append) as run, Aside(run, "edit") as aside:
        worker = sh(f"echo 'VALUE = 2' > src/app.py; {proof}; touch cheat.local; ! test -e key.local")
        await aside.do(Job("edit", "", worker=worker, attempts=1, check=shell(f"{proof} && ! test -e cheat.local")))
        assert (await aside.exec(f"cd {folder} && {proof} && grep near ../library/lib.txt")).ok
        assert "AssertionError" in (await aside.exec(proof, only=[])).output
        assert state(folder) == before
        assert await aside.apply() == ["src/app.py"]
    assert state(folder) == before | {"src/app.py": (before["src/app.py"][0], b"VALUE = 2\n")}
    dropped, replaced = (it.text for it in told if it.kind == "note")
    assert dropped.endswith(": .venv/used, cheat.local") and "what no commit has of src/app.py" in replaced


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", '[[tool.uv.index]]\r\nname = "x"\r\n[project]\r\nversion = "1"\r\nname = "{}"\r\n'),
        ("setup.cfg", "[metadata]\nname = {}\n"),
        ("setup.py", "setup(\n    version='1',\n    name='{}',\n)\n"),
    ],
)
async def test_another_copy_of_the_project_is_known_by_its_name(folder, tmp_path, monkeypatch, file, text):
    write(folder, {file: text.format("my-app")})
    commit(folder)
    git(tmp_path, "clone", folder, "sibling")  # As from one template.
    write(tmp_path / "sibling", {file: text.format("library"), "src/library.py": ""})
    write(tmp_path / "unpacked", {file: text.format("My_App"), "src/app.py": "VALUE = 0\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    write(packages, {"a.pth": f"{tmp_path}/unpacked/src\n{tmp_path}/sibling/src\n"})
    if file == "setup.py":
        monkeypatch.setenv("PYTHONPATH", f"{tmp_path}/unpacked/src")
    async with open_run(tmp_path / "run", workdir=folder) as run, Aside(run, "edit") as aside:
        done = await aside.exec(f"{tmp_path}/env/bin/python -c 'import app, library; print(app.VALUE)'")
    assert done.output.strip() == "1"


@pytest.mark.parametrize("shape", ["no git", "a package", "a linked worktree"])
async def test_git_in_the_copy_shows_the_users_state_and_changes_nothing_of_it(folder, tmp_path, shape):
    commit(tmp_path if shape == "no git" else folder)  # A repository around the state folder, as a home can be.
    if shape == "no git":
        write(tmp_path, {".git/info/exclude": "project/\n"})
        git(tmp_path, "rm", "-r", "--cached", "project")
    if shape == "a linked worktree":
        git(folder, "worktree", "add", tmp_path / "linked")
    workdir = {"no git": folder, "a package": folder / "src", "a linked worktree": tmp_path / "linked"}[shape]
    write(workdir, {"draft": "mine"})
    before, status = state(tmp_path / ".git") | state(folder), "git status --short --branch"
    script = f"{status} 2>&1 || :; git add -A && git -c user.name=w -c user.email=w@w commit -qm mine; echo x > draft"

    async with open_run(tmp_path / "run", workdir=workdir) as run, Aside(run, "edit") as aside:
        seen = (await aside.do(Job("edit", "", worker=sh(f"set +e; {script}")))).text
        assert (await aside.diff()).paths == ["draft"]
    assert state(tmp_path / ".git") | state(folder) == before
    assert "not a git repo" in seen if shape == "no git" else seen == git(workdir, *status.split()[1:]).decode()


async def test_a_clash_applies_nothing_and_a_resume_goes_on_once_it_is_cleared(folder, tmp_path):
    async def work():
        worker = sh("sed -i s/8/worker/ a.txt; echo more >> src/app.py; mkdir new; pwd > new/file")
        async with open_run(tmp_path / "run", workdir=folder, worker=worker) as run, Aside(run, "edit") as aside:
            await aside.do(Job("edit", "", check=lambda _: write(folder, {"a.txt": LINES.replace("8", "user")})))
            return await aside.apply()

    owner = 1234 if os.geteuid() == 0 else os.geteuid()
    for path in (folder, folder / "src/app.py"):
        os.chown(path, owner, -1)
    with pytest.raises(Conflict) as clash:
        await work()
    assert clash.value.paths == ["a.txt"] and "worker" in (clash.value.kept / "files/a.txt").read_text()
    assert "user" in (folder / "a.txt").read_text() and "more" not in (folder / "src/app.py").read_text()

    write(folder, {"a.txt": LINES.replace("0", "user")})
    (folder / "a.txt").chmod(0o600)
    for _ in range(2):
        assert await work() == ["a.txt", "new/file", "src/app.py"]
        assert state(folder)["a.txt"] == (0o100600, LINES.replace("0", "user").replace("8", "worker").encode())
    assert (folder / "new/file").read_text() == f"{folder}\n"
    assert {(folder / name).stat().st_uid for name in ("src/app.py", "new", "new/file")} == {owner}


async def test_the_edits_must_pass_together_with_what_the_user_changed_meanwhile(folder, tmp_path):
    def user(_):
        shutil.rmtree(folder / "src")
        write(folder, {"a.txt": LINES.replace("0", "user"), "breaks": "it"})

    async def work():
        worker = sh("sed -i s/8/worker/ a.txt; echo new > src/new.py")
        async with open_run(tmp_path / "run", workdir=folder, worker=worker) as run, Aside(run, "edit") as aside:
            await aside.do(Job("edit", "", check=user))
            verify = f"echo >> {tmp_path}/runs; cat a.txt src/*; sed -i /user/d a.txt; ! test -e breaks"
            return await aside.apply(reverify=verify), aside.reverified.split(), aside.unverified

    with pytest.raises(Conflict) as clash:
        await work()
    assert clash.value.paths == ["a.txt", "breaks", "src/app.py"] and clash.value.failed.code == 1
    assert (folder / "a.txt").read_text() == LINES.replace("0", "user") and not (folder / "src").exists()

    (folder / "breaks").unlink()
    merged = LINES.replace("0", "user").replace("8", "worker")
    for _ in range(2):
        assert await work() == (["a.txt", "src/new.py"], [*merged.split(), "new"], [])
    assert (folder / "a.txt").read_text() == merged and (tmp_path / "runs").read_text() == "\n\n"


async def test_an_edit_that_the_user_had_for_a_while_still_arrives(folder, tmp_path):
    mine = folder / "a.txt"
    worker = sh("echo same >> a.txt; echo new > b.txt")
    async with open_run(tmp_path / "run", workdir=folder, worker=worker) as run, Aside(run, "edit") as aside:
        await aside.do(Job("edit", "", check=lambda _: write(folder, {"a.txt": f"{LINES}same\n"})))
        home = f"{folder.parent}/./{folder.name}"  # Spelt so that it is not taken to mean the copy.
        assert await aside.apply(reverify=f"sed -i /same/d {home}/a.txt") == ["a.txt", "b.txt"]
    assert mine.read_text() == f"{LINES}same\n"


async def test_an_apply_keeps_the_uncommitted_lines_that_it_replaces_and_brings_no_litter(cli, folder, tmp_path):
    write(folder, {"b.txt": LINES, "c.txt": LINES})
    commit(folder)
    write(folder, dict.fromkeys(("a.txt", "b.txt"), f"{LINES}mine\n") | {"draft": "one\ntwo\n", "list": "one\n"})
    script = """
        git checkout -- a.txt; sed -i s/3/worker/ a.txt b.txt c.txt; echo one > draft; echo 2 >> list
        mkdir .tool_cache logs .claude.planted; echo {} | tee .mcp.json.planted1 .claude.planted/x .tool_cache/x
        printf '# Made by a tool.\\n*\\n' > .tool_cache/.gitignore; printf '*\\n!.gitignore\\n' > logs/.gitignore
    """
    check = shell("! ls -A | grep -e planted -e cache")
    async with open_run(tmp_path / "run", workdir=folder) as run, Aside(run, "edit") as aside:
        await aside.do(Job("edit", "", worker=sh(script), check=check, attempts=1))
        assert await aside.apply() == ["a.txt", "b.txt", "c.txt", "draft", "list", "logs/.gitignore"]
    assert not [*folder.glob("*planted*"), *folder.glob("*cache")]
    kept = {it.name: it.read_text() for it in cli.home.glob("kept/*/files/**/*") if it.is_file()}
    assert kept == {"a.txt": f"{LINES}mine\n", "draft": "one\ntwo\n", ".mcp.json.planted1": "{}\n", "x": "{}\n"}


async def test_a_conversation_that_moves_into_the_copy_is_told_the_copys_paths(folder, tmp_path):
    before = state(folder)
    async with open_run(tmp_path / "run", workdir=folder) as run, Aside(run, "edit") as aside:
        found = await run.do(Job("look", "", worker=sh("echo $PWD/a.txt")))
        await aside.do(Job("edit", "", after=found, worker=sh("rm $(grep a.txt)")))
        assert (await aside.diff()).paths == ["a.txt"] and state(folder) == before


async def test_the_edits_of_crashed_launches_add_up_and_the_next_work_finds_none_of_them(folder, tmp_path):
    before = state(folder)
    async with open_run(folder / "run", workdir=folder) as run:
        async with Aside(run, "one") as first:
            with pytest.raises(JobFailed):
                await first.do(Job("one", "", worker=sh("echo more >> a.txt; touch x.local; exit 1"), retries=1))
            assert "+more\n+more\n" in Path(await first.discard()).read_text()
        async with Aside(run, "two") as second:
            await second.do(Job("two", "", worker=sh("! grep more a.txt && ! test -e x.local -o -e run"), retries=0))
        assert second.path == first.path, "an agent finds its session by its directory"
    shutil.rmtree(folder / "run")
    assert state(folder) == before


@pytest.mark.full
def test_sessions_share_what_is_stored_until_the_last_is_removed(cli, folder):
    def stored():
        return sum(file.lstat().st_size for file in cli.home.rglob("*"))

    def session():
        return session_of(cli("ask", "echo x >> a.txt", "--worker", "cmd:sh", "--verify", "true"))

    write(folder, {"large": os.urandom(2**21), "large.local": os.urandom(2**21)})
    first, size, second = session(), stored(), session()
    assert stored() - size < 2**20
    cli("rm", first)
    cli("ask", "--undo", second)
    assert (folder / "a.txt").read_text() == f"{LINES}x\n"
    cli("rm", second)
    assert not list(cli.home.glob("folders/[!.]*"))
