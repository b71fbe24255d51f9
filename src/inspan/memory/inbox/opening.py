"""The one way to a store's durable state."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from inspan.memory.inbox import moving, writing
from inspan.memory.inbox.state import State, transaction
from inspan.memory.layout import Layout


@contextmanager
def opened(layout: Layout, *, create: bool = False) -> Iterator[State]:
    """The store's state, with all that it had at any earlier path, and with no keep left unfinished."""
    earlier = moving.earlier_folders(layout)
    with transaction(layout.state, create=create or bool(earlier)) as state:
        for folder in earlier:
            with transaction(folder) as old:
                writing.finish(layout, old)
                state.absorb(old)
            state.commit()
            shutil.rmtree(folder)
        moving.sign(layout)
        writing.finish(layout, state)
        yield state
