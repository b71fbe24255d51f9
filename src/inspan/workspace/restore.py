"""Taking changes back. Each path is looked at just before it is touched, so a second try finishes a first."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from inspan.workspace.diff import some_of
from inspan.workspace.entries import Change, Changes, Entry, is_directory, read_entry
from inspan.workspace.objects import Objects, blob_id

_DRAFT = ".inspan-restoring"


@dataclass(frozen=True)
class Restored:
    paths: list[str]
    """Files that are as they were."""
    kept: list[str]
    """Files that were left alone: someone else changed them, or their content was not stored."""
    patch: str | None
    """The file that holds the changes, for `git apply`. None if there were none."""

    def __str__(self) -> str:
        lines = [f"Took back the changes to {some_of(self.paths)}."] if self.paths else []
        if self.kept:
            lines.append(f"Left alone, because they may be your own work or cannot be restored: {some_of(self.kept)}.")
        if self.patch:
            lines.append(f"All the changes are in {self.patch}")
        return "\n".join(lines) or "There were no changes to take back."


def take_back(folder: Path, objects: Objects, changes: Changes) -> None:
    """Put each path that is still `new` back to `old`."""
    ordered = [(folder / path, change) for path, change in sorted(changes.items())]
    for path, change in ordered:
        _unlock_directory(path, change)
    for path, change in reversed(ordered):
        _remove(path, change)
    for path, change in ordered:
        _put_back(path, change, objects)
    for path, change in reversed(ordered):
        _reset_directory(path, change)


def look(path: Path) -> Entry | None:
    """What is at `path`. Behind a link there is nothing: that is another place, perhaps outside the folder."""
    with suppress(PermissionError):
        return read_entry(path, blob_id) if _is_real_directory(path.parent) else None
    return Entry(0, "unknown")


def can_take_back(path: Path, change: Change) -> bool:
    return change.held and look(path) in (change.new, *_halfway(change))


def _unlock_directory(path: Path, change: Change) -> None:
    if is_directory(change.new) and (now := look(path)) and now == change.new:
        with suppress(PermissionError):
            path.chmod(now.mode | stat.S_IRWXU)


def _remove(path: Path, change: Change) -> None:
    """Clear away whatever cannot simply be replaced."""
    if change.new is None or (change.old and change.old.is_dir == change.new.is_dir):
        return
    if change.new.is_dir:
        # A directory stays while it holds anything, such as an ignored file.
        with suppress(OSError):
            if _is_real_directory(path):
                path.rmdir()
    elif can_take_back(path, change):
        with suppress(PermissionError):
            path.unlink(missing_ok=True)


def _put_back(path: Path, change: Change, objects: Objects) -> None:
    old = change.old
    if old is None or not _is_real_directory(path.parent):
        return
    with suppress(PermissionError, FileExistsError, IsADirectoryError):
        if old.is_dir:
            if can_take_back(path, change):
                path.mkdir(mode=stat.S_IRWXU)
            return
        with _draft_beside(path) as draft:
            if can_take_back(path, change):
                write(draft, old, objects)
                give_to_owner(draft, path)
                draft.replace(path)


def _reset_directory(path: Path, change: Change) -> None:
    """Last, because the old mode may forbid writing in it."""
    if change.old and change.old.is_dir and (now := look(path)) and now.is_dir:
        ours = change.new.mode if change.new and change.new.is_dir else stat.S_IFDIR | (now.mode & stat.S_ISGID)
        if now.mode == ours | stat.S_IRWXU:
            with suppress(PermissionError):
                path.chmod(change.old.mode)


@contextmanager
def _draft_beside(path: Path) -> Iterator[Path]:
    """Always the same name, so that a draft left by a crash is cleared away."""
    draft = path.with_name(_DRAFT)
    draft.unlink(missing_ok=True)
    try:
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write(draft: Path, entry: Entry, objects: Objects) -> None:
    if stat.S_ISLNK(entry.mode):
        draft.symlink_to(os.fsdecode(objects.read(entry.id)))
        return
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.writelines(objects.read_chunks(entry.id))
        file.flush()
        os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))
        os.fsync(file.fileno())


def give_to_owner(draft: Path, place: Path) -> None:
    """What root writes for a person stays that person's: it gets the owner of `place`, or of the folder above."""
    status = next(it for it in (place, *place.parents) if os.path.lexists(it)).lstat()
    with suppress(PermissionError):
        os.lchown(draft, status.st_uid, status.st_gid)


def _halfway(change: Change) -> tuple[None, ...]:
    """Between a file and a directory of one name, there is a moment with neither."""
    return (None,) if is_directory(change.old) != is_directory(change.new) else ()


def _is_real_directory(path: Path) -> bool:
    return os.path.isdir(path) and os.path.realpath(path) == str(path)  # noqa: PTH112 (Path.is_dir can raise)
