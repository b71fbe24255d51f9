"""Which environment a run's workers get."""

import pytest
from support import wait_until
from workspace.folders import git

from inspan import runs

FLOW = """
    async def main(run):
        await run.do(sh("first", "true"))
        if not is_open("go"):
            await run.block("closed", "Not yet.")
        script = 'printf %s "$DEPLOY_TARGET,$LATER,$API_TOKEN"'
        return [(await run.do(sh("deploy", script))).text, (await run.exec(script)).output]
"""
SECRETS = {
    "API_TOKEN": "hush-one",
    "ACME_API_KEY": "hush-two",
    "PGPASSWORD": "hush-three",
    "AWS_SECRET_ACCESS_KEY": "hush-four",
    "DATABASE_URL": "postgres://app:hush-five@db.example.com/shop",
    "https_proxy": "http://me:hush-six@proxy.example.com:3128",
    "SLACK_WEBHOOK": "https://hooks.example.com/services/hush-seven",
    "SSHPASS": "hush-nine",
    "API_KEY2": "hush-ten",
    "CURL_OPTS": "-u bob:hush-eleven",
    "MIXED": "hushQzXkWvBnRtLpYd",
    "INNOCENT": "ghp_hush" + "8" * 32,
}
ELSEWHERE = {"LATER": "added", "API_TOKEN": "renewed"}


@pytest.fixture
def begun(lab):
    lab.write(FLOW)
    lab.cli.finish(lab.start(env={"DEPLOY_TARGET": "StagingEuropeWest", **SECRETS}), code=3)
    return lab


def test_resume_all_gives_a_run_its_own_variables_and_the_present_secrets(begun):
    stored = [path for path in begun.cli.home.rglob("*") if path.is_file()]
    assert [path.name for path in stored if b"hush" in path.read_bytes()] == []
    begun.open("go")
    begun.cli("resume", "--all", env=ELSEWHERE | {"DEPLOY_TARGET": "production"})
    assert begun.status()["value"] == ["StagingEuropeWest,,renewed"] * 2


def test_a_secret_that_is_missing_from_one_resume_is_named_and_taken_by_the_next(begun):
    assert "DATABASE_URL" in begun.cli("resume", "--all", code=3).err
    begun.edit("$LATER", "$DATABASE_URL")
    begun.open("go")
    assert "DATABASE_URL" not in begun.cli("resume", "--all", env=SECRETS).err
    assert SECRETS["DATABASE_URL"] in begun.status()["value"][0]


def test_a_resume_in_a_terminal_names_what_differs_and_is_the_runs_environment_from_then_on(begun, monkeypatch):
    same = begun.cli("resume", "r", env={"DEPLOY_TARGET": "StagingEuropeWest", **SECRETS}, code=3)
    assert "DEPLOY_TARGET" not in same.err
    changed = begun.cli("resume", "r", env=ELSEWHERE | {"DEPLOY_TARGET": "canary"}, code=3)
    assert "DEPLOY_TARGET" in changed.err and "LATER" in changed.err
    assert "renewed" not in changed.err and "hush" not in changed.err

    begun.open("go")
    monkeypatch.setenv("API_TOKEN", "the-server's")
    run = runs.find("r")
    run.detach(runs.Options(same_env=True))
    wait_until(lambda: not run.has_controller, "the run to end")
    assert run.value() == ["canary,added,the-server's"] * 2


def test_a_run_begun_in_a_git_hook_commits_where_it_works(lab, tmp_path):
    project, aside = lab.cli.cwd, tmp_path / "aside"
    git(project, "init", "--initial-branch=main")
    git(project, "commit", "--allow-empty", "-m", "Begin")
    git(project, "worktree", "add", "-b", "aside", aside)
    lab.write(f"""
        async def main(run):
            aside, commit = Path({str(aside)!r}), "touch {{0}}; git add {{0}}; git commit -m {{0}}".format
            await run.do(sh("job", commit("job"), workdir=aside, check=shell(commit("check"))))
            await run.exec(commit("exec"), workdir=aside)
            return (await run.exec("printf $GIT_DIR", env={{"GIT_DIR": "asked-for"}})).output
    """)
    hook = {"GIT_DIR": f"{project}/.git", "GIT_WORK_TREE": str(project), "GIT_INDEX_FILE": f"{project}/.git/index"}
    identity = {f"GIT_{who}_{what}": "hook" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    assert lab.cli.finish(lab.start(env=hook | identity)).json["value"] == "asked-for"
    assert git(project, "log", "--format=%s", "main") == b"Begin\n"
    assert git(project, "log", "--format=%s by %an", "main..aside") == b"exec by hook\ncheck by hook\njob by hook\n"
    assert git(project, "ls-files") == b""


def test_a_detached_run_is_not_given_a_state_folder_that_would_move_its_caches(lab):
    lab.write("""async def main(run): return __import__("os").environ.get("INSPAN_HOME") or "unset" """)
    usual = {"INSPAN_HOME": ""}
    lab.cli("run", "flow.py", "--id", "r", "--detach", env=usual)
    assert lab.cli("wait", "r", "--json", env=usual).json["value"] == "unset"
