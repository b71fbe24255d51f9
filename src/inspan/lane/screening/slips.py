"""What a tool loses when it writes a file anew: its line ends, or its leave to be run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from inspan.lane.screening.contents import MAX_READ_BYTES, line_ends
from inspan.lane.screening.subject import Fault, Subject
from inspan.workspace import blobs
from inspan.workspace.changes import Change


def slips(built: Subject, checkout: Path) -> list[Fault]:
    """The builder's files in `checkout` show that a slip is not git's doing."""

    def text(blob: str) -> str:
        return (built.sizes[blob] <= MAX_READ_BYTES and blobs.as_text(read(blob))) or ""

    found: list[Fault] = []
    with blobs.reading(built.repository) as read:
        for change in built.changes:
            if change.is_file and (before := built.before(change)) and (file := checkout / change.path).is_file():
                old, new = text(before), text(change.id)
                if old and old.splitlines() != new.splitlines():  # With no other edit, such a change is the task.
                    found += _in_file(change, file, old, new)
    return found


def _in_file(change: Change, file: Path, old: str, new: str) -> Iterator[Fault]:
    if change.old_mode == "100755" != change.mode and new.startswith("#!") and not os.access(file, os.X_OK):
        yield Fault(change.path, "a script that is no longer executable; `chmod +x` it")
    ends, now = line_ends(old), line_ends(new)
    if ends and now and ends != now == line_ends(blobs.as_text(file.read_bytes()) or ""):
        reason = f"its lines ended in {ends}, and now do in {now}; put that back, or if the task asks for it, give it"
        yield Fault(change.path, f"{reason} `eol={now.lower()}` in .gitattributes", unless=("eol", now.lower()))
