"""What changed between two states of a folder."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import IO, TypeAlias

from inspan._disk import replacing
from inspan.workspace.changes import listed
from inspan.workspace.entries import Changes, Entry
from inspan.workspace.objects import Objects

MAX_TEXT_BYTES = 200_000
MAX_PATCHED_BYTES = 16 * 2**20
"""Git holds several copies of a file in memory to compare or merge it."""
_PATHS_IN_MESSAGE = 50

Version: TypeAlias = tuple[str, bytes] | None
"""A mode as git spells it, and content. None if there is no file."""


class Diff:
    """False if no file changed."""

    def __init__(self, git_dir: Path, changes: Changes) -> None:
        self._objects = Objects(git_dir)
        self._changes = {path: change for path, change in changes.items() if change.of_file}

    def __bool__(self) -> bool:
        return bool(self._changes)

    @property
    def paths(self) -> list[str]:
        """Files and links that were added, deleted, edited or given another mode. A rename is both its names."""
        return printable(self._changes)

    def _versions(self) -> Iterator[tuple[str, Version, Version]]:
        """Each file's real name, with what it was and what it is."""
        with copy(self._objects) as objects:

            def version(entry: Entry | None) -> Version:
                return (_git_mode(entry.mode), objects.read(entry.id)) if entry and not entry.is_dir else None

            yield from ((path, version(old), version(new)) for path, (old, new) in self._changes.items())

    def text(self) -> str:
        """The patch, for reading: it leaves out binary content, and says so if it is cut short."""
        with tempfile.TemporaryFile() as file:
            self._write(file)
            file.seek(0)
            text = file.read(MAX_TEXT_BYTES).decode(errors="replace")
            return f"{text}\n[the rest of the diff is left out]\n" if file.read(1) else text

    def save(self, path: Path) -> None:
        """Write the whole patch, less files of over 16 MiB, in the form that `git apply` takes."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            self._write(file, "--binary")

    def _write(self, file: IO[bytes], *options: str) -> None:
        held = {path: change for path, change in self._changes.items() if change.held}
        sizes = self._objects.sizes({it.id for pair in held.values() for it in pair if it and not it.is_dir})
        large = {blob for blob, size in sizes.items() if size > MAX_PATCHED_BYTES}
        if held := {path: change for path, change in held.items() if not any(it.id in large for it in change if it)}:
            old = self._tree({path: change.old for path, change in held.items()})
            new = self._tree({path: change.new for path, change in held.items()})
            self._objects.git_into(file, "diff-tree", "-r", "--patch", "--find-renames", *options, old, new)

    def _tree(self, entries: dict[str, Entry | None]) -> str:
        lines = [
            os.fsencode(f"{_git_mode(entry.mode)} {entry.id}\t{path}\0")
            for path, entry in sorted(entries.items())
            if entry and not entry.is_dir
        ]
        with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
            index = Path(scratch, "index")
            self._objects.git("update-index", "-z", "--index-info", stdin=b"".join(lines), GIT_INDEX_FILE=index)
            return self._objects.git("write-tree", GIT_INDEX_FILE=index).decode().strip()


def printable(paths: Iterable[str]) -> list[str]:
    """Sorted, with each byte that is not UTF-8 written as `\\xNN`, so that any JSON reader takes them."""
    return sorted(os.fsencode(path).decode(errors="backslashreplace") for path in paths)


def _git_mode(mode: int) -> str:
    if stat.S_ISLNK(mode):
        return "120000"
    return "100755" if mode & stat.S_IXUSR else "100644"


def some_of(paths: list[str]) -> str:
    """Paths for a message."""
    return listed(paths, _PATHS_IN_MESSAGE)
