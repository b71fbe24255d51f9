"""What a launch produced."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspan.core.model.budget import Usage
from inspan.core.model.session import FULL_CHARS, Session, extend
from inspan.core.model.text import excerpt


@dataclass(frozen=True, slots=True, eq=False)
class Result:
    """A candidate while it is checked, and the job's result once it is accepted."""

    launch: str
    """The id of the launch that made it."""
    value: Any
    """The final message as the job's `returns` type, or None."""
    files: Mapping[str, Path]
    """Everything in the launch's output folder."""
    usage: Usage
    """Of this launch alone."""
    worker: str
    workdir: Path
    ended: float
    """When the launch's last process ended, in seconds since the epoch."""
    _message: str | Path = field(repr=False)
    _prompt: str = field(repr=False)
    _earlier: Session | None = field(repr=False)
    _native: Mapping[str, Any] | None = field(repr=False)

    @property
    def text(self) -> str:
        """The worker's final message. A long one stays on disk until it is asked for."""
        if isinstance(self._message, Path):
            return self._message.read_bytes().decode(errors="replace")
        return self._message

    @property
    def session(self) -> Session:
        """The conversation so far, as JSON that a later job can take as `after`."""
        reply = excerpt(self._message, FULL_CHARS) if isinstance(self._message, Path) else self._message
        origin = {"launch": self.launch, "worker": self.worker, "workdir": str(self.workdir), "native": self._native}
        return extend(self._earlier, self._prompt, reply, **origin)
