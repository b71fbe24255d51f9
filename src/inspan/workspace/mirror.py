"""Making one folder a working copy of another, by writing only what differs. The two share no file."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from inspan import BadCall
from inspan._deleting import delete
from inspan._system import LINUX
from inspan.workspace.scan import MAX_PATHS, is_too_fresh

PYTHONS_CACHE = "__pycache__"
MAX_RESPELT_BYTES = 2**22
_FICLONE = 0x40049409
_NAMES_ITS_FOLDER = re.compile(
    r"/\.env(\.local)?$|/node_modules/\.bin/[^/]+$|/(site|dist)-packages/([^/]+\.(pth|egg-link)|_[^/]*editable[^/]*\.py)$"
    r"|\.dist-info/direct_url\.json$"
)
"""Through these a tool in the copy would use, or write to, the original. So would the scripts of an environment."""
_ENVIRONMENTS = {"pyvenv.cfg", "conda-meta"}
_BUILDS = {"CMakeCache.txt", "meson-info"}


def respell(text: bytes, old: Path, new: Path) -> bytes:
    """With each path in `old` as the same path in `new`."""
    spelling = rb"(?:(?<![\w.~}-])|(?<=-[IL]))" + re.escape(os.fsencode(old)) + rb"(?![\w-]|\.\w)"
    return re.sub(spelling, lambda _: os.fsencode(new), text)


@dataclass
class Mirror:
    source: Path
    target: Path
    excluded: Collection[str]
    earlier: dict[str, dict[str, list[int]]]
    """The `stamps` of the last pass."""
    stamps: dict[str, dict[str, list[int]]] = field(default_factory=dict)
    """By directory and name, a hash of the status of a file, and one of its copy's."""
    reverted: list[str] = field(default_factory=list)
    """What had been added to the copy or changed in it. Of a new directory, only its own path."""
    repositories: list[str] = field(default_factory=list)
    """The directories that have a `.git`, which is left out. Like all here, they begin with a slash or are empty."""

    def run(self) -> None:
        pending, count = [("", False)], 0
        while pending:
            directory, names_its_folder = pending.pop()
            originals = self._originals(directory)
            if (count := count + len(originals)) > MAX_PATHS:
                raise BadCall(f"{self.source} holds over {MAX_PATHS:,} paths, which is too many to copy")
            names_its_folder |= bool(directory and _BUILDS & originals.keys())
            self._fill(directory, originals, names_its_folder)
            scripts = "bin" if directory and _ENVIRONMENTS & originals.keys() else None
            pending += [
                (f"{directory}/{name}", names_its_folder or name == scripts)
                for name, status in originals.items()
                if stat.S_ISDIR(status.st_mode)
            ]

    def _originals(self, directory: str) -> dict[str, os.stat_result]:
        try:
            found = _statuses(f"{self.source}{directory}")
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            if not directory:
                raise
            return {}
        if found.pop(".git", None):
            self.repositories.append(directory)
        if "-packages" not in directory:  # Python trusts it for a source of the same size and second.
            found.pop(PYTHONS_CACHE, None)
        return {
            name: status for name, status in found.items() if f"{self.source}{directory}/{name}" not in self.excluded
        }

    def _fill(self, directory: str, originals: dict[str, os.stat_result], names_its_folder: bool) -> None:
        folder = Path(f"{self.target}{directory}")
        make_directory(folder)
        copies, earlier = _statuses(str(folder)), self.earlier.pop(directory, {})
        for name in copies.keys() - originals.keys():
            delete(folder / name)
            self.reverted += [f"{directory}/{name}"] * (name not in earlier and name not in (".git", PYTHONS_CACHE))
        stamps = self.stamps[directory] = {}
        for name, original in originals.items():
            if stat.S_ISDIR(original.st_mode):
                stamps[name] = []
            elif name in copies and earlier.get(name) == [_stamp(original), _stamp(copies[name])]:
                stamps[name] = earlier[name]
            else:
                path, is_trusted = f"{directory}/{name}", not is_too_fresh(original, time.time_ns())
                if name in copies:
                    delete(folder / name)
                    self.reverted += [path] * (earlier.get(name, [])[1:] != [_stamp(copies[name])])
                with suppress(FileNotFoundError, PermissionError):  # It has gone, or is not the user's to read.
                    self._copy(path, original, names_its_folder or bool(_NAMES_ITS_FOLDER.search(path)))
                    stamps[name] = [_stamp(original) * is_trusted, _stamp((folder / name).lstat())]

    def _copy(self, path: str, status: os.stat_result, names_its_folder: bool) -> None:
        source, target = Path(f"{self.source}{path}"), Path(f"{self.target}{path}")
        if stat.S_ISLNK(status.st_mode):
            target.symlink_to(self._link(source))
        elif stat.S_ISREG(status.st_mode):
            with source.open("rb") as original, target.open("xb") as copy:
                text = original.read() if names_its_folder and status.st_size <= MAX_RESPELT_BYTES else b"\0"
                if b"\0" not in text:
                    copy.write(respell(text, self.source, self.target))
                elif not _clone(original, copy):
                    original.seek(0)
                    shutil.copyfileobj(original, copy)
            target.chmod(status.st_mode & 0o777)
            os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # Build tools go by it.

    def _link(self, link: Path) -> str:
        """One that leads into the folder, by whatever way, leads into the copy. Any other leads where it did."""
        text = os.readlink(link)  # noqa: PTH115 (a Path would tidy the target)
        if not text.startswith("/") and Path(os.path.normpath(link.parent / text)).is_relative_to(self.source):
            return text
        if (end := Path(os.path.realpath(link))).is_relative_to(self.source):
            return str(self.target / end.relative_to(self.source))
        return os.path.normpath(link.parent / text)


def make_directory(path: Path) -> None:
    """A real one that can be written, whatever a worker has left there."""
    if path.is_symlink() or not path.is_dir():
        delete(path)
        path.mkdir()
    elif (mode := path.stat().st_mode) & stat.S_IRWXU != stat.S_IRWXU:
        path.chmod(mode | stat.S_IRWXU)


def _clone(original: BinaryIO, copy: BinaryIO) -> bool:
    """Whether the file system made a copy that takes no space, as Btrfs and XFS do."""
    try:
        return LINUX and not fcntl.ioctl(copy, _FICLONE, original.fileno())
    except OSError:
        return False


def _statuses(directory: str) -> dict[str, os.stat_result]:
    found = {}
    with os.scandir(directory) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                found[entry.name] = entry.stat(follow_symlinks=False)
    return found


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
