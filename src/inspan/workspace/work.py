"""What the launches of one job have changed, remembered across crashes."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from inspan import PastLaunch, Run, runs
from inspan._threads import in_thread
from inspan.runs import home
from inspan.workspace import records
from inspan.workspace.authorship import Watch
from inspan.workspace.entries import Changes, changes_from, joined
from inspan.workspace.objects import Objects
from inspan.workspace.restore import write
from inspan.workspace.snapshots import snapshots_of

T = TypeVar("T")


def launches_of(run: Run, name: str) -> list[PastLaunch]:
    """The ended launches of one job. `run.launches` adds those of the jobs below it, such as `NAME/judge`."""
    depth = (run.prefix + name).count("/")
    return [launch for launch in run.launches(name) if launch.job.count("/") == depth]


@dataclass
class Record:
    first: int = 0
    """How many of the job's launches were of earlier work."""
    begun: tuple[str, int] | None = None
    """While a launch's changes are yet to be taken: the snapshot before it, and how many launches had ended."""
    landed: Changes = field(default_factory=dict)
    """Changes that are in the user's folder."""
    ended: bool = False
    """The work was applied or discarded, so another launch begins afresh."""

    # Of work aside:
    copy: tuple[str, int] | None = None
    """The top and the number of the copy that it last had."""
    base: str | None = None
    pending: Changes = field(default_factory=dict)
    """Changes to the snapshot `base` that the user's folder does not have."""
    reverified: str | None = None
    """What the command printed when it last passed on the edits merged with the user's later changes."""
    unverified: list[str] = field(default_factory=list)
    """Files that the user changed after that."""

    # Of work in place:
    stock: tuple[str | None, str] | None = None
    """The ignored files and the commit that the folder had at `begun`."""
    beyond_undo: list[str] = field(default_factory=list)
    undone: dict[str, Any] | None = None


class Work:
    def __init__(self, run: Run, name: str, folder: Path | None) -> None:
        self.run, self.name, self.snapshots = run, name, snapshots_of(run, folder)
        self.file = self.snapshots.store / "work" / f"{records.file_name(run.prefix + name)}.json"
        if stored := records.load(self.file):
            stored |= {key: changes_from(stored[key]) for key in ("landed", "pending")}
            self.record = Record(**stored)
        elif journal := records.load(self.snapshots.store / "journals" / self.file.name):
            self.record = _from_journal(journal, len(self.launches))
        else:
            self.record = Record()
        self.is_watched = bool(self.record.begun) and runs.find(run.folder).has_live_launch
        """Whether this process is there when the open launch ends."""
        self.watch: Watch | None = None
        """Of a launch in place that this process began."""

    @property
    def launches(self) -> list[PastLaunch]:
        return launches_of(self.run, self.name)

    @property
    def to_take(self) -> str | None:
        """The snapshot before a launch that has ended, and whose changes are not yet in the record."""
        begun = self.record.begun
        return begun[0] if begun and len(self.launches) > begun[1] and not self.run.dry_run else None

    def save(self, **fields: object) -> None:
        records.save(self.file, **vars(self.record) | fields)
        vars(self.record).update(fields)

    def receipt(self, purpose: str) -> Path:
        return self.file.with_suffix(f".{purpose}-{len(self.launches)}.json")

    def keep(self, changes: Changes) -> Path:
        """Write the changes out, as a patch and as files, in a folder that outlasts the run."""
        kept = home() / "kept" / f"{self.run.folder.name}-{records.file_name(json.dumps(changes, sort_keys=True))[:8]}"
        with self.snapshots._locked(), Objects(self.snapshots._git_dir) as objects:
            kept.parent.mkdir(mode=0o700, exist_ok=True)
            for path, (_, new) in changes.items():
                if new and new.held and not new.is_dir:
                    (file := kept / "files" / path).parent.mkdir(parents=True, exist_ok=True)
                    file.unlink(missing_ok=True)
                    write(file, new, objects)
            self.snapshots._diff(changes).save(kept / "changes.patch")
        return kept

    async def in_thread(self, work: Callable[..., T], *args: object, **options: object) -> T:
        with self.run.working:
            return await in_thread(work, *args, **options)


def _from_journal(journal: dict[str, Any], launches: int) -> Record:
    """Release 0.1.0 did all work in place. `late` files are those that it had found to be someone else's."""
    landed: Changes = {}
    for span in journal["spans"]:
        own = {path: change for path, change in span["changes"].items() if path not in span["late"]}
        landed = joined(landed, changes_from(own))
    begun, undone = journal["begun"], journal["undone"]
    first = max(0, (begun[1] if begun else launches) - len(journal["spans"]))
    return Record(first, begun, landed, ended=bool(undone), undone=undone)
