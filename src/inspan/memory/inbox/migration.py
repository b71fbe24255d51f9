"""Whose inboxes those of release 0.1 are.

Each was named after its store's path, and had a symbolic link to it. The store's folder named the inbox in an extended
attribute, which a move kept, but which a copy got too.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inspan._system import LINUX
from inspan.memory.places import path_id

_LINK = "store"
_JOINED = "joined"
_ATTRIBUTE = "user.inspan.inbox"


def belonging_to(roots: list[Path], inboxes: list[Path]) -> Iterator[tuple[Path, Path]]:
    released = list(filter(_is_released, inboxes))
    for root in roots:
        for inbox in released:
            store = Path(os.path.realpath(inbox / _LINK))
            # A deleted worktree is known to every copy of its repository, and each of those gets its inbox.
            free = not ((inbox / _JOINED).exists() and root.exists())
            in_place = free and (store == root or inbox.name == path_id(root))
            if in_place or _named_by(root) == inbox.name != _named_by(store):
                yield inbox, root


def release(inbox: Path, root: Path) -> bool:
    """Part `root` from an inbox that it has joined. True if that must stay, as it may have been another copy's."""
    if not _is_released(inbox):
        return False
    named = _named_by(root) == inbox.name
    with suppress(OSError):
        (inbox / _JOINED).touch()
        if sys.platform == "linux" and named:
            os.removexattr(root, _ATTRIBUTE)
    return not (named and inbox.name == path_id(root))


def lost_store(inbox: Path) -> Path | None:
    link = inbox / _LINK
    lost = link.is_symlink() and not os.path.exists(link) and not (inbox / _JOINED).exists()  # noqa: PTH110
    return link.readlink() if lost else None


def _is_released(inbox: Path) -> bool:
    return bool(re.fullmatch("[0-9a-f]{16}", inbox.name))


def _named_by(folder: Path) -> str | None:
    if sys.platform == "linux" and LINUX:  # That release ran nowhere else.
        with suppress(OSError):
            return os.fsdecode(os.getxattr(folder, _ATTRIBUTE))
    return None
