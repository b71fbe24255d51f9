"""A private copy of a folder, with its ignored files and a throwaway repository. It is kept for the next work."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from inspan import BadCall, InspanError
from inspan._deleting import delete
from inspan._git import GitError, git
from inspan._threads import in_thread
from inspan.runs.confinement import private_places
from inspan.workspace import records, stores
from inspan.workspace.checkouts import redirection
from inspan.workspace.checkouts.disarming import config_of
from inspan.workspace.checkouts.own_git import COPIED_FILES, settings_of
from inspan.workspace.entries import Change, Changes, Entry
from inspan.workspace.mirror import MAX_RESPELT_BYTES, Mirror, make_directory, respell
from inspan.workspace.objects import Objects
from inspan.workspace.repository import Repository, environment

_TOOLS = ".inspan"
_MAX_NEIGHBOURS = 1000


class Refreshed(NamedTuple):
    env: dict[str, str]
    """The variables for commands in the copy."""
    reverted: list[str]
    """What had been written in it, from the folder."""


@dataclass(frozen=True)
class Copy:
    folder: Path
    top: Path
    """What is copied: the folder, or the checkout that it is a part of."""
    number: int

    @classmethod
    def claim(cls, folder: Path, top: Path, owner: Path) -> Copy:
        """The copy of the file `owner`, or else the first that is free. The caller holds the folder's store.

        A claim outlasts a controller, since its worker may too. It ends with `release`, or when that file is deleted.
        """
        for claim in stores.place_of(folder).glob("*.claim"):
            if (copy := cls(folder, top, int(claim.stem))).belongs_to(owner):
                return copy
        copy = next(it for it in (cls(folder, top, number) for number in count(1)) if not it._claim.exists())
        stores.link(copy._claim, owner)
        return copy

    def belongs_to(self, owner: Path) -> bool:
        return self._claim.resolve() == owner.resolve()

    def release(self) -> None:
        self._claim.unlink(missing_ok=True)

    @property
    def path(self) -> Path:
        """Of the folder."""
        return self._root / self.folder.relative_to(self.top)

    def inward(self, text: str) -> str:
        return os.fsdecode(respell(os.fsencode(text), self.top, self._root))

    def outward(self, text: str) -> str:
        return text.replace(str(self._root), str(self.top))

    def spelt_for_home(self, changes: Changes, objects: Objects) -> Changes:
        """A link or a text that names the copy is to name the user's folder."""
        sizes = objects.sizes({it.id for change in changes.values() for it in change if it and not it.is_dir})

        def respelt(entry: Entry | None) -> Entry | None:
            if not entry or entry.is_dir or sizes[entry.id] > MAX_RESPELT_BYTES:
                return entry
            content = objects.read(entry.id)
            if b"\0" in content or os.fsencode(self._root) not in content:
                return entry
            return Entry(entry.mode, objects.write(respell(content, self._root, self.top)))

        return {path: Change(*map(respelt, change)) for path, change in changes.items()}

    def make_whole(self) -> None:
        """A worker may have removed the folder, or put a link in its place."""
        for folder in reversed((self.path, *self.path.parents)):
            if folder.is_relative_to(self._home):
                make_directory(folder)

    async def refresh(self, excluded: Collection[Path]) -> Refreshed:
        """Make it what the user has now."""
        try:
            homes, mirror = [self.top], await in_thread(self._mirror, excluded)
            for directory in mirror.repositories:
                with suppress(BadCall, GitError):  # A repository that git cannot read is of no use to a worker.
                    repository = await Repository.open(Path(f"{self.top}{directory}"))
                    await _lend(repository, Path(f"{self._root}{directory}/.git"))
                    homes += [] if directory else await redirection.worktrees_of(repository)
            found = redirection.pointing_at(self._root, homes, self._home / _TOOLS, own_venv=False)
        except OSError as error:
            await in_thread(delete, self._home)  # It may be what has filled the disk.
            raise InspanError(f"cannot copy {self.top} to {self._root}: {error}; mend that, and resume") from None
        # Without the ceiling, git in a copy with no repository would find one that is around the state folder.
        found |= {"PWD": str(self.path), "GIT_CEILING_DIRECTORIES": str(self._home)}
        return Refreshed(found, [os.path.relpath(f"{self.top}{path}", self.folder) for path in mirror.reverted])

    def _mirror(self, excluded: Collection[Path]) -> Mirror:
        self.make_whole()
        self._link_neighbours()
        file = self._home.with_suffix(".stamps.json")
        earlier = (records.load(file) or {}).get("stamps", {})
        mirror = Mirror(self.top, self._root, set(map(str, (*excluded, *private_places()))), earlier)
        mirror.run()
        self.make_whole()
        records.save(file, stamps=mirror.stamps)
        return mirror

    def _link_neighbours(self) -> None:
        """A project may name `../library`."""
        for entry in self._home.iterdir():
            if entry != self._root:
                delete(entry)
        with suppress(PermissionError):
            for entry in islice(self.top.parent.iterdir(), _MAX_NEIGHBOURS):
                if entry.name not in (self._root.name, _TOOLS, ".git"):
                    (self._home / entry.name).symlink_to(entry)

    @property
    def _home(self) -> Path:
        return stores.place_of(self.folder) / str(self.number)

    @property
    def _root(self) -> Path:
        return self._home / self.top.name

    @property
    def _claim(self) -> Path:
        return self._home.with_suffix(".claim")


def top_of(folder: Path) -> Path:
    """A package's tests may need the rest of its repository. One that holds the user's home is no project."""

    def ask(*args: str) -> str:
        return os.fsdecode(git(*args, cwd=folder, env=environment(), ok=(0, 128)).stdout).removesuffix("\n")

    top = Path(ask("rev-parse", "--show-toplevel") or folder)
    is_a_part = top in folder.parents and not Path.home().resolve().is_relative_to(top) and ask("ls-files")
    return top if is_a_part else folder


async def _lend(repository: Repository, git_dir: Path) -> None:
    """Make `git_dir` a repository that looks like the user's, borrows its objects, and cannot push."""
    own = Path(await repository.git("rev-parse", "--absolute-git-dir"))
    head = await repository.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))
    refs = await repository.git(
        "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"
    )
    long_ids = await repository.git("rev-parse", "--show-object-format") != "sha1"
    # A copy has its original's size and time, so git need not read it to trust the index.
    settings = [*await settings_of(repository, long_ids=long_ids, pushes=False), ("core.checkStat", "minimal")]
    texts = {
        "config": config_of(settings),
        "objects/info/alternates": f"{repository.git_dir}/objects\n",
        "packed-refs": refs and f"{refs}\n",
        "HEAD": f"ref: {head}\n" if head else f"{await repository.git('rev-parse', 'HEAD')}\n",
    }
    for name in ("refs", "hooks", "info", "objects/info"):
        (git_dir / name).mkdir(parents=True)
    sources = {name: repository.git_dir / name for name in COPIED_FILES}
    for name, source in (sources | {it.name: it for it in (own / "index", *own.glob("sharedindex.*"))}).items():
        with suppress(FileNotFoundError):
            (shutil.copytree if source.is_dir() else shutil.copy2)(source, git_dir / name)
    for name, text in texts.items():
        (git_dir / name).write_bytes(os.fsencode(text))
