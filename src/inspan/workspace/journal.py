"""Which changes to a folder are a worker's own, remembered across crashes."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypedDict

from inspan.workspace import records
from inspan.workspace.diff import Diff, printable
from inspan.workspace.entries import Change, Changes, Entry
from inspan.workspace.restore import Restored, can_take_back, look
from inspan.workspace.snapshots import Snapshots


class _Span(TypedDict):
    changes: dict[str, Any]
    late: list[str]
    """Files among `changes` that were written after the work had ended."""
    exact: bool
    """False if the work may have gone on past the end that is known. Late files may then be its own."""


@dataclass
class _Record:
    begun: tuple[str, int] | None = None
    """The snapshot at which the open span began, and how many pieces of work had ended by then."""
    spans: list[_Span] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)
    undone: dict[str, Any] | None = None


class Journal:
    """The changes made in spans of work, such as the launches of one job. What happens between spans is left out.

    It is stored with the snapshots under `name`, and every call is safe to repeat after a crash.
    """

    def __init__(self, snapshots: Snapshots, name: str) -> None:
        self._snapshots = snapshots
        self._path = snapshots.store / "journals" / f"{records.file_name(name)}.json"

    def begin(self, finished: int, *, afresh: bool = False) -> None:
        """Open a span, in place of any that is still open. After an undo, the earlier ones are forgotten."""
        record = self._load()
        spans = [] if afresh or record.undone else record.spans
        self._save(_Record((self._snapshots.take(), finished), spans))

    def end(self, finished: int, ended: float, *, exact: bool = True) -> None:
        """Close the open span, if more work has `finished` since it began. The latest ended at the time `ended`.

        After a crash this can be days later, so a file that was written after `ended` is counted as someone else's.
        """
        record = self._load()
        if record.begun is None or finished <= record.begun[1]:
            return
        changes = self._snapshots._changes(record.begun[0], self._snapshots.take())
        changes = {path: change for path, change in changes.items() if not self._is_own_output(path)}
        late = [path for path, change in changes.items() if self._written_after(path, change, ended)]
        self._save(replace(record, begun=None, spans=[*record.spans, _Span(changes=changes, late=late, exact=exact)]))

    @property
    def is_undone(self) -> bool:
        return self._load().undone is not None

    @property
    def span_count(self) -> int:
        return len(self._load().spans)

    @property
    def notes(self) -> dict[str, Any]:
        return self._load().notes

    def note(self, **notes: object) -> None:
        record = self._load()
        self._save(replace(record, notes=record.notes | notes))

    def diff(self) -> Diff:
        """All the closed spans as one. An undo does not alter it."""
        return self._snapshots._diff(self._joined(undoable=False))

    def conflicts(self) -> list[str]:
        """The files of the diff that `undo` would not bring back to how they first were."""
        whole, own = self._joined(undoable=False), self._joined(undoable=True)

        def comes_back(path: str) -> bool:
            place = self._snapshots.folder / path
            return look(place) == whole[path].old or (own.get(path) == whole[path] and can_take_back(place, own[path]))

        return printable(path for path, change in whole.items() if change.of_file and not comes_back(path))

    def undo(self) -> Restored:
        """Take back the closed spans, except where someone else has written since. It acts once."""
        record = self._load()
        if record.undone is None:
            restored = self._snapshots._restore(self._joined(undoable=True))
            late = printable(path for span in record.spans for path in span["late"])
            kept = {*restored.kept, *self.conflicts(), *late}
            paths = [path for path in restored.paths if path not in kept]
            record.undone = asdict(Restored(paths, sorted(kept), restored.patch))
            self._save(record)
        return Restored(**record.undone)

    def _joined(self, *, undoable: bool) -> Changes:
        """With `undoable`, only what is surely the work's own: a path's history restarts where another wrote to it."""
        joined: Changes = {}
        for span in self._load().spans:
            foreign = set(span["late"] if undoable or span["exact"] else ())
            for path in span["changes"].keys() - foreign:
                old, new = (entry and Entry(*entry) for entry in span["changes"][path])
                if path in joined and (not undoable or joined[path].new == old):
                    old = joined[path].old
                joined[path] = Change(old, new)
        return {path: change for path, change in joined.items() if change.old != change.new}

    def _is_own_output(self, path: str) -> bool:
        """As after `inspan ask 2>log`: this process's progress is no edit of the worker's."""
        with suppress(OSError):
            status = os.lstat(self._snapshots.folder / path)
            return any(os.path.samestat(status, os.fstat(stream)) for stream in (1, 2))
        return False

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
