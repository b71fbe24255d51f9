"""Which files a set-up depends on, so that it is repeated only when one of them changes.

`npm ci` reads the manifests, but `pip install .` and `make` read the code, and what they built from an earlier commit
would pass for this one. So the file system is asked: reading a file or listing a folder moves its access time.
"""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from inspan.workspace.changes import ABSENT, SUBMODULE, Change

_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|pnpm-[\w.-]+|\.(npm|yarn)rc[\w.]*|pyproject\.toml|setup\.(py|cfg)|Pipfile|Gemfile"
    r"|(requirements|constraints)[\w.-]*\.(txt|in)|Cargo\.toml|go\.(mod|sum|work)|composer\.json|[^/]+\.lockb?)$"
)
"""These count unread too: a set-up may only have looked whether one is there."""


class Watch:
    """Notices which of the files, and of their folders, are read from now on."""

    def __init__(self, top: Path, files: Iterable[str]) -> None:
        self._top = top
        self._before: dict[str, int] = {}
        names = set(files)
        folders = {str(it) for parent in set(map(os.path.dirname, names)) for it in PurePath(parent, "-").parents}
        for name in names | folders:
            with suppress(OSError):
                self._before[name] = _rewind(f"{top}/{name}", always=name in folders)

    def read(self) -> list[str] | None:
        """None if the file system keeps no access times."""
        if not _keeps_access_times(self._top.parent):
            return None
        return [name for name, before in self._before.items() if _accessed(f"{self._top}/{name}") != before]


def depends_on(read: Collection[str] | None, change: Change) -> bool:
    if read is None or change.path in read or _MANIFEST.search(change.path) or change.mode == SUBMODULE:
        return True
    # A new file counts if the set-up listed its folder. Many programs list the top, so there it counts only if
    # others of its kind were read.
    path = PurePath(change.path)
    listed = {str(folder) for folder in path.parents if change.old_mode == ABSENT and str(folder) in read}
    return bool(listed - {"."}) or (
        bool(listed) and any(PurePath(name).suffix == path.suffix for name in read if name != ".")
    )


def _rewind(path: str, *, always: bool) -> int:
    """Linux and macOS move an access time only while it is not past the last write."""
    times = os.lstat(path)
    if not always and times.st_atime_ns <= times.st_mtime_ns:
        return times.st_atime_ns
    os.utime(path, ns=(0, times.st_mtime_ns), follow_symlinks=False)
    return 0


def _accessed(path: str) -> int | None:
    try:
        return os.lstat(path).st_atime_ns
    except OSError:
        return None


def _keeps_access_times(folder: Path) -> bool:
    """Of files and of folders: a file system may keep only the first."""
    with tempfile.TemporaryDirectory(dir=folder) as probe:
        Path(probe, "file").write_bytes(b"-")
        for path in (paths := (probe, f"{probe}/file")):
            _rewind(path, always=True)
        for file in Path(probe).iterdir():
            file.read_bytes()
        return all(map(_accessed, paths))
