"""Whom a run confines, and who can change that."""

import os
import shlex

import pytest

from inspan import BadCall, Command, Job, JobFailed, open_run, runs, shell

FLOW = """
from inspan import Job

async def main(run, command: str = "true"):
    return (await run.exec(command)).output
"""


@pytest.fixture
def flow(cli):
    (cli.cwd / "flow.py").write_text(FLOW)
    return lambda command, *flags, **options: cli("run", "flow.py", f"command={command}", "--json", *flags, **options)


@pytest.mark.parametrize(
    ("flags", "is_confined"),
    [
        (["--worker", "claude"], True),
        (["--worker", "claude", "--no-sandbox"], False),
        (["--worker", "cmd:true"], False),
        (["--worker", "cmd:true", "--sandbox"], True),
        (["--worker", "cmd:true", "--allow-host", "localhost:8080"], True),
    ],
)
def test_a_command_is_confined_with_its_runs_worker(cli, flow, outside, flags, is_confined):
    flow(f"touch here {outside}/there; echo >> flow.py", *flags)
    assert (cli.cwd / "here").exists()
    assert (outside / "there").exists() != is_confined
    assert ((cli.cwd / "flow.py").read_text() == FLOW) == is_confined


def test_a_refusal_names_the_flag_which_is_kept_and_only_a_person_can_give(cli, flow, outside):
    secret = {"env": {"SHOP_TOKEN": "opensesame", "PWD": "/", "XDG_SESSION_ID": "3", "DESKTOP_SESSION": "ubuntu"}}
    done = flow(f"echo $SHOP_TOKEN > {outside}/a", "--id", "one", "--worker", "claude", **secret)
    assert done.json["value"].endswith(f"refused {outside}/a. To allow it, pass --allow-write {outside}")
    assert "from commands: SHOP_TOKEN. If a test needs one, pass --env NAME" in done.err

    for flags in (["--allow-write", outside], ["--no-sandbox"], ["--env", "SHOP_TOKEN"], ["--allow-read", outside]):
        assert "cannot loosen" in cli("resume", "one", *flags, env={"INSPAN_LAUNCH": "x"}, code=64).err
    cli("resume", "one", "--allow-write", os.path.relpath(outside, cli.cwd), **secret)
    assert (outside / "a").read_text() == "\n"
    cli("resume", "one", "--env", "SHOP_TOKEN", cwd=outside, **secret)
    assert (outside / "a").read_text() == "opensesame\n"
    assert f"the sandbox is on for agents; --allow-write {outside} --env SHOP_TOKEN\n" in cli("status", "one").out

    assert "refused" in cli("resume", "one", "--allow-write", "none", "--json").json["value"]
    cli("resume", "one", "--no-sandbox")
    assert "the sandbox is off" in cli("status", "one").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": ["TOKEN=opensesame"]}, "only a variable's name"),
        ({"allow_host": ["https://pypi.org/"]}, "no URL"),
        ({"allow_host": ["localhost:80800"]}, "one host"),
        ({"allow_host": ["pypi.org"], "sandbox": False}, "the sandbox is off"),
        ({"allow_write": ["/no/such/folder"]}, "create it"),
        ({"allow_read": [""]}, "take a path"),
        ({"sandbox": "no"}, "True, False or None"),
    ],
)
async def test_a_bad_value_is_refused_before_a_run_is_made(tmp_path, options, message):
    with pytest.raises(BadCall, match=message) as refusal:
        async with open_run(tmp_path / "run", **options):
            pass
    assert "opensesame" not in str(refusal.value) and not (tmp_path / "run").exists()


async def test_a_confined_program_its_check_and_a_command_share_their_files(cli, outside):
    def job(name, script, **more):
        return Job(name, "", worker=Command(["sh", "-c", script]), attempts=1, retries=0, **more)

    async with open_run(cli.cwd / "run", workdir=cli.cwd, sandbox=True) as run:
        check = shell('cp "$INSPAN_OUT/a" checked && ! cat run/ledger.sqlite')
        made = await run.do(job("make", 'echo hi > "$INSPAN_OUT/a"', outputs=["a"], check=check))
        assert (await run.exec(["cat", made.files["a"]])).output == "hi\n"
        assert (await run.exec(["touch", outside / "pushed"], sandbox=False)).ok
        with pytest.raises(JobFailed, match=f"--allow-write {outside}"):
            await run.do(job("stray", f"touch {outside}/a"))
    async with open_run(cli.cwd / "run", allow_write=[cli.cwd.parent]) as run:
        await run.do(job("read", "! touch written", access="read"))
    assert [file.name for file in outside.iterdir()] == ["pushed"]


@pytest.mark.full
def test_a_projects_file_loosens_nothing_and_its_commands_are_confined(project, outside, own):
    file, lane = project.path / "inspan.toml", ["lane", "start", "Task", "--worker", project.worker.name]
    for line in ("sandbox = false", "no-sandbox = true", "allow-write = '.'", "allow-read = '~'", "env = 'GH_TOKEN'"):
        file.write_text(line)
        assert "comes with a clone" in project.cli(*lane, "--verify", "true", code=64).err

    file.write_text(f"verify = 'touch {outside}/a; grep -q good feature.txt'")
    assert runs.find(project.cli(*lane, "--json").json["id"]).settings.confine_commands
    project.cli("ask", "-p", "Task", "--worker", "cmd:sh -c 'echo good > feature.txt'")
    assert not (outside / "a").exists()

    own.write_text(f"[project.'{project.path}']\nallow-write = ['~/outside', 'not-here']")
    project.cli("ask", "-p", "Task", "--worker", "cmd:touch more")
    (outside / "a").unlink()
    (project.path / "not-here").symlink_to(own.parent)
    assert "is a link" in project.cli("ask", "-p", "Task", "--worker", "cmd:true", code=64).err

    own.write_text("sandbox = false")
    project.cli("ask", "-p", "Task", "--worker", "cmd:touch yet-more")
    (outside / "a").unlink()
    file.write_text("sandbox = true")
    project.cli("ask", "-p", "Task", "--worker", f"cmd:sh -c {shlex.quote(f'touch {outside}/a; echo done')}")
    assert not (outside / "a").exists()


def test_init_tries_its_commands_confined(project, outside):
    verify = ("--verify", f"touch {outside}/a")
    assert f"--allow-write {outside}" in project.cli("init", *verify, code=1).err
    project.cli("init", *verify, "--allow-write", outside)
    assert (outside / "a").exists()
