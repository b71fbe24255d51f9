"""A checkout of a new branch for part of a workflow, which is there again on a resume."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from inspan import BadCall, InspanError, Result, Run
from inspan.workspace.checkouts import carrying, commits, migration
from inspan.workspace.checkouts.preparation import Setup
from inspan.workspace.checkouts.proving import Proving
from inspan.workspace.checkouts.site import Site, slug
from inspan.workspace.checkouts.working import Working
from inspan.workspace.queue.member import Change, merge_in_turn
from inspan.workspace.repository import MergeRefused, Repository


@dataclass(frozen=True)
class _Opened:
    site: str
    branch: str
    base: str
    start: str


@asynccontextmanager
async def worktree(
    run: Run,
    name: str | None = None,
    *,
    repo: str | os.PathLike[str] | None = None,
    base: str | None = None,
    start: str | None = None,
    keep_branch: bool = False,
) -> AsyncIterator[Worktree]:
    """A checkout of a new branch, which begins at the commit `start`, or else at the tip of `base`.

    `repo` is the run's work directory by default, and `base` its current branch. At the end of the block, uncommitted
    work is saved and the checkout removed; so is the branch, if the base has all of it and `keep_branch` is false.
    """
    run = run if name is None else run.scope(name)
    repository = await Repository.open(run.workdir / (repo or ""))
    site, start = await open_site(run, repository, base, start)
    retired = f"refs/inspan/merged/{site.name}"  # A replay begins again where the branch was.
    working = Working(site, await repository._find(retired) or start)

    async def close() -> None:
        if not await working.close():
            run.say(f"{working.checkout.path} is kept, because it holds work that git cannot save")
        elif not keep_branch:
            tip, base_tip = await repository.tip(site.branch), await repository.tip(site.base)
            if tip and base_tip and await repository.contains(base_tip, tip):
                await working.delete_branch(tip, keep_as=retired)

    with run.working:
        await working.open()
    carrying.carry(run, working.own_git, Setup(), first=working.collect)
    try:
        yield Worktree(start, working, Proving(run, site, Setup(), "merge"))
    except Exception:
        # Uncommitted work may be a candidate that a resume will check. A pause is no Exception, and keeps everything.
        with run.working:
            if not await working.has_work():
                await close()
        raise
    with run.working:
        await close()


async def open_site(run: Run, repository: Repository, base: str | None, start: str | None) -> tuple[Site, str]:
    """The site of this run or scope, and the commit at which its branch begins. Nothing is checked out yet."""
    if not run.dry_run and migration.is_due(repository):
        async with run.lock(repository.lock_name("worktrees")):
            with run.working:
                await migration.upgrade(repository, owner=run.folder)
    opened = await run.step("worktree", partial(_begin, run, repository), base, start)
    return replace(Site.of(run, repository, opened.base), name=opened.site, branch=opened.branch), opened.start


async def remove_checkouts(owner: Path, repository: Repository | None = None) -> list[str]:
    """Remove those of the deleted run that had that folder. Returns a line for each place where its work is kept."""
    if repository:
        await migration.upgrade(repository, owner=owner)
    lines = []
    for site in (site for site in Site.on_disk() if site.owner == owner and site.is_abandoned):
        working = Working(site)
        if not await working.close():
            lines.append(f"{working.checkout.path} is kept, because it holds work that git cannot save")
        with suppress(InspanError):
            lines += [f"its uncommitted work is in {ref}, in {site.repository.root}" for ref in await site.saved()]
    return lines


async def _begin(run: Run, repository: Repository, base: str | None, start: str | None) -> _Opened:
    root = repository.root
    async with run.lock(repository.lock_name("worktrees")):
        for other in Site.on_disk():
            with suppress(OSError, InspanError):  # Another run's trouble must not stop this one.
                if other.repository.git_dir == repository.git_dir and other.is_abandoned:
                    await Working(other).close()
    if not (base := base or await repository.git("branch", "--show-current")):
        raise BadCall(f"{root} is on no branch; name the base")
    site = Site.of(run, repository, base)
    if await repository.tip("inspan"):  # Git cannot have both that branch and one below it.
        site = replace(site, branch=site.branch.replace("/", "-"))
    if await repository.tip(site.branch):
        raise BadCall(f"the branch {site.branch} exists already in {root}; delete it, or give the run another --id")
    if not (start := start or await repository.tip(base)):
        raise BadCall(f"{root} has no branch {base!r} with a commit; name another base")
    start = await repository.git("rev-parse", "--verify", "--end-of-options", f"{start}^{{commit}}")
    return _Opened(site.name, site.branch, base, start)


class Worktree:
    """Made by `worktree`. `commit` and `merge` are recorded, so a replay does neither again."""

    path: Path
    branch: str
    base: str
    start: str
    """The commit at which the branch began."""
    repository: Repository

    def __init__(self, start: str, working: Working, proving: Proving) -> None:
        site = proving.site
        self.path, self.branch, self.base, self.start = working.checkout.path, site.branch, site.base, start
        self.repository = site.repository
        self._run, self._site, self._working, self._proving = proving.run, site, working, proving
        self._commits: dict[str, str] = {}

    async def commit(self, message: str, *, after: Result | None = None) -> str:
        """Commit every change, if there is any, and return the branch's tip.

        Pass the result whose edits these are as `after`, so that a job which runs again is committed again.
        """
        if not message.strip():
            raise BadCall("a commit needs a message")
        commit = partial(self._commit, message)
        if after is None:
            return await self._run.step(f"commit/{slug(message)}", commit)
        if after.launch not in self._commits:  # A job's check and the workflow may both ask.
            self._commits[after.launch] = await self._run.step(f"commit/{after.launch}", commit)
        return self._commits[after.launch]

    async def merge(self, commit: str, *, reverify: str | None = None, timeout: float | None = 1800) -> str:
        """Merge `commit` into the base, through its merge queue, and return the base's tip.

        If the base has moved, the command `reverify` must pass on the merged files. Raises `MergeRefused` for a
        conflict or a failed `reverify`; waits for a person if the base's checkout has uncommitted changes.
        """

        async def merge() -> str:
            await self._working.collect()
            try:
                async with self._run.lock(f"merge of {self._site.name}"):  # They would share one checkout.
                    return await merge_in_turn(self._proving, Change(await self._id(commit), reverify, timeout))
            except MergeRefused as refusal:
                if refusal.kind != "dirty":
                    raise
                await self._run.block("dirty", str(refusal))

        return await self._run.step(f"merge/{commit}", merge)

    async def try_merge(
        self, commit: str, onto: str, *, reverify: str | None = None, timeout: float | None = 1800
    ) -> str:
        """The commit that merging `commit` into the commit `onto` gives. No branch moves. Raises `MergeRefused`."""
        return await self._proving.try_merge(commit, onto, reverify=reverify, timeout=timeout)

    async def reset(self, commit: str | None = None) -> None:
        """Save uncommitted work, and go back to the branch's tip or put the branch at `commit`. Made for `prepare`."""
        await self._working.collect()
        await self._working.put_at(await self._id(commit or await self._working.tip()))
        await self._working.open()

    async def saved(self) -> list[str]:
        """The git refs of all work that was saved before the worktree was reset or removed, oldest first."""
        return await self._site.saved()

    def scratch(self, name: str) -> Path:
        """Where `check_out` puts the checkout of that name."""
        carrying.carry(self._run, own := self._site.checkout(name), Setup())  # A replay may pass over `check_out`.
        return own.checkout.path

    async def check_out(self, name: str, commit: str) -> Path:
        """A fresh checkout of exactly that commit, in place of the last of that name. Nothing in it is ever saved."""
        await self._working.collect()
        return (await self._proving.check_out(await self._id(commit), name, to_judge=False)).checkout.path

    async def _commit(self, message: str) -> str:
        working, repository = self._working, self.repository
        await working.collect()
        await working.open()
        head = working.checkout.commit
        assert head
        files = await working.checkout.take()
        merged = (await working.own_git.git("rev-parse", "--quiet", "--verify", "MERGE_HEAD", ok=(0, 1))).split()
        if merged or files.tree != await commits.tree_of(repository, head):
            head = await commits.commit(repository, files.tree, [head, *merged], message)
        if not await repository.contains(tip := await working.tip(), head):
            tip = await self._proving.combine(head, tip)  # A person may have committed on the branch elsewhere.
        await working.put_at(tip)
        return tip

    async def _id(self, commit: str) -> str:
        return await self.repository.git("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
