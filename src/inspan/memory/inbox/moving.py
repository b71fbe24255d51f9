"""An inbox is kept under its store's path, so it has to follow a store that moves.

The inbox has a symbolic link to the store, and the store's folder has an extended attribute that names the inbox.
Unlike a file in the store, that goes with `mv` but not with a clone, and git does not see it.
"""

from __future__ import annotations

import os
import shlex
from contextlib import suppress
from pathlib import Path

from inspan.memory.layout import Layout

_LINK = "store"
_ATTRIBUTE = "user.inspan.inbox"


def sign(layout: Layout) -> None:
    """Have the store and its inbox, if it has one, point to each other."""
    if layout.state.is_dir():
        if _target(link := layout.state / _LINK) != layout.root:
            link.unlink(missing_ok=True)
            link.symlink_to(layout.root)
        if _named_inbox(layout) != layout.state.name:
            with suppress(OSError):  # Where the file system has no attributes, `left_behind` tells of a move.
                os.setxattr(layout.root, _ATTRIBUTE, layout.state.name.encode())


def earlier_folders(layout: Layout) -> list[Path]:
    """Other inboxes that are this store's: one whose link leads here, or the one it names, if that lost its store."""
    named = _named_inbox(layout)
    return [
        link.parent
        for link in _other_links(layout)
        if _target(link) == layout.root or (link.parent.name == named and _is_gone(link))
    ]


def left_behind(store: Path) -> list[str]:
    """How to take over or drop each inbox whose store is gone, and that is not known to be this store's."""
    layout = Layout.open(store)
    return [
        f"the store {link.readlink()} is gone, but its inbox is not.\n"
        f"  To join it to this one: {shlex.join(['ln', '-sfn', str(layout.root), str(link)])}\n"
        f"  To drop it: {shlex.join(['rm', '-r', str(link.parent)])}"
        for link in _other_links(layout)
        if _is_gone(link) and link.parent.name != _named_inbox(layout)
    ]


def _other_links(layout: Layout) -> list[Path]:
    links = (folder / _LINK for folder in sorted(layout.state.parent.glob("*")) if folder != layout.state)
    return list(filter(os.path.islink, links))


def _named_inbox(layout: Layout) -> str | None:
    with suppress(OSError):
        return os.fsdecode(os.getxattr(layout.root, _ATTRIBUTE))
    return None


def _target(link: Path) -> Path:
    return Path(os.path.realpath(link))


def _is_gone(link: Path) -> bool:
    return not os.path.exists(link)  # noqa: PTH110 (`Path.exists` raises where access is denied)
