"""One pass over a folder that stores whatever is new since the last pass."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from inspan import BadCall
from inspan.workspace.entries import Entry, Listing, read_entry, read_listing, unread, write_listing
from inspan.workspace.ignore import IgnoreRules
from inspan.workspace.objects import Objects, blob_id

MAX_PATHS = 1_000_000
_DISTRUSTED = 0
_LARGE = 2**23
_SECOND = 10**9


class Seen(TypedDict):
    """One directory as a pass found it. A subdirectory's name ends in a slash."""

    stamps: dict[str, int]
    """For a file, a hash of its status, which changes whenever its content does. For a directory, its mode."""
    ignored: list[str]
    id: str


@dataclass
class Scan:
    folder: Path
    objects: Objects
    rules: IgnoreRules
    excluded: Collection[str]
    earlier: dict[str, Seen]
    same_rules: bool
    """Whether what `earlier` says about ignored names still holds."""
    learning: bool
    """Whether this is the first pass, which gathers the rules as it descends."""
    reads: bool = True
    """If not, a file is known by its size and time alone."""
    max_paths: int = MAX_PATHS

    def run(self) -> dict[str, Seen]:
        """Every directory by its path; the top is "". `earlier` is left as it was."""
        self._started = time.time_ns()
        self._seen: dict[str, Seen] = {}
        self._subdirectories: dict[str, list[str]] = {}
        level = [""]
        while level:
            level = self._visit(level)
            if sum(len(seen["stamps"]) for seen in self._seen.values()) > self.max_paths:
                raise BadCall(f"{self.folder} holds over {MAX_PATHS:,} paths; name a smaller folder, or ignore some")
        for directory in reversed(self._seen):
            self._seen[directory]["id"] = self._store(directory)
        return self._seen

    def _visit(self, level: list[str]) -> list[str]:
        """List the directories of one depth, so that git is asked once about all their new names. Returns the next."""
        strangers: list[str] = []
        listed = [directory for directory in level if self._list(directory, strangers)]
        for path in self.rules.ignored(self.objects, strangers):
            directory = path[: path.rfind("/", 0, -1) + 1]
            seen, name = self._seen[directory], path.removeprefix(directory)
            seen["ignored"].append(name)
            del seen["stamps"][name]
        for directory in listed:
            stamps = self._seen[directory]["stamps"]
            self._subdirectories[directory] = [name for name in self._subdirectories[directory] if name in stamps]
        return [directory + name for directory in listed for name in self._subdirectories[directory]]

    def _list(self, directory: str, strangers: list[str]) -> bool:
        try:
            stamps, subdirectories = _stamp_all(f"{self.folder}/{directory}")
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            if not directory:
                raise
            return False
        if self.learning:
            self.rules.learn(self.folder, directory, {name.removesuffix("/") for name in stamps})
        earlier = (self.same_rules and self.earlier.get(directory)) or Seen(stamps={}, ignored=[], id="")
        ignored = [name for name in earlier["ignored"] if name in stamps]
        outside = [name for name in subdirectories if directory + name in self.excluded]
        for name in (".git", ".git/", *ignored, *outside):
            stamps.pop(name, None)
        if stamps != earlier["stamps"]:
            strangers += [directory + name for name in stamps.keys() - earlier["stamps"].keys()]
        self._seen[directory] = Seen(stamps=stamps, ignored=ignored, id="")
        self._subdirectories[directory] = subdirectories
        return True

    def _store(self, directory: str) -> str:
        """The id of one directory, whose subdirectories already have theirs."""
        stamps, earlier = self._seen[directory]["stamps"], self.earlier.get(directory)
        below = [directory + name for name in self._subdirectories[directory]]
        if earlier and stamps == earlier["stamps"] and all(map(self._is_unchanged, below)):
            return earlier["id"]
        known = read_listing(self.objects, earlier["id"] if earlier else None)
        before = earlier["stamps"] if earlier else {}
        listing: Listing = {}
        for name, stamp in stamps.items():
            if stamp == before.get(name) and name in known:
                listing[name] = known[name]
            elif entry := self._read(directory, name):
                listing[name.removesuffix("/")] = entry
        return write_listing(self.objects, listing)

    def _is_unchanged(self, directory: str) -> bool:
        seen, earlier = self._seen.get(directory), self.earlier.get(directory)
        return bool(seen and earlier and seen["id"] == earlier["id"])

    def _read(self, directory: str, name: str) -> Entry | None:
        stamps, path = self._seen[directory]["stamps"], f"{self.folder}/{directory}{name}"
        if seen := self._seen.get(directory + name):
            return Entry(stamps[name], seen["id"])
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISDIR(status.st_mode) or not self.reads:
            return unread(status)
        if is_too_fresh(status, self._started):
            stamps[name] = _DISTRUSTED
        # To name a file takes far less than to store it, and a large one may be stored already.
        named = read_entry(path, blob_id) if status.st_size > _LARGE else None
        if named and self.objects.sizes([named.id])[named.id]:
            return named
        return read_entry(path, self.objects.write_chunks)


def is_too_fresh(status: os.stat_result, now_ns: int) -> bool:
    """A second write within one tick of the file system's clock would leave the status as it is."""
    tick = _SECOND // 20 if status.st_ctime_ns % _SECOND else 2 * _SECOND
    return status.st_ctime_ns + tick > now_ns


def _stamp_all(directory: str) -> tuple[dict[str, int], list[str]]:
    """Stamps by name, and the names that are directories. Nearly all the time of a repeat snapshot is spent here."""
    stamps: dict[str, int] = {}
    subdirectories = []
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in os.listdir(descriptor):  # noqa: PTH208
            try:
                status = os.lstat(name, dir_fd=descriptor)
            except FileNotFoundError:
                continue
            mode = status.st_mode
            if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
                stamps[name] = hash((mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            elif stat.S_ISDIR(mode):
                stamps[name + "/"] = mode
                subdirectories.append(name + "/")
    finally:
        os.close(descriptor)
    return stamps, subdirectories
