"""Snapshots of one folder."""

from __future__ import annotations

import fcntl
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from inspan import BadCall, InspanError
from inspan.workspace import records
from inspan.workspace.diff import Diff, printable
from inspan.workspace.entries import Changes, compare
from inspan.workspace.ignore import IgnoreRules
from inspan.workspace.objects import Objects
from inspan.workspace.restore import Restored, look, take_back
from inspan.workspace.scan import Scan


class Snapshots:
    """Snapshots of `folder`, kept in the directory `store`. Nothing is written to `folder` but by a restore.

    Ignored files are outside every snapshot, and so are `.git`, the store and the directories in `exclude`. The
    ignore rules are those that the first snapshot found.
    """

    folder: Path
    store: Path

    def __init__(
        self, folder: Path | str, store: Path | str, *, exclude: Iterable[Path] = (), _series: str = ""
    ) -> None:
        self.folder = Path(folder).resolve()
        self.store = Path(store).resolve()
        if not self.folder.is_dir():
            raise BadCall(f"{folder} is not a folder")
        if self.folder.is_relative_to(self.store):
            raise BadCall(f"the store {store} holds the folder itself; give it a directory of its own")
        inside = [path for path in (self.store, *map(Path.resolve, exclude)) if path.is_relative_to(self.folder)]
        self._excluded = {f"{path.relative_to(self.folder)}/" for path in inside}
        self._git_dir = self.store / "git"
        self._series = _series  # Each series in a store has ignore rules of its own.

    def take(self) -> str:
        """Store the folder as it is now and return the snapshot's id. Equal content has an equal id."""
        with self._locked():
            rules_file = self.store / "rules" / f"{records.file_name(self._series)}.json"
            frozen, cache = records.load(rules_file), records.load(self.store / "status.json")
            rules = IgnoreRules(**frozen) if frozen else IgnoreRules.around(self.folder)
            earlier = cache["directories"] if cache else {}
            same_rules = bool(frozen and cache and cache["series"] == self._series)
            with Objects(self._git_dir) as objects:
                objects.create()
                seen = Scan(self.folder, objects, rules, self._excluded, earlier, same_rules, not frozen).run()
            if seen != earlier or not same_rules:
                records.save(self.store / "status.json", series=self._series, directories=seen)
            if not frozen:
                records.save(rules_file, **asdict(rules))
            return seen[""]["id"]

    def files(self, snapshot: str) -> list[str]:
        """The files and links in a snapshot."""
        return sorted(path for path, change in self._changes(None, snapshot).items() if change.of_file)

    def diff(self, before: str, after: str) -> Diff:
        return self._diff(self._changes(before, after))

    def restore(self, before: str, after: str) -> Restored:
        """Take back what changed from `before` to `after`, wherever the folder is still as in `after`."""
        return self._restore(self._changes(before, after))

    def _changes(self, before: str | None, after: str) -> Changes:
        for snapshot in (before, after):
            if snapshot is not None and not re.fullmatch("[0-9a-f]{40}", snapshot):
                raise BadCall(f"{snapshot!r} is not the id of a snapshot")
        with Objects(self._git_dir) as objects:
            return dict(compare(objects, before, after))

    def _diff(self, changes: Changes) -> Diff:
        return Diff(self._git_dir, changes)

    def _restore(self, changes: Changes) -> Restored:
        name = records.file_name(json.dumps(changes, sort_keys=True))
        diff, patch = self._diff(changes), self.store / "discarded" / f"{name}.patch"
        with self._locked(), Objects(self._git_dir) as objects:
            if diff:
                diff.save(patch)
            take_back(self.folder, objects, changes)
            files = {path: change for path, change in changes.items() if change.of_file}
            back = {path for path, change in files.items() if look(self.folder / path) == change.old}
        return Restored(printable(back), printable(files.keys() - back), str(patch) if diff else None)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.store.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(self.store, os.O_RDONLY)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                yield
            finally:
                os.close(descriptor)
        except OSError as error:
            raise InspanError(f"cannot snapshot or restore {self.folder}: {error}") from error
