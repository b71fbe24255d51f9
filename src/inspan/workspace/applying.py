"""Bringing changes into a person's folder, all or none, around what they have saved meanwhile."""

from __future__ import annotations

import os
import stat
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from inspan import Completed, Fail
from inspan._disk import sync
from inspan._git import git
from inspan.runs.places import stores_folder
from inspan.workspace import records, stores
from inspan.workspace.aftermath import if_killed
from inspan.workspace.checkouts.discarding import discard
from inspan.workspace.diff import MAX_PATCHED_BYTES
from inspan.workspace.entries import Change, Changes, Entry, changes_from, is_directory
from inspan.workspace.objects import Objects
from inspan.workspace.repository import environment
from inspan.workspace.restore import give_to_owner, look, write
from inspan.workspace.snapshots import Snapshots
from inspan.workspace.spelling import respelt
from inspan.workspace.swap import FileSwap, InTheWay, stamp

_PLAN = "applying.json"
_TRIES = 3
_MAX_COMPARED_BYTES = 2**21


class Conflict(Fail):
    """The user has changed what the work changes, or what it needs in order to pass. Nothing was applied."""

    paths: list[str]
    kept: Path
    """A folder with the worker's version of each file under `files/`, and all its edits as `changes.patch`."""
    failed: Completed | None
    """The command that failed on the merged files. None if they could not be merged."""

    def __init__(self, message: str, paths: list[str], kept: Path, next: str, failed: Completed | None) -> None:
        super().__init__(message, next=next)
        self.paths, self.kept, self.failed = paths, kept, failed


def apply(snapshots: Snapshots, changes: Changes, receipt: Path, *, merging: bool) -> Changes:
    """Returns what it did to the folder, or raises `InTheWay`. It acts once: writing `receipt` is what commits it."""
    with snapshots._locked(), if_killed(settle, snapshots._shared):
        _recover(snapshots._shared)
        tries = 0
        while not (done := records.load(receipt)):
            leaving = {path: stamp(snapshots.folder / path) for path, change in changes.items() if change.of_file}
            renamed = set(_respelt(snapshots.folder, changes).values())
            leaving |= dict.fromkeys(renamed & leaving.keys())
            with Objects(snapshots._git_dir) as objects:
                due = _due(snapshots.folder, objects, changes, merging, absent=renamed)
            plan = _Plan(snapshots.folder, str(receipt))
            try:
                plan.carry_out(snapshots, due, {path: leaving[path] for path in due.keys() & leaving.keys()})
            except InTheWay:  # A file may have been saved just now.
                if (tries := tries + 1) == _TRIES:
                    raise
            finally:
                _recover(snapshots._shared)
        return changes_from(done["changes"])


def rebased(snapshots: Snapshots, changes: Changes, onto: Path) -> Changes:
    """What `apply` would do to a folder with the files of `onto`. Raises `InTheWay`."""
    with snapshots._locked(), Objects(snapshots._git_dir) as objects:
        due = _due(onto, objects, changes, merging=True, absent=set(_respelt(onto, changes).values()))
    above = {str(parent) for path, change in due.items() if change.new for parent in Path(path).parents}
    return {path: Change(None, look(onto)) for path in above if not look(onto / path)} | due


def wiped(folder: Path, objects: Objects, changes: Changes) -> Changes:
    """Those that remove something of which git has no copy, as `git clean`, `git reset` or a rewrite may."""
    blobs = {entry.id for change in changes.values() for entry in change if entry and not entry.is_dir}
    asked, env = "\n".join(blobs).encode(), environment() | {"GIT_NO_LAZY_FETCH": "1"}
    listed = git("cat-file", "--batch-check=%(objectname)", cwd=folder, env=env, stdin=asked, ok=(0, 128)).stdout
    in_git = blobs.intersection(listed.decode().splitlines())
    safe = in_git | {new.id for _, new in changes.values() if new}
    sizes = objects.sizes(blobs)

    def loses_own_lines(path: str, old: Entry, new: Entry | None) -> bool:
        if new is None or new.is_dir or new.id in in_git or max(sizes[old.id], sizes[new.id]) > _MAX_COMPARED_BYTES:
            return True
        before = _lines(objects.read(old.id))
        if not (removed := before - _lines(objects.read(new.id))):
            return False
        committed = git("cat-file", "blob", f"HEAD:./{path}", cwd=folder, env=env, ok=(0, 128)).stdout
        return bool(removed & (before - _lines(committed)))

    return {
        path: Change(old, new)
        for path, (old, new) in changes.items()
        if old and not old.is_dir and old.id not in safe and loses_own_lines(path, old, new)
    }


def _lines(content: bytes) -> Counter[bytes]:
    return Counter(content.splitlines())


def recover(snapshots: Snapshots) -> None:
    """Take back what a killed controller had half applied."""
    with snapshots._locked():
        _recover(snapshots._shared)


def settle(store: Path) -> None:
    """As `recover`, from outside a run."""
    if (store / _PLAN).exists():
        with stores.locked(store):
            _recover(store)


def sweep() -> None:
    """Delete the stores, and so the copies, that no run needs any more."""
    with stores.locked(stores_folder()):
        for store in stores_folder().glob("[!.]*"):
            settle(store)
            if not stores.users(store):
                discard(store, trash=store.parent)


@dataclass
class _Plan(FileSwap):
    receipt: str
    made: list[str] = field(default_factory=list)
    gone: list[str] = field(default_factory=list)
    """Directories, like `made`. One stays while it holds anything, such as an ignored file."""

    def carry_out(self, snapshots: Snapshots, due: Changes, leaving: dict[str, list[int] | None]) -> None:
        file = snapshots._shared / _PLAN
        self._save(file)
        self.begin()
        with Objects(snapshots._git_dir) as objects:
            for path, (_, new) in due.items():
                if new and not new.is_dir:
                    (draft := self.new_files / path).parent.mkdir(parents=True, exist_ok=True)
                    write(draft, new, objects)
                    give_to_owner(draft, self.checkout / path)
        self.plan(leaving)
        modes = {path: new.mode for path, (_, new) in sorted(due.items()) if new and new.is_dir}
        self.made = [path for path in modes if not (self.checkout / path).is_dir()]
        self.gone = [path for path, (old, new) in due.items() if old and old.is_dir and not new]
        self._save(file)

        if obstacles := self.swap_files():
            raise InTheWay(*obstacles)
        for before, after in _respelt(self.checkout, due).items():  # A directory still has its old name.
            (self.checkout / before).rename(self.checkout / after)
        for path in self.made:
            if self._make_room(f"{path}/{file.name}"):
                give_to_owner(self.checkout / path, (self.checkout / path).parent)
        for path, mode in reversed(modes.items()):
            if (now := look(self.checkout / path)) and now.is_dir:
                (self.checkout / path).chmod(stat.S_IMODE(mode) | now.mode & stat.S_ISGID)
        for parent in filter(Path.is_dir, {(self.checkout / path).parent for path in due}):
            sync(parent)
        records.save(Path(self.receipt), changes=due)

    def end(self) -> None:
        if not (is_committed := Path(self.receipt).exists()):
            self.undo()
        for path in sorted(self.gone if is_committed else self.made, reverse=True):
            with suppress(OSError):
                (self.checkout / path).rmdir()
        self.discard()

    def _save(self, file: Path) -> None:
        records.save(file, **asdict(self) | {"checkout": str(self.checkout)})


def _recover(store: Path) -> None:
    if stored := records.load(store / _PLAN):
        _Plan(Path(stored.pop("checkout")), **stored).end()
        (store / _PLAN).unlink()


def _respelt(folder: Path, changes: Changes) -> dict[str, str]:
    gone = [path for path, change in changes.items() if not change.new]
    return respelt(folder, gone, [path for path, change in changes.items() if not change.old])


def _due(folder: Path, objects: Objects, changes: Changes, merging: bool, absent: set[str]) -> Changes:
    """The changes as they apply to the folder as it is now."""
    due, conflicts = {}, []
    for path, (old, new) in changes.items():
        now = None if path in absent else look(folder / path)
        if now == new or (is_directory(now) and is_directory(new) and not is_directory(old)):
            continue
        if now == old or (is_directory(now) and is_directory(old) and not is_directory(new)):
            due[path] = Change(now, new)
        elif merging and old and new and now and (merged := _merged(folder / path, objects, old, new)):
            due[path] = merged
        elif Change(old, new).of_file or (new and now and not now.is_dir):
            conflicts.append(path)
    if conflicts:
        raise InTheWay(*conflicts)
    return {path: change for path, change in due.items() if change.old != change.new}


def _merged(file: Path, objects: Objects, old: Entry, new: Entry) -> Change | None:
    """None unless both sides changed one text file, in different lines."""
    status = file.lstat()
    if not (all(map(stat.S_ISREG, (old.mode, new.mode, status.st_mode))) and os.access(file, os.R_OK)):
        return None
    if max(status.st_size, *objects.sizes({old.id, new.id}).values()) > MAX_PATCHED_BYTES:
        return None
    sides = {"users": file.read_bytes(), "base": objects.read(old.id), "workers": objects.read(new.id)}
    with tempfile.TemporaryDirectory(prefix="inspan-") as scratch:
        for name, content in sides.items():
            Path(scratch, name).write_bytes(content)
        merge = git("merge-file", "--stdout", *sides, cwd=Path(scratch), ok=range(256))
    if merge.returncode:
        return None
    mode = status.st_mode if new.mode == old.mode else new.mode
    return Change(Entry(status.st_mode, objects.write(sides["users"])), Entry(mode, objects.write(merge.stdout)))
