"""The one way to a store's durable state."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from inspan.memory.inbox import joining, writing
from inspan.memory.inbox.state import State, transaction
from inspan.memory.layout import Layout


@contextmanager
def opened(layout: Layout, *, create: bool = False) -> Iterator[State]:
    """The store's state, with every earlier inbox of that store joined to it, and no keep left unfinished."""
    with transaction(layout.state, create=create or any(joining.earlier(layout))) as state:
        if state.is_stored:
            for inbox, root in list(joining.earlier(layout)):
                joining.join(layout, state, inbox, root)
            joining.sign(layout)
            writing.finish(layout, state)
        yield state
