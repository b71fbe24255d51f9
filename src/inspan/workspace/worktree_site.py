"""A worktree on disk. Every change here can be cut short at any point and made again."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspan import BadCall, InspanError, runs
from inspan.workspace import records
from inspan.workspace.fast_forward import fast_forward
from inspan.workspace.git import GitError
from inspan.workspace.repository import MergeRefused, Repository, in_thread

_RECORDS = "inspan/worktrees"


@dataclass(frozen=True)
class Site:
    """The folder of one worktree and its scratch checkouts. It is not in the run's, so `inspan rm` loses no work."""

    repository: Repository
    name: str
    """Unique among all runs."""
    branch: str

    @property
    def folder(self) -> Path:
        return runs.home() / "worktrees" / self.name

    @property
    def path(self) -> Path:
        return self.folder / "tree" / self.repository.root.name

    def scratch(self, name: str) -> Path:
        return self.folder / "scratch" / name / self.repository.root.name

    async def open(self, owner: Path, start: str) -> None:
        """Check the branch out, unless an earlier pass left it so."""
        if self._is_ready:
            return
        repository = self.repository
        for private in (runs.home(), self.folder):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        created = runs.find(owner).settings.created
        records.save(self._record, run=str(owner), created=created, home=str(runs.home()), branch=self.branch)
        self._ready.unlink(missing_ok=True)
        if not (tip := await repository.tip(self.branch)):
            tip = await repository._find(self._retired) or start
            await repository.git("update-ref", f"refs/heads/{self.branch}", tip, "")
        await self.check_out(self.path, tip)
        await self._attach()
        self._ready.touch()

    async def check_out(self, path: Path, commit: str) -> None:
        """A new detached checkout, in place of whatever is at `path`."""
        await self._discard(path)
        async with self.repository.turn("worktrees"):
            await self.repository.git("worktree", "add", "--detach", "--no-checkout", path, commit)
        await self.repository.git("reset", "--hard", "--quiet", cwd=path)

    async def commit(self, message: str) -> str:
        await self._stage()
        if await self._git("diff", "--cached", "--name-only") or await self._git_file("MERGE_HEAD"):
            await self._git("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=message)
        head = await self._git("rev-parse", "HEAD")
        if await self.repository.tip(self.branch) != head:  # The worker left the branch.
            await self.reset(head)
        return head

    async def reset(self, commit: str) -> None:
        """Put the branch and the files at `commit`. Whatever that would drop is saved first."""
        repository = self.repository
        await self.salvage(beyond=commit)
        tip = await repository.tip(self.branch)
        if tip and not await repository.contains(commit, tip):
            await self._save(tip)
        if await self._git_file("rebase-merge") or await self._git_file("rebase-apply"):
            await self._git("rebase", "--quit")
        await self._git("checkout", "--quiet", "--force", "--detach", commit)
        await self._git("clean", "--quiet", "--force", "-d")
        if tip and tip != commit and await repository.checkout_of(self.branch):
            if not (
                await repository.contains(commit, tip) and await fast_forward(repository, self.branch, tip, commit)
            ):
                raise MergeRefused(
                    "dirty", f"{self.branch} is checked out, and cannot follow; switch to another branch"
                )
        elif tip != commit:
            await repository.git("update-ref", f"refs/heads/{self.branch}", commit, tip or "")
        await self._attach()

    async def salvage(self, *, beyond: str) -> None:
        """Save the files and commits of the worktree that `beyond` does not have."""
        work = await self._git("rev-parse", "HEAD")
        await self._stage()
        if await self._git("diff", "--cached", "--name-only"):
            tree = await self._git("write-tree")
            message = f"Uncommitted work from {self.branch}"
            await self._save(await self._git("commit-tree", "-p", work, "-m", message, tree), name=tree)
        elif not await self.repository.contains(beyond, work):
            await self._save(work)

    async def saved(self) -> list[str]:
        listing = await self.repository.git("for-each-ref", "--sort=creatordate", "--format=%(refname)", self._saved)
        return listing.split()

    async def has_work(self) -> bool:
        """Whether it holds anything that its branch does not."""
        return self._is_ready and (
            await self.repository._is_dirty(self.path, untracked=True)
            or await self._git("rev-parse", "HEAD") != await self.repository.tip(self.branch)
        )

    async def close(self) -> bool:
        """Save what is not committed, and remove the folder. False if it holds what cannot be saved, and so stays."""
        if self._is_ready:
            await self.reset(await self.repository.tip(self.branch) or await self._git("rev-parse", "HEAD"))
            if await self._holds_a_repository():
                return False
            self._ready.unlink()
        for checkout in (self.path, *self.folder.glob("scratch/*/*")):
            await self._discard(checkout)
        await in_thread(lambda: _delete(self.folder))
        self._record.unlink(missing_ok=True)
        return True

    async def retire_branch(self, base: str) -> None:
        """Hide the branch if the base has all of it. A replay finds its commit again."""
        repository = self.repository
        tip, base_tip = await repository.tip(self.branch), await repository.tip(base)
        merged = tip and base_tip and await repository.contains(base_tip, tip)
        if merged and not await repository.checkout_of(self.branch):
            moves = f"update {self._retired} {tip}\ndelete refs/heads/{self.branch} {tip}\n"
            async with repository.turn("worktrees"):  # Deleting a ref locks the file of all packed refs.
                await repository.git("update-ref", "--stdin", stdin=moves)

    @classmethod
    async def sweep(cls, repository: Repository) -> None:
        """Close the worktrees of runs that have been deleted."""
        async with repository.turn("sweep"):
            for file in (repository.git_dir / _RECORDS).glob("*.json"):
                with suppress(OSError, InspanError):  # Another run's trouble must not stop this one.
                    record = records.load(file)
                    if record and record["home"] == str(runs.home()) and _is_deleted(record["run"], record["created"]):
                        await cls(repository, file.stem, record["branch"]).close()

    async def _attach(self) -> None:
        """Go on the branch, unless a person has it checked out."""
        if not await self.repository.checkout_of(self.branch):
            await self._git("symbolic-ref", "HEAD", f"refs/heads/{self.branch}")

    async def _stage(self) -> None:
        # No worker is running here now, so a lock is what a killed git left.
        if lock := await self._git_file("index.lock"):
            lock.unlink(missing_ok=True)
        await self._git("add", "--all")

    async def _save(self, commit: str, name: str | None = None) -> None:
        await self.repository.git("update-ref", f"{self._saved}/{(name or commit)[:12]}", commit)

    async def _holds_a_repository(self) -> bool:
        """Git saves only the commit id of a nested repository or a submodule, not its files."""
        entries = (await self._git("ls-files", "-z", "--stage")).split("\0")
        linked = [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
        nested = any((self.path / name / ".git").exists() for name in linked)
        return nested or await self.repository._is_dirty(self.path, untracked=True)

    async def _discard(self, checkout: Path) -> None:
        await in_thread(lambda: _delete(checkout))
        async with self.repository.turn("worktrees"):
            # This only drops git's record, if there is one. The second --force is for an `add` that was cut short.
            await self.repository.git("worktree", "remove", "--force", "--force", checkout, ok=(0, 128))

    async def _git(self, *args: str, stdin: str = "") -> str:
        return await self.repository.git(*args, cwd=self.path, stdin=stdin)

    async def _git_file(self, name: str) -> Path | None:
        # Read here, not asked of git: with this file gone, git would look for a repository further up.
        try:
            admin = (self.path / ".git").read_text().removeprefix("gitdir:").strip()
        except OSError as error:
            raise GitError(f"{self.path} is no longer a git worktree ({error}); move it away and resume") from None
        return file if (file := self.path / admin / name).exists() else None

    @property
    def _is_ready(self) -> bool:
        return self._ready.exists() and self.path.is_dir()

    @property
    def _ready(self) -> Path:
        """Exists only while the checkout is whole: a half-made one would look like deleted files."""
        return self.folder / "ready"

    @property
    def _record(self) -> Path:
        return self.repository.git_dir / _RECORDS / f"{self.name}.json"

    @property
    def _saved(self) -> str:
        return f"refs/inspan/saved/{self.name}"

    @property
    def _retired(self) -> str:
        return f"refs/inspan/merged/{self.name}"


def _is_deleted(run: str, created: float) -> bool:
    try:
        stored = runs.find(run)
    except BadCall:
        return True
    return stored.settings.created != created  # Another run may have its id by now.


def _delete(folder: Path) -> None:
    """Tools such as Go leave read-only folders."""
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not (child.is_symlink() or os.access(child, os.R_OK | os.W_OK | os.X_OK)):
                child.chmod(0o700)
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
