"""A git worktree for part of a workflow, which is there again on a resume."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from inspan import BadCall, Result, Run
from inspan.workspace import merging
from inspan.workspace.git import GitError
from inspan.workspace.repository import MergeRefused, Repository
from inspan.workspace.worktree_site import Site

_SLUG_CHARS = 80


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
    if not run.local:
        raise BadCall("a worktree is on this machine, where workers on other hosts cannot see it; drop --temporal")
    run = run if name is None else run.scope(name)
    repository = await Repository.open(run.workdir / (repo or ""))

    async def begin(base: str | None, start: str | None) -> _Opened:
        root = repository.root
        await Site.sweep(repository)
        slug = _slug(f"{run.id}/{run.prefix}".removesuffix("/"))
        branch = f"inspan/{slug}"
        if await repository.tip(branch):
            raise BadCall(f"the branch {branch} exists already in {root}; delete it, or give the run another --id")
        if not (base := base or await repository.git("branch", "--show-current")):
            raise BadCall(f"{root} is on no branch; name the base")
        if not (start := start or await repository.tip(base)):
            raise BadCall(f"{root} has no branch {base!r} with a commit; name another base")
        start = await repository.git("rev-parse", "--verify", "--end-of-options", f"{start}^{{commit}}")
        return _Opened(f"{slug}-{os.urandom(3).hex()}", branch, base, start)

    opened = await run.step("worktree", begin, base, start)
    site = Site(repository, opened.site, opened.branch)

    async def close() -> None:
        if not await site.close():
            run.say(f"{site.path} is kept, because it holds another git repository")
        elif not keep_branch:
            await site.retire_branch(opened.base)

    with run.working:
        await site.open(run.folder, opened.start)
    try:
        yield Worktree(site.path, opened.branch, opened.base, opened.start, repository, run, site)
    except Exception:
        # Uncommitted work may be a candidate that a resume will check. A pause is no Exception, and keeps everything.
        with run.working:
            if not await site.has_work():
                await close()
        raise
    with run.working:
        await close()


@dataclass(frozen=True, eq=False)
class Worktree:
    """Made by `worktree`. `commit` and `merge` are recorded, so a replay does neither again."""

    path: Path
    branch: str
    base: str
    start: str
    """The commit at which the branch began."""
    repository: Repository
    _run: Run = field(repr=False)
    _site: Site = field(repr=False)
    _commits: dict[str, str] = field(default_factory=dict, repr=False)

    async def commit(self, message: str, *, after: Result | None = None) -> str:
        """Commit every change, if there is any, and return the branch's tip.

        Pass the result whose edits these are as `after`, so that a job which runs again is committed again.
        """
        if not message.strip():
            raise BadCall("a commit needs a message")

        async def commit() -> str:
            return await self._site.commit(message.replace("\0", ""))

        if after is None:
            return await self._run.step(f"commit/{_slug(message)}", commit)
        if after.launch not in self._commits:  # A job's check and the workflow may both ask.
            self._commits[after.launch] = await self._run.step(f"commit/{after.launch}", commit)
        return self._commits[after.launch]

    async def merge(self, commit: str, *, reverify: str | None = None, timeout: float | None = 1800) -> str:
        """Merge `commit` into the base, in turn with other runs, and return the base's tip.

        If the base has moved, the command `reverify` must pass on the merged files. Raises `MergeRefused` for a
        conflict or a failed `reverify`; waits for a person if the base's checkout has uncommitted changes.
        """

        async def merge() -> str:
            try:
                combine = partial(self.try_merge, commit, reverify=reverify, timeout=timeout)
                return await merging.merge(
                    self._run, self.repository, commit, into=self.base, combine=combine, timeout=timeout
                )
            except MergeRefused as refusal:
                if refusal.kind != "dirty":
                    raise
                await self._run.block("dirty", str(refusal))

        return await self._run.step(f"merge/{commit}", merge)

    async def try_merge(
        self, commit: str, onto: str, *, reverify: str | None = None, timeout: float | None = 1800
    ) -> str:
        """The commit that merging `commit` into the commit `onto` gives. No branch moves. Raises `MergeRefused`."""
        repository = self.repository
        if await repository.contains(commit, onto):
            return commit
        trial = await self.check_out("merge", onto)
        message = f"Merge {self.branch} into {self.base}"
        try:
            await repository.git(
                "merge", "--no-ff", "--no-squash", "--commit", "--no-log", "-m", message, commit, cwd=trial
            )
        except GitError:
            if not (files := await repository.git("diff", "--name-only", "--diff-filter=U", cwd=trial)):
                raise
            names = ", ".join(files.split("\n")[:20])
            raise MergeRefused("conflict", f"{self.branch} conflicts with {self.base} in {names}") from None
        merged = await repository.git("rev-parse", "HEAD", cwd=trial)
        if reverify and (failure := (await self._run.exec(reverify, workdir=trial, timeout=timeout)).failure):
            raise MergeRefused("verify", f"{self.base} has moved, and with {self.branch} merged into it, {failure}")
        return merged

    async def reset(self, commit: str | None = None) -> None:
        """Save uncommitted work, and go back to the branch's tip or put the branch at `commit`. Made for `prepare`."""
        await self._site.reset(commit or await self.repository.tip(self.branch) or self.start)

    async def saved(self) -> list[str]:
        """The git refs of all work that was saved before the worktree was reset or removed, oldest first."""
        return await self._site.saved()

    def scratch(self, name: str) -> Path:
        """Where `check_out` puts the checkout of that name."""
        return self._site.scratch(_slug(name))

    async def check_out(self, name: str, commit: str) -> Path:
        """A fresh checkout of exactly that commit, in place of the last of that name. Nothing in it is ever saved."""
        await self._site.check_out(self.scratch(name), commit)
        return self.scratch(name)


def _slug(text: str) -> str:
    """Safe in a path and in a ref, and different for different texts."""
    slug = re.sub(r"[^\w.-]+|\.\.+|\.lock$", "-", text, flags=re.ASCII)[:_SLUG_CHARS].strip(".-")
    if slug == text:
        return slug
    return f"{slug}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:8]}".lstrip("-")
