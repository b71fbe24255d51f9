"""Changing the files of a person's folder, and the index of their checkout, all together or not at all.

Everything is written aside first, and arrives by renames. So a full disk cuts no file, and taking it back needs no
space. What a crash left can be taken back from the stored plan.
"""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from inspan._disk import sync, sync_tree
from inspan.workspace.spelling import respelt

Stamp: TypeAlias = list[int] | None
"""What a write to a file changes and a rename does not. None if there is no file."""

STAGING = ".inspan-applying"
_OUR_LOCK = b"inspan is merging; if it was killed, `inspan resume` removes this file\n"


class InTheWay(Exception):
    """Its arguments are the paths."""


class Busy(Exception):
    """Another git is at work, so it is worth trying again."""


@dataclass
class FileSwap:
    checkout: Path
    paths: list[tuple[str, Stamp, Stamp]] = field(default_factory=list, kw_only=True)
    """Each with the file that leaves, and what arrives."""

    @property
    def new_files(self) -> Path:
        return self._aside / "new"

    def begin(self) -> None:
        self.discard()
        self.new_files.mkdir(parents=True)
        (self._aside / ".gitignore").write_text("*\n")

    def plan(self, leaving: dict[str, Stamp]) -> None:
        """`leaving` has every path that changes, with the file that was there when it was looked at."""
        sync_tree(self.new_files)
        present = {path for path, old in leaving.items() if old}
        gone = respelt(self.new_files, present, leaving.keys() - present)
        self.paths = [(it, old, None if it in gone else stamp(self.new_files / it)) for it, old in leaving.items()]
        self.paths.sort(key=lambda it: it[2] is not None)  # A file may give way to a folder, or a folder to a file.

    def swap_files(self) -> list[str]:
        """Returns the paths at which something was in the way."""
        return [path for number, (path, old, new) in enumerate(self.paths) if not self._swap(number, old, new)]

    def undo(self) -> None:
        """Whatever a person has saved since stays as it is."""
        for number, (path, _, new) in reversed(list(enumerate(self.paths))):
            file, kept = self.checkout / path, self._aside / str(number)
            if new and stamp(file) == new:
                file.unlink()
            if stamp(kept) and self._make_room(path):
                kept.rename(file)

    def discard(self) -> None:
        shutil.rmtree(self._aside, ignore_errors=True)

    def _swap(self, number: int, old: Stamp, new: Stamp) -> bool:
        path = self.paths[number][0]
        file, kept = self.checkout / path, self._aside / str(number)
        if old:
            if not stamp(file):
                return False
            file.rename(kept)
            if stamp(kept) != old:  # Looked at only now, when an editor can no longer save to it.
                return False
        if new:
            if not self._make_room(path):
                return False
            (self.new_files / path).rename(file)
        return True

    def _make_room(self, path: str) -> bool:
        """Make the folders above `path`, and remove empty ones at it. False if a file or a link is in the way."""
        for parent in reversed(Path(path).parents[:-1]):
            if stamp(self.checkout / parent):
                return False
            (self.checkout / parent).mkdir(exist_ok=True)
        file = self.checkout / path
        if _is_hollow(file):
            shutil.rmtree(file)
        return not os.path.lexists(file)

    @property
    def _aside(self) -> Path:
        return self.checkout / STAGING


@dataclass
class Swap(FileSwap):
    git_dir: Path
    """That of this checkout alone, with its index."""
    index_stamp: Stamp = None
    new_index_stamp: Stamp = None

    @property
    def new_index(self) -> Path:
        return self.git_dir / "inspan-index.new"

    def begin(self) -> None:
        """Copy the index. If it changes from now on, `apply` raises `Busy`."""
        super().begin()
        self.index_stamp = stamp(self._index)
        if self.index_stamp:
            for copy in (self._old_index, self.new_index):
                shutil.copy2(self._index, copy)  # With its time, by which git knows what it must not trust.

    def plan(self, leaving: dict[str, Stamp]) -> None:
        super().plan(leaving)
        sync(self.new_index)
        self.new_index_stamp = stamp(self.new_index)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep git away from the index, by git's own rule."""
        try:
            lock = self._lock.open("xb", buffering=0)
        except FileExistsError:
            raise Busy(f"{self._lock} exists") from None
        try:
            with lock:
                lock.write(_OUR_LOCK)
            if stamp(self._index) != self.index_stamp:
                raise Busy("its index keeps changing")
            yield
        finally:
            self._lock.unlink(missing_ok=True)

    def apply(self) -> None:
        """If this raises, call `undo`."""
        # A submodule is an empty folder. Without that, git takes it for deleted.
        submodules = [path for path, _, _ in self.paths if _is_hollow(self.new_files / path)]
        obstacles = self.swap_files()
        self._prune()
        for path in submodules:
            if self._make_room(path):
                (self.checkout / path).mkdir()
            elif not (self.checkout / path).is_dir():
                obstacles.append(path)
        if obstacles:
            raise InTheWay(*obstacles)
        self.new_index.replace(self._index)

    def undo(self) -> None:
        """Whatever a person has saved or staged since stays as it is."""
        index_arrived = not self.new_index.exists()
        if index_arrived and stamp(self._index) != self.new_index_stamp:
            return
        super().undo()
        self._prune()
        if index_arrived:
            self._old_index.replace(self._index)

    def release_dead_lock(self) -> None:
        with suppress(FileNotFoundError):
            if self._lock.read_bytes() == _OUR_LOCK:
                self._lock.unlink()

    def discard(self) -> None:
        super().discard()
        for file in self.git_dir.glob("inspan-index.*"):
            file.unlink()

    def _prune(self) -> None:
        """Remove the folders that have become empty."""
        for path, old, new in self.paths:
            with suppress(OSError):
                for parent in Path(path).parents[:-1] if old or new else ():
                    with suppress(FileNotFoundError):
                        (self.checkout / parent).rmdir()

    @property
    def _aside(self) -> Path:
        """A rename cannot leave its file system, and a linked checkout may be on another than its git folder."""
        return (
            self.git_dir / "inspan-merge" if self.git_dir.parent == self.checkout else self.checkout / ".inspan-merge"
        )

    @property
    def _index(self) -> Path:
        return self.git_dir / "index"

    @property
    def _old_index(self) -> Path:
        return self.git_dir / "inspan-index.old"

    @property
    def _lock(self) -> Path:
        return self.git_dir / "index.lock"


def _is_hollow(path: Path) -> bool:
    """A folder with nothing but folders in it."""
    return path.is_dir() and not any(map(stamp, (path, *path.rglob("*"))))


def stamp(file: Path) -> Stamp:
    """Of a file or a link. A folder has none."""
    try:
        status = file.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return None if stat.S_ISDIR(status.st_mode) else [status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns]
