import asyncio

import pytest
from workspace import folders

from inspan import BadCall, Job, RunPaused
from inspan.testing import Act
from inspan.workspace import MergeRefused, worktree


def git(cwd, *args):
    return folders.git(cwd, *args).decode().strip()


async def test_a_replay_commits_and_merges_nothing_twice(repo, opened, scripted_worker):
    worker = scripted_worker({"first": Act(edits={"b.txt": "b"}), "second": Act(edits={"c.txt": "c"})})

    async def flow(*jobs):
        async with opened(worker=worker) as run, worktree(run, "w") as tree:
            for name in jobs:
                result = await run.do(Job(name, "Edit.", workdir=tree.path))
                await tree.merge(await tree.commit(name, after=result))
            return sorted(file.name for file in tree.path.glob("*.txt"))

    await flow("first")
    assert (git(repo, "branch"), len(git(repo, "worktree", "list").splitlines())) == ("* main", 1)
    assert await flow("first", "second") == ["a.txt", "b.txt", "c.txt"]
    assert git(repo, "log", "--format=%s").split() == ["second", "first", "Begin"]
    assert worker.launched == ["first", "second"]


async def test_a_job_that_is_redone_is_committed_again(repo, opened, scripted_worker):
    worker = scripted_worker({"edit": [Act(edits={"b.txt": "1"}), Act(edits={"b.txt": "2"})]})
    for redo in ([], ["edit"]):
        async with opened(worker=worker, redo=redo) as run, worktree(run) as tree:
            await tree.commit("Edit", after=await run.do(Job("edit", "Edit.", workdir=tree.path)))
    assert git(repo, "show", f"{tree.branch}:b.txt") == "2"


async def test_uncommitted_work_outlives_a_pause_and_an_error_and_is_saved_at_the_end(repo, opened):
    with pytest.raises(RunPaused):
        async with opened() as run, worktree(run) as tree:
            (tree.path / "draft.txt").write_text("work")
            await run.decide("go", "Go on?")
    with pytest.raises(ZeroDivisionError):
        async with opened() as run, worktree(run):
            raise ZeroDivisionError
    async with opened() as run, worktree(run) as tree:
        assert (tree.path / "draft.txt").read_text() == "work"
    [saved] = await tree.saved()
    assert git(repo, "show", f"{saved}:draft.txt") == "work"
    assert not tree.path.exists()


async def test_rm_saves_the_work_of_a_paused_workflow_and_removes_its_checkout(repo, opened, cli, tmp_path):
    with pytest.raises(RunPaused):
        async with opened() as run, worktree(run) as tree:
            (tree.path / "draft.txt").write_text("work")
            await run.decide("go", "Go on?")
    said = cli("rm", tmp_path / "run").err
    [saved] = await tree.saved()
    assert saved in said and (git(repo, "show", f"{saved}:draft.txt"), tree.path.exists()) == ("work", False)


async def test_commits_on_its_branch_come_back_and_nothing_else_that_git_did_there(repo, opened):
    async with opened() as run, worktree(run) as tree:
        git(tree.path, "commit", "--allow-empty", "-m", "On the branch")
        git(tree.path, "switch", "--quiet", "--create", "elsewhere")
        git(tree.path, "config", "user.name", "Careless")
        (tree.path / "draft.txt").write_text("work")
        (tree.path / ".git/index.lock").touch()
        await tree.reset()
        assert (git(tree.path, "branch", "--show-current"), git(tree.path, "status", "--short")) == (tree.branch, "")
        assert [git(repo, "show", f"{ref}:draft.txt") for ref in await tree.saved()] == ["work"]
    assert git(repo, "log", "-1", "--format=%s", tree.branch) == "On the branch"
    assert "elsewhere" not in git(repo, "branch") and "Careless" not in (repo / ".git/config").read_text()


async def test_a_worktree_that_holds_another_repository_is_kept(opened):
    async with opened() as run, worktree(run) as tree:
        git(tree.path, "init", "--quiet", "inner")
        git(tree.path / "inner", "commit", "--allow-empty", "-m", "Only here")
    assert git(tree.path / "inner", "log", "--format=%s") == "Only here"


async def test_of_two_edits_to_one_line_the_second_is_refused_and_keeps_its_branch(repo, opened):
    both_open = asyncio.Barrier(2)

    async def edit(run, text):
        async with worktree(run, text) as tree:
            await both_open.wait()
            (tree.path / "a.txt").write_text(text)
            try:
                await tree.merge(await tree.commit("Edit"))
            except MergeRefused as refusal:
                return refusal.kind, text, tree.branch
        return "merged", text, tree.branch

    async with opened() as run:
        # These two names differ only in characters that a branch cannot have.
        lost, won = sorted(await asyncio.gather(edit(run, "a b"), edit(run, "a:b")))
    assert (lost[0], won[0], (repo / "a.txt").read_text()) == ("conflict", "merged", won[1])
    assert git(repo, "show", f"{lost[2]}:a.txt") == lost[1]


@pytest.mark.parametrize("ignored", [False, True])
async def test_a_merge_overwrites_no_file_of_the_users(repo, opened, ignored):
    with pytest.raises(RunPaused, match=r"b\.txt") as paused:
        async with opened() as run, worktree(run) as tree:
            (tree.path / "b.txt").write_text("theirs")
            commit = await tree.commit("Add")
            (repo / ".git/info/exclude").write_text("b.txt" * ignored)
            (repo / "b.txt").write_text("mine")
            await tree.merge(commit)
    assert (paused.value.blocker.kind, (repo / "b.txt").read_text()) == ("dirty", "mine")


async def test_a_commit_on_the_base_during_reverify_is_verified_too(repo, opened, tmp_path):
    log, commit = (
        tmp_path / "log",
        f"git -c user.name=T -c user.email=t@example.com -C {repo} commit -q --allow-empty -m",
    )
    async with opened() as run, worktree(run) as tree:
        (tree.path / "b.txt").write_text("b")
        git(repo, "commit", "--allow-empty", "-m", "Early")
        reverify = f"test -e {log} || {commit} Late; git log -1 --format=%s HEAD^ >> {log}"
        await tree.merge(await tree.commit("Add"), reverify=reverify)
    assert log.read_text().split() == ["Early", "Late"]


async def test_an_unknown_base_is_a_bad_call(opened):
    with pytest.raises(BadCall, match="no branch 'trunk'"):
        async with opened() as run, worktree(run, base="trunk"):
            pass
