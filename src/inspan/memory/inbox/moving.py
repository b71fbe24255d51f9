"""An inbox is found by its store's path. Nothing in a store identifies it, so a move is pointed out, never guessed."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress
from pathlib import Path

from inspan.memory.layout import Layout

_LINK = "store"


def sign(layout: Layout) -> None:
    """Leave a link to the store in its state folder, if it has one."""
    link = layout.state / _LINK
    if layout.state.is_dir() and Path(os.path.realpath(link)) != layout.root:
        with suppress(OSError):  # Only a hint depends on it.
            link.unlink(missing_ok=True)
            link.symlink_to(layout.root)


def left_behind(store: Path) -> list[str]:
    """For a store with no inbox yet, how to take over each one whose own store is gone."""
    state = Layout.open(store).state
    links = [] if state.exists() else [folder / _LINK for folder in sorted(state.parent.glob("*"))]
    return [
        f"{link.readlink()} is gone, but its inbox is not. If this is that store, moved, run: "
        + shlex.join(["mv", str(link.parent), str(state)])
        for link in links
        if link.is_symlink() and not os.path.exists(link)  # noqa: PTH110 (`Path.exists` raises where access is denied)
    ]
