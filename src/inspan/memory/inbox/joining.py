"""Other inboxes that are known to be this store's, and those whose store is gone.

Each inbox records where its store was last seen, in `path`, and has an empty file named by the `folder_id` of each
folder that has used it. A person gives an inbox to a store with the symbolic link `join`.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from inspan.memory.checkouts import checkouts
from inspan.memory.inbox import migration, writing
from inspan.memory.inbox.state import State, transaction
from inspan.memory.layout import Layout, folder_id, inboxes

_PATH = "path"
_JOIN = "join"


def sign(layout: Layout) -> None:
    if not (mark := layout.state / folder_id(layout.root)).exists():
        mark.touch()
    if _place(layout.state) != layout.place:
        (layout.state / _PATH).write_bytes(bytes(layout.place))


def earlier(layout: Layout) -> Iterator[tuple[Path, Path]]:
    """Each inbox to join, with the folder that it was for."""
    roots, mark = layout.roots(), folder_id(layout.root)
    others = _others(layout)
    yield from migration.belonging_to(roots, others)
    for inbox in others:
        # The very same folder: it was moved within its repository, or has come into one.
        same = (inbox / mark).exists() and (inbox.parent == inboxes() or _lost_store(layout, inbox))
        if same or Path(os.path.realpath(inbox / _JOIN)) in roots:
            yield inbox, layout.root


def join(layout: Layout, state: State, inbox: Path, root: Path) -> None:
    with transaction(inbox, create=False) as old:
        writing.finish(layout.at(root), old)
        state.absorb(old)
    state.commit()
    if not migration.release(inbox, root) or (inbox / _JOIN).is_symlink():
        shutil.rmtree(inbox, ignore_errors=True)


def left_behind(layout: Layout) -> list[str]:
    """How to take over or drop each inbox whose store is gone."""
    return [
        f"the store {store} is gone, but its inbox is not.\n"
        f"  To join it to this one: {shlex.join(['ln', '-sfn', str(layout.root), str(inbox / _JOIN)])}\n"
        f"  To drop it: {shlex.join(['rm', '-r', str(inbox)])}"
        for inbox in _others(layout)
        if (store := _lost_store(layout, inbox))
    ]


def _others(layout: Layout) -> list[Path]:
    files = {file for parent in (inboxes(), layout.state.parent) for file in parent.glob("*/inbox.sqlite")}
    return sorted({file.parent for file in files} - {layout.state})


def _lost_store(layout: Layout, inbox: Path) -> Path | None:
    if (place := _place(inbox)) is None:
        return migration.lost_store(inbox)
    if place.is_absolute():
        return None if (inbox / folder_id(place)).exists() else place
    return None if any((top / place).is_dir() for top in checkouts(layout.top)) else layout.top / place


def _place(inbox: Path) -> Path | None:
    try:
        return Path(os.fsdecode((inbox / _PATH).read_bytes()))
    except OSError:
        return None
