import asyncio
from pathlib import Path

import pytest
from workspace.folders import write

from inspan import BadCall, Command, Fail, Job, JobFailed, Reject, open_run
from inspan.ask import ask, converse
from inspan.audit import audit
from inspan.launch.local import LocalLauncher
from inspan.workspace import FolderBusy, read_only, writing


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "folder", {"a.txt": "one\n", "src/b.py": "two\n", "docs/c.md": "three\n"})
    return tmp_path / "folder"


def shell(script):
    return Command(["sh", "-c", script])


async def test_read_only_work_keeps_its_own_hooks_and_fails_on_a_change_behind_a_bad_answer(folder, tmp_path):
    prepared = []

    async def check(result):
        raise Reject("not that")

    async with open_run(tmp_path / "run", workdir=folder) as run:
        with pytest.raises(JobFailed, match="not that"):
            await read_only(run, Job("a", "", worker=shell("true"), check=check, prepare=lambda: prepared.append(1)))
        with pytest.raises(Fail, match=r"dropped: a\.txt"):
            await read_only(run, Job("b", "", worker=shell("echo more >> a.txt; echo prose"), returns=int))
    assert (len(prepared), (folder / "a.txt").read_text()) == (3, "one\n")


@pytest.mark.parametrize(("other", "refused"), [("src", True), ("src/..", True), ("link/in", True), ("docs", False)])
async def test_writers_of_overlapping_folders_exclude_each_other(folder, tmp_path, other, refused):
    (folder / "src/in").mkdir()
    (folder / "link").symlink_to("src")
    async with open_run(tmp_path / "run", workdir=folder) as run:

        def second_writer():
            with writing(run, Path(other)):
                pass

        with writing(run, Path("src")):
            (outcome,) = await asyncio.gather(asyncio.to_thread(second_writer), return_exceptions=True)
        assert isinstance(outcome, FolderBusy) if refused else outcome is None
        second_writer()


async def test_writing_to_a_missing_folder_is_a_bad_call(folder, tmp_path):
    with pytest.raises(BadCall, match="not a folder"):
        async with open_run(tmp_path / "run", workdir=folder) as run:
            with writing(run, Path("missing")):
                pass


class Elsewhere(LocalLauncher):
    local = False


@pytest.mark.parametrize("workflow", [audit, converse, lambda run: ask(run, "hello")])
async def test_workers_on_other_machines_are_refused(folder, tmp_path, workflow):
    with pytest.raises(BadCall, match="on this machine"):
        async with open_run(tmp_path / "run", workdir=folder, worker=shell("true"), launcher=Elsewhere()) as run:
            await workflow(run)
