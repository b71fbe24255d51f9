"""What a snapshot knows of one path, and how two snapshots differ.

A directory is stored as a JSON object of name to `[mode, id]`, not as a git tree: a tree drops permissions and
refuses some names. A snapshot's id is the id of its top directory.
"""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from inspan.workspace.objects import Objects, chunks_of

MAX_FILE_BYTES = 512 * 2**20
_UNREAD = "unread:"


class Entry(NamedTuple):
    mode: int
    """`st_mode`: the kind of file and its permissions."""
    id: str

    @property
    def is_dir(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def held(self) -> bool:
        """Whether the content is stored. If not, a change to it is seen but cannot be taken back."""
        return not self.id.startswith(_UNREAD)


class Change(NamedTuple):
    """None stands for a path that is absent. A directory's id is empty: its content has changes of its own."""

    old: Entry | None
    new: Entry | None

    @property
    def of_file(self) -> bool:
        return any(entry and not entry.is_dir for entry in self)

    @property
    def held(self) -> bool:
        return all(entry.held for entry in self if entry)


Changes: TypeAlias = dict[str, Change]
Listing: TypeAlias = dict[str, Sequence[Any]]
"""Name to the fields of an `Entry`. Few of a large directory's are ever looked at, so they stay as JSON gave them."""


def joined(earlier: Changes, later: Changes) -> Changes:
    both = earlier | {path: Change(earlier.get(path, change).old, change.new) for path, change in later.items()}
    return {path: change for path, change in both.items() if change.old != change.new}


def opposite(changes: Changes) -> Changes:
    return {path: Change(new, old) for path, (old, new) in changes.items()}


def changes_from(stored: Mapping[str, Any]) -> Changes:
    """From their JSON."""
    return {path: Change(*(entry and Entry(*entry) for entry in pair)) for path, pair in stored.items()}


def read_entry(path: Path | str, name_content: Callable[[int, Iterable[bytes]], str]) -> Entry | None:
    """What is at `path` now. `name_content` takes a size and the bytes, and returns their id."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    try:
        if stat.S_ISDIR(status.st_mode):
            return Entry(status.st_mode, "")
        if stat.S_ISLNK(status.st_mode):
            target = os.readlink(os.fsencode(path))  # noqa: PTH115 (a Path would tidy the target)
            return Entry(status.st_mode, name_content(len(target), [target]))
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
                return Entry(status.st_mode, name_content(status.st_size, chunks_of(file, status.st_size)))
    except FileNotFoundError:
        return None
    except PermissionError:
        pass
    return unread(status)


def unread(status: os.stat_result) -> Entry:
    return Entry(status.st_mode, f"{_UNREAD}{status.st_size}:{status.st_mtime_ns}")


def write_listing(objects: Objects, listing: Listing) -> str:
    return objects.write(json.dumps(listing, sort_keys=True, separators=(",", ":")).encode())


def read_listing(objects: Objects, listing_id: str | None) -> Listing:
    return json.loads(objects.read(listing_id)) if listing_id else {}


def compare(objects: Objects, before: str | None, after: str | None) -> Iterator[tuple[str, Change]]:
    """Every path that differs between two snapshots. Directories with equal ids are not opened."""
    pending = [("", before, after)]
    while pending:
        prefix, old_id, new_id = pending.pop()
        olds, news = read_listing(objects, old_id), read_listing(objects, new_id)
        for name in (name for name in olds.keys() | news.keys() if olds.get(name) != news.get(name)):
            old, new = (Entry(*listing[name]) if name in listing else None for listing in (olds, news))
            if _shallow(old) != _shallow(new):
                yield prefix + name, Change(_shallow(old), _shallow(new))
            # What is in a directory that could not be listed is unknown, not absent.
            known = all(entry.held for entry in (old, new) if entry and entry.is_dir)
            if known and _listing_id(old) != _listing_id(new):
                pending.append((f"{prefix}{name}/", _listing_id(old), _listing_id(new)))


def _shallow(entry: Entry | None) -> Entry | None:
    return Entry(entry.mode, "") if entry and entry.is_dir else entry


def _listing_id(entry: Entry | None) -> str | None:
    return entry.id if entry and entry.is_dir else None


def is_directory(entry: Entry | None) -> bool:
    return entry is not None and entry.is_dir
