"""What changed between two states of a folder."""

from __future__ import annotations

import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from inspan._disk import replacing
from inspan.workspace.entries import Changes, Entry
from inspan.workspace.objects import Objects

MAX_TEXT_BYTES = 200_000
_PATHS_IN_MESSAGE = 50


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

    def text(self) -> str:
        """The patch, for reading: it leaves out binary content, and says so if it is cut short."""
        with tempfile.TemporaryFile() as file:
            self._write(file)
            file.seek(0)
            text = file.read(MAX_TEXT_BYTES).decode(errors="replace")
            return f"{text}\n[the rest of the diff is left out]\n" if file.read(1) else text

    def save(self, path: Path) -> None:
        """Write the whole patch, in the form that `git apply` takes."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            self._write(file, "--binary")

    def _write(self, file: IO[bytes], *options: str) -> None:
        held = {path: change for path, change in self._changes.items() if all(entry.held for entry in change if entry)}
        if held:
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
    more = len(paths) - _PATHS_IN_MESSAGE
    return ", ".join(paths[:_PATHS_IN_MESSAGE]) + (f" and {more:,} more" if more > 0 else "")
