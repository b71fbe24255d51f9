"""The one way to a store's durable state, which first takes in any other inbox that is known to be that store's.

A person gives an inbox to a store with the symbolic link `join`.
"""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inspan.memory.inbox import migration, writing
from inspan.memory.inbox.owner import Owner, main_root, sign
from inspan.memory.inbox.state import FILE, State, transaction
from inspan.memory.layout import Layout
from inspan.memory.places import folder_id, inboxes

_JOIN = "join"


@contextmanager
def opened(layout: Layout, *, create: bool = False) -> Iterator[State]:
    """The store's state, with no keep left unfinished."""
    with transaction(layout.state, create=create or any(_earlier(layout))) as state:
        if state.is_stored:
            for inbox, root in list(_earlier(layout)):
                with transaction(inbox, create=False) as old:
                    writing.finish(layout.at(root), old)
                    state.absorb(old)
                state.commit()
                _retire(layout, inbox, root)
            sign(layout)
            writing.finish(layout, state)
        yield state


def left_behind(layout: Layout) -> list[str]:
    """How to take over or drop each inbox whose store is gone."""
    return [
        f"the store {store} is gone, but its inbox is not.\n"
        f"  To join it to this one: {shlex.join(['ln', '-sfn', str(layout.root), str(inbox / _JOIN)])}\n"
        f"  To drop it: {shlex.join(['rm', '-r', str(inbox)])}"
        for inbox in _others(layout)
        if (store := _lost_store(inbox))
    ]


def _earlier(layout: Layout) -> Iterator[tuple[Path, Path]]:
    """Each inbox to join, with the folder that it was for."""
    roots, others, folder = layout.roots(), _others(layout), folder_id(main_root(layout))
    is_new = bool(folder) and Owner.read(layout.state) is None
    yield from migration.belonging_to(roots, others)
    for inbox in others:
        owner = Owner.read(inbox)
        # The very same folder has another inbox's name once it is moved in its repository, or has gained or lost one.
        ours = owner and (owner.folder == folder or (is_new and owner.lives_on_in(layout)))
        if (owner and ours and owner.is_gone(inbox)) or Path(os.path.realpath(inbox / _JOIN)) in roots:
            yield inbox, layout.root


def _retire(layout: Layout, inbox: Path, root: Path) -> None:
    """Remove a joined inbox, unless its own folder may only have been moved, and so may come back for it."""
    owner, is_given = Owner.read(inbox), (inbox / _JOIN).is_symlink()
    if owner and owner.folder != folder_id(main_root(layout)) and not is_given:
        owner._replace(has_heir=True).write(inbox)
    elif not migration.release(inbox, root) or is_given:
        shutil.rmtree(inbox, ignore_errors=True)


def _others(layout: Layout) -> list[Path]:
    return sorted({file.parent for file in inboxes().glob(f"*/{FILE}")} - {layout.state})


def _lost_store(inbox: Path) -> Path | None:
    if owner := Owner.read(inbox):
        return Path(owner.path) if not owner.has_heir and owner.is_gone(inbox) else None
    return migration.lost_store(inbox)
