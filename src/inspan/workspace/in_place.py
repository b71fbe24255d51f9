"""A job that nothing judges may edit the user's folder itself, where the user may be at work too."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from inspan._git import git
from inspan.workspace import applying, litter
from inspan.workspace.authorship import Watch
from inspan.workspace.diff import printable, some_of
from inspan.workspace.entries import Changes, Entry, joined, opposite
from inspan.workspace.restore import Restored
from inspan.workspace.work import Record, Work

_MAX_NAMED = 200


def begin(work: Work) -> None:
    """Before each launch."""
    end(work)
    snapshots, count = work.snapshots, len(work.launches)
    applying.recover(snapshots)
    if work.record.ended:
        work.record = Record(count)
    work.save(stock=(snapshots._take_stock(), _head(snapshots.folder)), begun=(snapshots.take(), count))
    work.is_watched, work.watch = True, Watch(work.run, work.name, snapshots)


def end(work: Work) -> None:
    watch, work.watch = work.watch, None
    if watch:
        watch.stop()
    if not (before := work.to_take):
        return
    snapshots, record = work.snapshots, work.record
    changes = snapshots._changes(before, snapshots.take())
    beyond = [*record.beyond_undo, *_beyond_undo(work, before, changes)]
    changes = {path: change for path, change in changes.items() if not is_own_output(snapshots.folder / path)}
    if watch:
        agents, users = watch.authors()
        users = {path for path in users & changes.keys() if not litter.is_planted(path)}
        beyond += [path for path in users if changes[path].of_file]
        if files := printable(path for path in users - agents if changes[path].of_file):
            work.run.say(f"taken as your own, since they changed while the agent ran no tool: {some_of(files)}")
        changes = {path: change for path, change in changes.items() if path in agents or path not in users}
    # The user edited these between two launches.
    beyond += [path for path in changes.keys() & record.landed.keys() if record.landed[path].new != changes[path].old]
    if not work.is_watched:  # The worker may have ended days ago, and the user have been at work since.
        beyond += changes
    work.save(begun=None, stock=None, landed=joined(record.landed, changes), beyond_undo=beyond)


def undo(work: Work) -> Restored:
    """Take back what has reached the folder, once, and keep all that this removes. Raises `InTheWay` if it changed."""
    record = work.record
    if record.undone is None:
        left = {*record.beyond_undo, *(path for path, change in record.landed.items() if not change.held)}
        kept = printable(path for path in left if path not in record.landed or record.landed[path].of_file)
        changes = {path: change for path, change in record.landed.items() if path not in left}
        files = printable(path for path, change in changes.items() if change.of_file)
        patch = str(work.keep(record.landed) / "changes.patch") if record.landed else None
        if changes:
            applying.apply(work.snapshots, opposite(changes), work.receipt("undone"), merging=False)
        work.save(ended=True, undone=asdict(Restored(files, kept, patch)))
    return Restored(**record.undone or {})


def _beyond_undo(work: Work, snapshot: str, changes: Changes) -> list[str]:
    """Commits, ignored files, and any file that may be all that is left of one, as after `mv .env .env.bak`."""
    if not work.record.stock:
        return []
    snapshots, (before, head) = work.snapshots, work.record.stock
    after = before and snapshots._take_stock()
    seen = {path: it for path, it in (snapshots._changes(before, after) if after else {}).items() if it.of_file}
    others = {path for path in seen if path not in changes and "__pycache__/" not in path}
    others = {path for path in others if not is_own_output(snapshots.folder / path)}
    others -= snapshots._changes(None, snapshot).keys() if others else set()  # Those were only touched.
    ignored = sorted(others, key=lambda path: (seen[path].old is None, path))
    lost = {_size(seen[path].old) for path in ignored} - {0}
    heirs = [path for path in changes if path in seen and _size(seen[path].new) in lost]
    return [*[".git"] * (head != _head(snapshots.folder)), *heirs, *ignored[:_MAX_NAMED]]


def _size(entry: Entry | None) -> int:
    return int(entry.id.split(":")[1]) if entry and not entry.is_dir else 0


def _head(folder: Path) -> str:
    return os.fsdecode(git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", cwd=folder, ok=(0, 128)).stdout)


def is_own_output(file: Path) -> bool:
    """As after `inspan ask 2>log`: this process's progress is no edit of the worker's."""
    with suppress(OSError):
        status = file.lstat()
        return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
    return False
