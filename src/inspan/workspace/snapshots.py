"""Snapshots of one folder."""

from __future__ import annotations

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from inspan import BadCall, InspanError, Run
from inspan.runs import home
from inspan.workspace import records, stores
from inspan.workspace.diff import Diff, printable
from inspan.workspace.entries import Changes, compare
from inspan.workspace.ignore import IgnoreRules
from inspan.workspace.objects import Objects
from inspan.workspace.restore import Restored, look, take_back
from inspan.workspace.scan import Scan
from inspan.workspace.swap import STAGING

MAX_STOCK = 200_000


class Snapshots:
    """Snapshots of `folder`, kept in the directory `store`. Nothing is written to `folder` but by a restore.

    Ignored files are outside every snapshot, and so are `.git`, the store and the directories in `exclude`. The
    ignore rules are those that the first snapshot found.
    """

    folder: Path
    store: Path

    def __init__(
        self, folder: Path | str, store: Path | str, *, exclude: Iterable[Path] = (), _series: str = "",
        _run: Path | None = None,
    ) -> None:  # fmt: skip
        self.folder = Path(folder).resolve()
        self.store = Path(store).resolve()
        if not self.folder.is_dir():
            raise BadCall(f"{folder} is not a folder")
        if self.folder.is_relative_to(self.store):
            raise BadCall(f"the store {store} holds the folder itself; give it a directory of its own")
        self._outside = [self.store, *map(Path.resolve, exclude), self.folder / STAGING]
        inside = [path for path in self._outside if path.is_relative_to(self.folder)]
        self._excluded = {f"{path.relative_to(self.folder)}/" for path in inside}
        self._rules = self.store / "rules" / f"{records.file_name(_series)}.json"  # Each series has its own.
        self._run = _run
        self._shared = stores.place_of(self.folder) if _run else self.store
        # A run of release 0.1.0 has the content to itself.
        self._git_dir = (self.store if (self.store / "git").exists() else self._shared) / "git"

    def take(self) -> str:
        """Store the folder as it is now and return the snapshot's id. Equal content has an equal id."""
        return self._take(self.folder, "status")

    def files(self, snapshot: str) -> list[str]:
        """The files and links in a snapshot."""
        return sorted(path for path, change in self._changes(None, snapshot).items() if change.of_file)

    def diff(self, before: str, after: str) -> Diff:
        return self._diff(self._changes(before, after))

    def restore(self, before: str, after: str) -> Restored:
        """Take back what changed from `before` to `after`, wherever the folder is still as in `after`."""
        return self._restore(self._changes(before, after))

    def _take(self, folder: Path, status: str) -> str:
        """Of the folder, or of a copy of it. `status` names the file that spares the next pass its reading."""
        with self._locked():
            frozen = records.load(self._rules)
            rules = IgnoreRules(**frozen) if frozen else IgnoreRules.around(self.folder)
            snapshot = self._scan(folder, status, rules, learning=not frozen)
            if not frozen:
                records.save(self._rules, **asdict(rules))
            return snapshot

    def _take_stock(self) -> str | None:
        """A snapshot of sizes and times alone, with the ignored files. None if they are too many."""
        with self._locked(), suppress(BadCall):
            return self._scan(self.folder, "stock", IgnoreRules(), learning=False, reads=False, max_paths=MAX_STOCK)
        return None

    def _glance(self) -> str:
        """A snapshot of sizes and times alone, which stores no content. It needs the rules of an earlier `take`."""
        with self._locked():
            rules = IgnoreRules(**records.load(self._rules) or {})
            return self._scan(self.folder, "glance", rules, learning=False, reads=False)

    def _scan(self, folder: Path, status: str, rules: IgnoreRules, *, learning: bool, **options: Any) -> str:
        file = self._git_dir.with_name(f"{status}.json")
        cache = records.load(file) or {"series": None, "directories": {}}
        earlier, same_rules = cache["directories"], not learning and cache["series"] == records.file_name(repr(rules))
        with Objects(self._git_dir) as objects:
            objects.create()
            objects.tidy()
            seen = Scan(folder, objects, rules, self._excluded, earlier, same_rules, learning, **options).run()
        if seen != earlier or not same_rules:
            records.save(file, series=records.file_name(repr(rules)), directories=seen)
        return seen[""]["id"]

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
            if self._run:
                stores.join(self._shared, self._run)
            with stores.locked(self._shared):
                yield
        except OSError as error:
            raise InspanError(f"cannot snapshot or change {self.folder}: {error}") from error


def files_of(folder: Path) -> list[str]:
    """Those that a snapshot would hold. None is read."""
    with tempfile.TemporaryDirectory(prefix="inspan-") as store:
        snapshots = Snapshots(folder, store, exclude=[home()])
        rules = IgnoreRules.around(snapshots.folder)
        return snapshots.files(snapshots._scan(snapshots.folder, "status", rules, learning=True, reads=False))


def snapshots_of(run: Run, folder: Path | None = None) -> Snapshots:
    """Snapshots of `folder` (by default the work directory), kept with the run. Each scope is a series of its own."""
    if not run.local:
        raise BadCall("this workflow reads the folder that its workers use, so they must run on this machine")
    store = run.folder / "snapshots" / (records.file_name(str(folder)) if folder else "workdir")
    place = run.workdir / (folder or "")
    return Snapshots(place, store, exclude=[run.folder, home()], _series=run.prefix, _run=run.folder)
