"""What a person tells a run while it works."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from inspan.core.model.errors import InspanError


@dataclass(frozen=True, slots=True)
class Message:
    id: int
    """A later message has a higher one."""
    text: str
    time: float
    """In seconds since the epoch."""


class Told(InspanError):
    """Ends a `run.listening` block, because its scope has been sent these messages."""

    messages: Sequence[Message]

    def __init__(self, messages: Sequence[Message]) -> None:
        super().__init__("a message ended a run.listening block, and the workflow did not catch Told")
        self.messages = messages
