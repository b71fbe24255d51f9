"""Which changes to a folder are a worker's own, remembered across crashes."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from inspan.workspace import records
from inspan.workspace.diff import Diff, printable
from inspan.workspace.entries import Change, Changes, Entry
from inspan.workspace.restore import Restored, can_take_back, look
from inspan.workspace.snapshots import Snapshots


@dataclass
class _Record:
    begun: tuple[str, float] | None = None
    """The snapshot and the time at which the open span began."""
    spans: list[dict[str, Any]] = field(default_factory=list)
    """The changes of each closed span."""
    late: list[str] = field(default_factory=list)
    """Files that were changed after their span's work had ended, but before the span was closed."""
    undone: dict[str, Any] | None = None


class Journal:
    """The changes made in spans of work, such as the launches of one job. What happens between spans is left out.

    It is stored with the snapshots under `name`, and every call is safe to repeat after a crash.
    """

    def __init__(self, snapshots: Snapshots, name: str) -> None:
        self._snapshots = snapshots
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
        self._path = snapshots.store / "journals" / f"{digest[:24]}.json"

    def begin(self) -> None:
        """Open a span, in place of any that is still open. After an undo, the journal starts afresh."""
        record = self._load()
        self._save(replace(_Record() if record.undone else record, begun=(self._snapshots.take(), time.time())))

    def end(self, ended: float) -> None:
        """Close the open span, if its work ran. `ended` is when that work ended, in seconds since the epoch.

        After a crash this can be days later, so a file that was written after `ended` is counted as someone else's.
        """
        record = self._load()
        if record.begun is None or ended < record.begun[1]:
            return
        changes = self._snapshots._changes(record.begun[0], self._snapshots.take())
        late = {path for path, change in changes.items() if self._written_after(path, change, ended)}
        record.spans.append({path: change for path, change in changes.items() if path not in late})
        record.late += [path for path in late if changes[path].of_file]
        self._save(replace(record, begun=None))

    def diff(self) -> Diff:
        """All the closed spans as one. An undo does not alter it."""
        return self._snapshots._diff(self._joined(across_edits=True))

    def conflicts(self) -> list[str]:
        """The files that `undo` would not bring back to how they first were."""
        whole, own = self._joined(across_edits=True), self._joined(across_edits=False)

        def comes_back(path: str) -> bool:
            place = self._snapshots.folder / path
            return look(place) == whole[path].old or (own.get(path) == whole[path] and can_take_back(place, own[path]))

        return printable(path for path, change in whole.items() if change.of_file and not comes_back(path))

    def undo(self) -> Restored:
        """Take back the closed spans, except where someone else has written since. It acts once."""
        record = self._load()
        if record.undone is None:
            restored = self._snapshots._restore(self._joined(across_edits=False))
            kept = {*restored.kept, *self.conflicts(), *printable(record.late)}
            paths = [path for path in restored.paths if path not in kept]
            record.undone = asdict(Restored(paths, sorted(kept), restored.patch))
            self._save(record)
        return Restored(**record.undone)

    def _joined(self, *, across_edits: bool) -> Changes:
        """Unless `across_edits`, a path's history starts again where someone else wrote to it between two spans."""
        joined: Changes = {}
        for span in self._load().spans:
            for path, entries in span.items():
                old, new = (entry and Entry(*entry) for entry in entries)
                if path in joined and (across_edits or joined[path].new == old):
                    old = joined[path].old
                joined[path] = Change(old, new)
        return {path: change for path, change in joined.items() if change.old != change.new}

    def _written_after(self, path: str, change: Change, moment: float) -> bool:
        # A deletion leaves no time stamp, so it counts as the worker's: to bring a file back destroys nothing.
        if change.new and change.of_file:
            with suppress(OSError):
                return os.lstat(self._snapshots.folder / path).st_ctime > moment
        return False

    def _load(self) -> _Record:
        return _Record(**(records.load(self._path) or {}))

    def _save(self, record: _Record) -> None:
        records.save(self._path, **vars(record))
