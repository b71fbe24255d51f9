"""The merge queue in one process. tests/lane/test_queue.py has lanes of several, and kills."""

import asyncio
import math
import os
import signal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from workspace import folders

from inspan import RunPaused
from inspan.workspace import MergeRefused, Repository, worktree
from inspan.workspace.queue.duties import Batch, Land, Link, Prove, TakeBlame, Ticket, duties


def git(cwd, *args):
    return folders.git(cwd, *args).decode().strip()


async def until(condition):
    """With no thread, of which there are too few for every branch to wait in one."""
    while not (value := condition()):
        await asyncio.sleep(0.05)
    return value


@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=32), st.data())
def test_only_what_each_of_its_changes_has_proved_lands_and_halving_finds_the_culprit(terms, data):
    bad, broken = data.draw(st.integers(0, len(terms))), data.draw(st.sets(st.sampled_from("ab"), min_size=1))
    links = [Link(Ticket(str(n), f"own{n}", "", "", "", it, 0), str(n)) for n, it in enumerate(terms)]
    proofs, tried = {}, set()
    while links:
        duty, *_ = duties([it.ticket for it in links], Batch("", "", tuple(links)), proofs).values()
        if isinstance(duty, TakeBlame):
            break
        commit = duty.links[-1].merged
        if isinstance(duty, Prove):
            tried.add(commit)
            proofs |= {(commit, it): int(commit) < bad or it not in broken for it in terms}
        else:
            assert isinstance(duty, Land) and all(proofs[commit, it.ticket.terms] for it in duty.links)
            del links[: len(duty.links)]
    assert not links or proofs[links[0].merged, links[0].ticket.terms] is False
    if len(set(terms)) == 1:
        assert len(terms) - len(links) == (bad if terms[0] in broken else len(terms))
        assert len(tried) <= 1 + math.ceil(math.log2(len(terms)))


class Line:
    """Has changes join in the order given, while the first is kept from moving the base."""

    def __init__(self, repo, opened, log):
        self.repo, self.opened, self.log = repo, opened, log
        self.outcomes, self._joined = {}, set()

    def verify(self, test="true", name="plain"):
        return f"{test}; code=$?; echo {name} $code $(git rev-parse HEAD) >> {self.log}; exit $code"

    @property
    def verifies(self):
        return [line.split() for line in self.log.read_text().splitlines()]

    @property
    def merged(self):
        subjects = git(self.repo, "log", "--reverse", "--first-parent", "--format=%s").splitlines()
        return [it.split("-")[1] for it in subjects if it.startswith("Merge")]

    async def merge(self, **changes):
        """Each is a file, its text and its verify."""
        async with self.opened(watch=lambda it: "merge queue" in it.text and self._joined.add(it.name)) as run:
            self._joined.add("first")
            await run.gather(self._gate(run, len(changes)), *self._branches(run, changes))

    async def _gate(self, run, count):
        async with run.lock((await Repository.open(self.repo)).lock_name("merge")):
            with run.working:
                await until(lambda: len(self._joined) > count)

    def _branches(self, run, changes):
        changes = {"first": ("first", "", None), **changes}
        committed = asyncio.Barrier(len(changes))

        async def branch(before, name, file, text, verify):
            async with worktree(run, name) as tree:
                (tree.path / file).write_text(text)
                commit = await tree.commit(name)
                await committed.wait()
                if before:
                    await until(lambda: before in self._joined and any(self.repo.glob(".git/inspan/queue-1/*/batch")))
                try:
                    self.outcomes[name] = await tree.merge(commit, reverify=verify)
                except MergeRefused as refusal:
                    self.outcomes[name] = refusal

        return [branch(before, name, *changes[name]) for before, name in zip([None, *changes], changes, strict=False)]


@pytest.fixture
def line(repo, opened, tmp_path):
    return Line(repo, opened, tmp_path / "log")


@pytest.mark.full
async def test_a_batch_is_split_for_its_culprit_and_each_refusal_has_its_evidence(line, repo):
    plain, strict = line.verify("! { test -e left && ls right; }"), line.verify("! test -e late", "strict")
    await line.merge(
        left=("left", "", plain),
        edit=("a.txt", "mine", plain),
        rival=("a.txt", "theirs", plain),
        strict=("strict", "", strict),
        right=("right", "", plain),
        late=("late", "", plain),
    )
    assert line.merged == ["left", "edit", "strict", "late"]
    rival, right = line.outcomes["rival"], line.outcomes["right"]
    assert (rival.kind, rival.files, git(repo, "show", f"{rival.onto}:a.txt")) == ("conflict", ["a.txt"], "mine")
    assert (right.kind, right.onto, right.output.splitlines()[1:]) == ("verify", line.outcomes["strict"], ["right"])
    moves = git(repo, "reflog", "--format=%H", "main").split()[:-2]
    assert set(moves) == {line.outcomes[name] for name in line.merged}
    for name in line.merged:
        assert ["strict" if name == "strict" else "plain", "0", line.outcomes[name]] in line.verifies
    assert line.outcomes["left"] == line.outcomes["edit"]
    assert {file.suffix for file in repo.glob(".git/inspan/queue-1/*/*")} == set()


@pytest.mark.full
async def test_a_change_that_is_blocked_holds_up_no_other_in_its_run(line, repo):
    (repo / "mine").write_text("untracked")
    pid = repo.parent / "keeper"

    async def stop_the_keeper():
        os.kill(int(await until(lambda: pid.exists() and pid.read_text().strip())), signal.SIGTERM)

    stopping = asyncio.create_task(stop_the_keeper())
    with pytest.raises(RunPaused):
        await line.merge(
            stopped=("stopped", "", f"echo $PPID > {pid}; exec sleep 600"),
            one=("one", "", line.verify()),
            obstructed=("mine", "theirs", line.verify()),
            two=("two", "", line.verify()),
        )
    await stopping
    assert (line.merged, Path(repo, "mine").read_text()) == (["one", "two"], "untracked")
