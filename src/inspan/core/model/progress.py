"""What a controller tells whoever is watching it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from inspan.core.model.budget import Usage
from inspan.core.model.outcomes import Outcome
from inspan.core.model.worker import Event


@dataclass(frozen=True, slots=True)
class Progress:
    kind: Literal[
        "queued", "launched", "adopted", "event", "checking", "settled", "reused", "failed",
        "step", "decision", "waiting", "warning", "note",
    ]  # fmt: skip
    name: str = ""
    """Of the job, step or decision."""
    text: str = ""
    attempt: int = 0
    outcome: Outcome | None = None
    usage: Usage | None = None
    """Of the job's present launch."""
    event: Event | None = None


class Planned(NamedTuple):
    """What a dry run found that a resume would do."""

    name: str
    kind: Literal["job", "check", "step", "command", "decision", "adoption"]
    why: str


Watcher: TypeAlias = Callable[[Progress], None]
