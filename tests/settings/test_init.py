import json
import os
import pty
import tomllib

import pytest

MAKEFILE = "test:\n\ttest -e README && test ! -e draft && ! grep -qs bad feature.txt && touch tested.cache\n"
VENV = "python3 -m venv .venv && .venv/bin/pip install -q"
PYTEST = ".venv/bin/python -m pytest -q"
PYTHON = "[project]\nname = 'shop'\noptional-dependencies = {dev = ['ruff'], tests = ['mock']}\n"


def node(**fields):
    return json.dumps(fields)


def test_after_init_a_task_is_the_whole_command(project, cli, own):
    own.write_text(f"worker = {json.dumps(project.worker.name)}\nuntil = 'merge'")
    assert "inspan init" in cli("lane", "start", "Add it", code=64).err
    project.commit({"Makefile": MAKEFILE})
    (cli.cwd / "draft").touch()
    (cli.cwd / "sub").mkdir()
    assert cli("init", cwd=cli.cwd / "sub").out == 'verify = "make test"\n'
    assert project.git("status", "--porcelain", "--ignored").split() == ["??", "draft", "??", "inspan.toml"]
    assert cli("status", "--json").json == {"runs": []}
    cli("lane", "start", "Add it")
    assert project.git("show", "main:feature.txt") == "good"


@pytest.mark.parametrize(
    ("files", "setup", "verify"),
    [
        (
            {"pyproject.toml": f"{PYTHON}[build-system]\nrequires = []", "test_a.py": ""},
            f"{VENV} -e '.[tests]' pytest",
            PYTEST,
        ),
        (
            {"pyproject.toml": PYTHON, "requirements.txt": "", "a_test.py": ""},
            f"{VENV} mock -r requirements.txt pytest",
            PYTEST,
        ),
        (
            {"pyproject.toml": "[dependency-groups]\ntest = []", "uv.lock": 'name = "pytest"', "test_a.py": ""},
            "uv sync --locked --group test",
            "uv run --no-sync python -m pytest -q",
        ),
        (
            {"package.json": node(scripts={"test": "t", "build": "b"}, workspaces=[]), "pnpm-lock.yaml": ""},
            "pnpm install --frozen-lockfile",
            "pnpm run build && pnpm test",
        ),
        (
            {"package.json": node(scripts={"test": "t"}, dependencies={"a": "1"}), "go.mod": "", "test_a.py": ""},
            "npm install --no-package-lock",
            "npm test && go test ./...",
        ),
        (
            {"Cargo.toml": "", "package.json": node(scripts={"test": 'echo "Error: no test specified"'})},
            None,
            "cargo test --workspace",
        ),
    ],
)
def test_what_is_proposed(project, cli, tmp_path, files, setup, verify):
    project.commit(files)
    (cli.cwd / "package-lock.json").touch()  # No lane would get it.
    (tmp_path / "uv").touch(0o755)
    found = cli("init", "--dry-run", "--json", env={"PATH": f"{tmp_path}:{cli.env['PATH']}"}).json
    assert found == {"setup": setup, "verify": verify, "copy": [], "tried": False, "file": None}
    assert not (cli.cwd / "inspan.toml").exists()


def test_only_commands_that_pass_are_saved(project, cli):
    assert "--verify CMD" in cli("init", code=64).err
    project.commit({"Makefile": "check:\n\tcat key.cache made.cache\n"})
    (cli.cwd / "key.cache").touch()
    assert "--copy key.cache" in cli("init", code=1).err
    assert "boom" in cli("init", "--setup", "echo b''oom; false", code=1).err
    assert not (cli.cwd / "inspan.toml").exists()
    cli("init", "--setup", "touch made.cache", "--copy", "key.cache")
    assert tomllib.loads((cli.cwd / "inspan.toml").read_text()) == {
        "lane": {"setup": "touch made.cache", "verify": "make check", "copy": "key.cache"}
    }


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("inspan.toml", b"\xef\xbb\xbfrounds = 2  # mine\r\n", b'%b\r\n[lane]\r\nverify = "true"\r\n'),
        ("inspan.toml", b"[LANE] # mine\nrounds = 2", b'[LANE] # mine\nverify = "true"\nrounds = 2%.0b'),
        ("pyproject.toml", b"[tool.inspan]\n[tool.x]", b'%b\n\n[tool.inspan.lane]\nverify = "true"\n'),
        ("inspan.toml", b"verify = 'true'", b"%b"),
    ],
)
def test_what_a_person_wrote_stays(project, cli, name, before, after):
    file = cli.cwd / name
    file.write_bytes(before)
    cli("init", "--verify", "true", "--no-try")
    assert "overwrites nothing" in cli("init", "--verify", "false", "--no-try", code=64).err
    assert file.read_bytes() == after % before


def test_on_a_terminal_the_proposal_can_be_changed(project, cli):
    (cli.cwd / "app").mkdir()
    project.commit({"app/Makefile": "test:\n\tfalse\n"})
    ours, theirs = pty.openpty()
    os.write(ours, b"\ntest -e Makefile\n")
    cli.finish(cli.start("init", stdin=theirs, stderr=theirs, cwd=cli.cwd / "app"))
    os.close(ours)
    os.close(theirs)
    assert (cli.cwd / "app/inspan.toml").read_text() == '[lane]\nverify = "test -e Makefile"\n'
