"""The folder of one worktree's checkouts, and the refs that keep its work when the folder has gone."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from inspan import BadCall, InspanError, Run, runs
from inspan._deleting import delete
from inspan._threads import in_thread
from inspan.workspace import records
from inspan.workspace.checkouts.discarding import discard
from inspan.workspace.checkouts.files import Checkout
from inspan.workspace.checkouts.own_git import OwnGit
from inspan.workspace.repository import Repository

_RECORD = "site.json"
_SLUG_CHARS = 80


@dataclass(frozen=True)
class Site:
    """It is not in the run's folder, so that deleting that loses no work."""

    repository: Repository
    name: str
    """Unique among all runs."""
    branch: str
    base: str
    owner: Path
    """The folder of its run."""
    created: float
    """When that run was made. A later one may have its id."""

    @classmethod
    def of(cls, run: Run, repository: Repository, base: str) -> Site:
        """That of this run or scope."""
        name, created = slug(f"{run.id}/{run.prefix}".removesuffix("/")), runs.find(run.folder).settings.created
        unique = records.file_name(f"{run.folder} {created}")[:6]
        return cls(repository, f"{name}-{unique}", f"inspan/{name}", base, run.folder, created)

    @classmethod
    def on_disk(cls) -> Iterator[Site]:
        return filter(None, map(cls.at, runs.home().glob("worktrees/[!.]*")))

    @classmethod
    def at(cls, folder: Path) -> Site | None:
        with suppress(OSError, InspanError):  # Another run's trouble must not stop this one.
            if it := records.load(folder / _RECORD):
                repository, owner = Repository(Path(it["root"]), Path(it["git_dir"])), runs.home() / it["owner"]
                return cls(repository, folder.name, it["branch"], it["base"], owner, it["created"])
        return None

    @property
    def folder(self) -> Path:
        return runs.home() / "worktrees" / self.name

    @property
    def is_abandoned(self) -> bool:
        try:
            stored = runs.find(self.owner)
        except BadCall:
            return True
        return stored.settings.created != self.created

    def checkout(self, name: str | None = None) -> OwnGit:
        """The working checkout, or the throwaway one of that name."""
        place = "tree" if name is None else f"scratch/{slug(name)}"
        path, private = self.folder / place / self.repository.root.name, self.folder / "private" / place
        return OwnGit(Checkout(self.repository, path, private), self.branch, self.base)

    def make(self) -> None:
        """Before any checkout, so that none is ever on disk with no owner."""
        if (self.folder / _RECORD).exists():
            return
        for private in (runs.home(), self.folder):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        # If a worker deletes its .git, git stops here, and does not go on up to a repository around the state folder.
        (self.folder / ".git").write_text("This folder is in no repository.\n")
        records.save(
            self.folder / _RECORD,
            owner=str(self.owner.relative_to(runs.home()) if self.owner.is_relative_to(runs.home()) else self.owner),
            created=self.created,
            root=str(self.repository.root),
            git_dir=str(self.repository.git_dir),
            branch=self.branch,
            base=self.base,
        )

    async def remove_throwaways(self) -> None:
        await in_thread(delete, self.folder / "private/scratch")
        await in_thread(discard, self.folder / "scratch", trash=self.folder.parent)

    async def remove(self) -> None:
        await in_thread(discard, self.folder, trash=self.folder.parent)

    async def hold(self, commit: str) -> str:
        """Keep a commit that is on no branch yet from the user's `git gc`, in place of the last."""
        await self.repository.git("update-ref", f"refs/inspan/held/{self.name}", commit)
        return commit

    async def let_go(self) -> None:
        await self.repository.git("update-ref", "-d", f"refs/inspan/held/{self.name}")

    def saved_ref(self, name: str) -> str:
        return f"refs/inspan/saved/{self.name}/{name}"

    async def saved(self) -> list[str]:
        listing = ("for-each-ref", "--sort=creatordate", "--format=%(refname)", self.saved_ref(""))
        return (await self.repository.git(*listing)).split()


def slug(text: str) -> str:
    """Safe in a path and in a ref, and different for different texts."""
    safe = re.sub(r"[^\w.-]+|\.\.+|\.lock$", "-", text, flags=re.ASCII)[:_SLUG_CHARS].strip(".-")
    if safe == text:
        return safe
    return f"{safe}-{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:8]}".lstrip("-")
