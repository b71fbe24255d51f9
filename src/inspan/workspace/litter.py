"""What turns up in a copy while a worker is there, and is none of its edits."""

from __future__ import annotations

import re
import stat
from pathlib import PurePosixPath

from inspan.workspace.entries import Changes, Entry
from inspan.workspace.mirror import PYTHONS_CACHE
from inspan.workspace.objects import Objects

_PLANTED = re.compile(r"\.planted\d*(/|$)")
_LONGEST_NOTE = 1000


def is_planted(path: str) -> bool:
    """Settings that the sandbox has renamed, because they could run outside it."""
    return bool(_PLANTED.search(path))


def without_caches(changes: Changes, objects: Objects) -> Changes:
    """Projects rarely have a rule for `.ruff_cache` or `.pytest_cache`, since such a folder ignores itself."""
    new = {PurePosixPath(path): change.new for path, change in changes.items() if change.new and not change.old}
    rules = {path.parent: entry for path, entry in new.items() if path.name == ".gitignore" and path.parent in new}
    caches = tuple(f"{folder}/" for folder, entry in rules.items() if _ignores_all(entry, objects))
    return {
        path: change
        for path, change in changes.items()
        if not (f"{path}/".startswith(caches) or PYTHONS_CACHE in path.split("/"))
    }


def _ignores_all(file: Entry, objects: Objects) -> bool:
    if not (file.held and stat.S_ISREG(file.mode)) or objects.sizes([file.id])[file.id] > _LONGEST_NOTE:
        return False
    return [line for line in objects.read(file.id).splitlines() if line and not line.startswith(b"#")] == [b"*"]
