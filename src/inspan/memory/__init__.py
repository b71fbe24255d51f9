"""Project memory: cited context before work, and reviewed notes distilled from what agents did.

Every result is a dataclass, and `dataclasses.asdict` gives the JSON that the command line prints.

`store.py` is the way in, and `project.py` adds what only the command line does. Before work, `notes` reads the
Markdown, `search` indexes it and `context` chooses from it. After work, `transcripts` reads conversations,
`distilling` has agents propose notes, and `inbox` holds them until a person keeps one that `schemas` allows.
"""

from typing import TYPE_CHECKING

from inspan._lazy import lazy_exports
from inspan.memory.context.pack import Pack
from inspan.memory.search.index import Hit
from inspan.memory.store import Store

if TYPE_CHECKING:
    from inspan.memory.distilling.reading import Distilled
    from inspan.memory.distilling.texts import distill_texts
    from inspan.memory.distilling.workflow import distill
    from inspan.memory.inbox.candidates import Candidate
    from inspan.memory.inbox.inbox import Changed, Inbox
    from inspan.memory.search.duplicates import Duplicate

__all__ = [
    "Candidate",
    "Changed",
    "Distilled",
    "Duplicate",
    "Hit",
    "Inbox",
    "Pack",
    "Store",
    "distill",
    "distill_texts",
]

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(
        __name__,
        {
            "inspan.memory.distilling.reading": ("Distilled",),
            "inspan.memory.distilling.texts": ("distill_texts",),
            "inspan.memory.distilling.workflow": ("distill",),
            "inspan.memory.inbox.candidates": ("Candidate",),
            "inspan.memory.inbox.inbox": ("Changed", "Inbox"),
            "inspan.memory.search.duplicates": ("Duplicate",),
        },
    )
