"""Lanes and worktrees on hosts, which get a commit through the store and send back only files."""

import re
import shutil
import signal
import subprocess

import pytest
from lane.project import PASS, Project
from support import wait_until
from temporal.helpers import HELD, launches, outcomes

pytestmark = pytest.mark.full

REVIEWER = f"echo '{PASS}'"
WORKTREE_FLOW = """
from inspan import Command, Job
from inspan.workspace import worktree

async def main(run, script: str):
    async with worktree(run) as tree:
        (tree.path / "draft.txt").write_text("uncommitted\\n")
        result = await run.do(Job("edit", "Go.", worker=Command(["sh", "-c", script]), workdir=tree.path))
        look = "cat new.txt; pwd; git log -1 --format='%an: %s'; echo made > by-exec.txt"
        done = await run.exec(look, name="look", workdir=tree.path)
        return [result.text, done.output, await tree.commit("Edit", after=result)]
"""
COMMAND_FLOW = """
from inspan.workspace import worktree

async def main(run, script: str, repo: str | None = None, start: str | None = None):
    async with worktree(run, repo=repo, start=start) as tree:
        (tree.path / "empty/too").mkdir(parents=True)
        await run.exec(f"cd ..; {script}", workdir=tree.path / "empty")
        return [file.name for file in tree.path.glob("from-*")]
"""


@pytest.fixture
def project(cli, site):
    made = Project(cli, None)
    site.share_nothing()
    made.commit({"flow.py": WORKTREE_FLOW, ".gitignore": "*.cache\n.env\n"})
    return made


def lane(project, site, builder, *flags, verify="grep -q good feature.txt || test ! -e feature.txt", id="r"):
    build, review = project.script("build.sh", site.noted(builder)), project.script("review.sh", site.noted(REVIEWER))
    workers = ("--builder", build, "--reviewer", review)
    return ["lane", "start", "Add it", *site.flags, "--id", id, "--verify", verify, *workers, "--json", *flags]


def fetched(host):
    return [int(size) for size in re.findall(r"with (\d+) bytes of git objects", host.log)]


def test_a_job_and_a_command_work_in_a_worktree_on_a_host_and_their_changes_come_back(project, site):
    project.commit({"gone.txt": "old\n", "folder/file": "old\n", "tool": "old\n", ".gitattributes": "*.bat eol=crlf\n"})
    project.git("tag", "-a", "-m", "First", "v1")
    [host] = site.hosts("a")
    script = (
        "cat draft.txt; git describe; rm -r gone.txt folder; ln -s /etc folder; chmod +x tool; echo new > new.txt; "
        "printf 'x\\r\\n' > 'ä b.bat'; touch kept.cache dropped.cache; git add -f kept.cache; "
        "git commit -qm 'On a host' tool; git init -q inner; echo work > inner/work.txt"
    )
    controller = project.cli.start(*site.words(f"{HELD} > /dev/null; {script}"))
    site.starts(1)
    [here] = project.worktrees()
    for name in ("new.txt", "by-hand.txt"):
        (here / name).write_text("by hand\n")
    site.release()
    done = project.cli.finish(controller)
    said, output, commit = done.json["value"]
    [(name, kept)] = re.findall(r"(\S+) was changed here too.* git show (\w+)", done.err)
    assert (name, project.git("show", kept)) == ("new.txt", "by hand")
    assert said.split() == ["uncommitted", "v1"]
    assert output.startswith(f"new\n{host.folder}/state/host/cache/")
    assert output.endswith("\nTest: On a host\n")
    assert project.git("log", "--format=%s", f"main..{commit}").split("\n") == ["Edit", "On a host"]
    assert project.git("-c", "core.quotePath=false", "diff", "--summary", "--no-renames", "main", commit).split(
        "\n "
    ) == [
        "create mode 100644 by-exec.txt",
        "create mode 100644 by-hand.txt",
        "create mode 100644 draft.txt",
        "create mode 120000 folder",
        "delete mode 100644 folder/file",
        "delete mode 100644 gone.txt",
        "create mode 100644 inner/work.txt",
        "create mode 100644 kept.cache",
        "create mode 100644 new.txt",
        "mode change 100644 => 100755 tool",
        "create mode 100644 ä b.bat",
    ]
    assert project.git("cat-file", "-s", f"{commit}:ä b.bat") == "2"


def test_a_lane_runs_confined_on_a_host_which_keeps_its_set_up_and_is_sent_only_what_it_lacks(project, site):
    project.commit(
        {"large.txt": subprocess.check_output("head -c 900000 /dev/urandom | base64", shell=True, text=True)}
    )
    (project.path / ".env").write_text("a secret of the user's\n")
    [host] = site.hosts("a", flags=["--slots", 1])
    setup = f'echo "$PWD" >> {site.notes}/set-ups; touch ready.cache made.txt; ! touch "$HOME/escaped"'
    flags = ["--setup", setup, "--copy", ".env", "--until", "merge", "--sandbox", "--allow-write", site.notes]
    builder = (
        'touch "$HOME/escaped"; . "$(grep -o "/[^ ]*/env.sh" "$INSPAN_PROMPT_FILE")"; '
        "git log -1 --format=%s >> log.txt; git commit -q --allow-empty -m 'A round'; "
        "if [ -e feature.txt ]; then echo good >> feature.txt; else echo bad > feature.txt; fi"
    )
    verify = "test -e ready.cache && { grep -q good feature.txt || test ! -e feature.txt; }"
    site.blobs = str(site.folder / "blobs")
    verify += f' && test -z "$(find {site.blobs} -type f)"'

    first = project.cli(*lane(project, site, f"{builder}; test ! -e .env", *flags, verify=verify))
    assert "add --send .env" in first.err + str(first.json)
    assert [it["outcome"] for it in launches(first.json)] == ["rejected", "accepted", "accepted"]
    assert project.git("diff", "--name-only", "main^", "main").split() == ["feature.txt", "log.txt"]
    assert project.git("show", "main:feature.txt", "main:log.txt").split("\n") == ["bad", "good", "By hand", "A round"]
    assert "moved while the launch ran" not in first.err
    assert not list(host.folder.rglob(".env"))
    assert not (host.folder / "escaped").exists()
    set_ups, before = (site.notes / "set-ups").read_text().split(), len(fetched(host))
    assert len(set_ups) == 2  # One for builders, and one for verify and reviewers.
    assert all(path.startswith(str(host.folder)) for path in set_ups)

    project.cli(*lane(project, site, builder, *flags, verify=verify, id="second"))
    assert sum(fetched(host)[before:]) < fetched(host)[0] / 100
    assert (site.notes / "set-ups").read_text().split() == set_ups


def test_a_copy_goes_only_when_named_a_failed_set_up_spends_nothing_and_a_cache_keeps_its_bound(project, site):
    (project.path / ".env").write_text("good\n")
    [host] = site.hosts("a", flags=["--cache-gb", 0])
    words = lane(
        project, site, "cp .env feature.txt; echo more >> feature.txt", "--copy", ".env", "--setup", "cat .env"
    )
    refusal = project.cli(*words, code=64)
    assert "the set-up `cat .env` exited with 1" in refusal.out + refusal.err
    assert "--send .env" in refusal.out + refusal.err
    (offline := site.notes / "offline").touch()
    words[words.index("cat .env")] = f"cat .env && {{ ! test -e {offline} || mkdir {site.notes}/base-tried; }}"
    paused = project.cli(*words, "--send", "./.env", code=3).json
    assert (paused["blocker"]["kind"], launches(paused)) == ("setup", [])
    offline.unlink()
    project.follow(paused["blocker"]["next"])
    assert project.git("show", "inspan/r:feature.txt") == "good\nmore"
    assert not list(project.cli.home.rglob(".env"))
    wait_until(lambda: not any(it.is_dir() for it in (host.folder / "state/host/cache").iterdir()), "an empty cache")


def test_a_build_outlives_its_controller_and_a_lost_hosts_files_are_never_taken(project, site):
    relay = site.relay()
    [cut_off] = site.hosts("a", address=relay.address)
    builder = (
        'echo good ${HOME##*/} >> feature.txt; touch from-${HOME##*/}; echo $INSPAN_LAUNCH >> "$NOTES/written"; '
        'until [ -e "$NOTES/go" ]; do sleep 0.1; done'
    )
    written = site.notes / "written"
    written.touch()
    controller = project.cli.start(*lane(project, site, builder, "--lost-after", 10), stderr=subprocess.DEVNULL)
    wait_until(written.read_text, "the first build")
    cut_off.process.terminate()  # It takes nothing new.
    cut_off.wait_until(lambda: "draining" in cut_off.log)
    relay.cut()
    cut_off.process.send_signal(
        signal.SIGSTOP
    )  # Stopped, so that it can say nothing until its launch has been given up.
    site.hosts("b")
    wait_until(lambda: len(written.read_text().split()) == 2, "the second build")
    cut_off.process.send_signal(signal.SIGCONT)
    relay.mend()
    wait_until(lambda: not cut_off.is_running, "the first host to report")
    controller.kill()
    controller.wait()
    assert "is at work" in project.cli("lane", "amend", "r", "--verify", "false", code=64).err
    site.release()
    status = project.resume(id="r")
    assert [it["outcome"] for it in launches(status)] == ["lost", "accepted", "accepted"]
    assert project.git("diff", "--name-only", "main", "inspan/r").split() == ["feature.txt", "from-b"]
    assert project.git("show", "inspan/r:feature.txt") == "good b"


def test_a_command_is_run_again_from_the_same_files_after_a_lost_host_and_a_damaged_pack(project, site):
    site.blobs = str(site.folder / "blobs")
    command = site.noted(f"touch from-${{HOME##*/}}; {HELD}").replace("$INSPAN_JOB", "exec")
    (project.path / "flow.py").write_text(COMMAND_FLOW)
    [first] = site.hosts("a")
    controller = project.cli.start("run", "flow.py", f"script={command}", *site.flags, "--json")
    site.starts(1)
    wait_until(lambda: list(first.folder.glob("state/host/cache/*/*/tree/*/from-a")), "its first edit")
    [pack] = site.folder.glob("blobs/objects/*/*")
    pack.write_bytes(pack.read_bytes()[:-1])
    first.process.terminate()
    first.wait_until(lambda: "draining" in first.log)
    [second] = site.hosts("b")
    first.process.terminate()
    site.starts(2)
    site.release()
    assert project.cli.finish(controller).json["value"] == ["from-b"]
    assert "does not match its hash" in second.log


def test_a_partial_clone_with_long_ids_sends_the_files_of_a_commit_that_it_never_checked_out(project, site):
    project.git("init", "--object-format=sha256", origin := site.folder / "origin")
    project.git("config", "uploadpack.allowFilter", "true", cwd=origin)
    for text in ("first", "second", "third"):
        project.commit({"data/file": text}, cwd=origin)
    project.git("clone", "--filter=tree:0", f"file://{origin}", clone := site.folder / "clone")
    project.git("switch", "-c", "work", cwd=origin)
    project.git("reset", "--hard", "main^", cwd=origin)
    project.commit({"data/file": "changed"}, cwd=origin)
    project.git("fetch", cwd=clone)
    (project.path / "flow.py").write_text(COMMAND_FLOW)
    site.hosts("a")
    script = "script=touch from-$(git show main:data/file)-to-$(cat data/file)"
    done = project.cli("run", "flow.py", script, f"repo={clone}", "start=origin/work", *site.flags, "--json")
    assert done.json["value"] == ["from-second-to-changed"]


def test_a_builder_that_strays_to_an_old_commit_or_leaves_a_stash_is_sent_back(project, site):
    project.commit({"recent": ""})
    site.hosts("a")
    builder = """case $INSPAN_ATTEMPT in
    1) git checkout -q HEAD~1; echo good > feature.txt;;
    2) git add -A; git commit -qm Mine; eval "$(grep -o 'git merge [0-9a-f]*' "$INSPAN_PROMPT_FILE")"
        git switch -c mine; touch aside; git add aside; git commit -m Aside; git switch -
        echo more >> README; git stash; echo more >> recent; git stash;;
    3) git stash pop; git diff --quiet recent || { git add -A; git stash pop; }; git checkout mine -- aside;;
    esac"""
    strayed, stashed, *_ = (it["reason"] for it in launches(project.cli(*lane(project, site, builder)).json))
    assert "other people's work in recent" in strayed and "recent are in a stash" in stashed
    shipped = project.git("diff", "--name-only", "main", "inspan/r").split()
    assert shipped == ["README", "aside", "feature.txt", "recent"]

    stashes = "test $INSPAN_ATTEMPT = 1 || exit 0; echo precious >> README; git stash"
    project.cli(*lane(project, site, stashes, id="failed"), code=1)
    assert "refs/inspan/saved/" in project.cli("rm", "failed").err
    assert "precious" in project.git("log", "--all", "--patch", "-m")


def test_a_command_is_not_run_in_an_empty_folder_in_place_of_ignored_files(project, site):
    flow = COMMAND_FLOW.replace("=True)\n", '=True)\n        (tree.path / "empty/a.cache").touch()\n')
    project.commit({"flow.py": flow})
    site.hosts("a")
    done = project.cli("run", "flow.py", "script=true", *site.flags, "--worker", "cmd:true", code=3)
    assert "empty, since git ignores it" in done.err


def test_hooks_run_at_home_and_a_formatter_on_the_host_in_a_shallow_clone(project, site):
    (project.path / ".git/shallow").write_text(f"{project.tip()}\n")
    hook = project.path / ".git/hooks/commit-msg"
    hook.write_text('#!/bin/sh\ncat ready.cache >> "$1"\n')
    hook.chmod(0o700)
    site.hosts("a")
    verify = "git log && touch junk.txt && if [ -e feature.txt ]; then sed -i s/GOOD/good/ feature.txt; fi"
    setup = 'echo "Set-up-in: $PWD" > ready.cache'
    project.cli(*lane(project, site, "echo GOOD > feature.txt", "--setup", setup, verify=verify))
    assert project.git("diff", "--name-only", "main", "inspan/r") == "feature.txt"
    assert project.git("show", "inspan/r:feature.txt") == "good"
    assert f"Set-up-in: {project.cli.home}" in project.git("log", "-1", "inspan/r")


def test_submodules_go_with_a_checkout_and_filtered_files_are_refused(project, site):
    def library(name, *inner):
        project.git("init", path := site.folder / name)
        project.commit({"old.txt": "old\n"}, cwd=path)
        for url in inner:
            project.git("-c", "protocol.file.allow=always", "submodule", "add", url, cwd=path)
        project.commit({"data.txt": f"{name}\n"}, cwd=path)
        return f"file://{path}"

    submodule = ("-c", "protocol.file.allow=always", "submodule")
    project.git(*submodule, "add", "--depth=1", library("outer", library("inner")), "vendor/outer")
    project.git(*submodule, "update", "--init", "--recursive")
    project.git("commit", "-m", "Add a library")
    for name in ("outer", "inner"):
        shutil.rmtree(site.folder / name)
    site.hosts("a")
    look = "cat data.txt && git rev-list --count HEAD"
    read = f"(cd vendor/outer && {look} && cd inner && {look})"
    verify = f"git submodule update --init --recursive && {{ ! ls feature.txt || {read} | cmp - feature.txt; }}"
    builder = f"""
        {read} > feature.txt; cd vendor/outer; echo edit >> old.txt
        if mkdir "$NOTES/moved"; then git -c user.name=A -c user.email=a@example.com commit -qam Moved; fi
    """
    done = project.cli(*lane(project, site, builder, "--sandbox", "--allow-write", site.notes, verify=verify))
    assert project.git("diff", "--name-only", "main", "inspan/r") == "feature.txt"
    assert project.git("show", "inspan/r:feature.txt").split() == ["outer", "1", "inner", "2"]
    assert outcomes(done.json) == ["lost", "accepted", "accepted"]
    assert "a host cannot add, move or remove a submodule (vendor/outer)" in done.out
    assert "inside the submodule vendor/outer stays on the host" in done.out + done.err

    project.commit({".gitattributes": "*.bin filter=lfs\n", "large.bin": "a pointer\n"})
    refusal = project.cli(*lane(project, site, "true", id="second"), code=64)
    assert "has large.bin; drop --temporal" in refusal.out + refusal.err
