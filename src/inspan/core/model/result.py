"""What a launch produced."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspan.core.model.budget import Usage
from inspan.core.model.errors import BadCall, InspanError
from inspan.core.model.message import Message
from inspan.core.model.outcomes import Outcome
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
    denied: Sequence[str]
    """The tools that the harness refused to run."""
    notes: Mapping[str, Any]
    """What its check gave to `note`, as JSON."""
    messages: Sequence[Message]
    """What a person had told the job when this launch began."""
    _message: str | Path = field(repr=False)
    _prompt: str = field(repr=False)
    _earlier: Session | None = field(repr=False)
    _native: Mapping[str, Any] | None = field(repr=False)
    _note: Callable[[dict[str, Any]], None] | None = field(default=None, repr=False)
    _env: Callable[[], Mapping[str, str]] = field(default=dict, repr=False)
    """For a check's commands in `workdir`. The check may lay a stand-in out anew."""

    def note(self, **facts: object) -> None:
        """In the job's check: keep what it found. That is committed with the verdict, so a replay has it too."""
        if self._note is None:
            raise BadCall("result.note(...) works only in that job's own check; elsewhere, record a value with a step")
        self._note(facts)

    @property
    def text(self) -> str:
        """The worker's final message. A long one stays on disk until it is asked for."""
        if isinstance(self._message, Path):
            return self._message.read_bytes().decode(errors="replace")
        return self._message

    @property
    def text_file(self) -> Path | None:
        """Where a final message of over 64 kB is, as UTF-8."""
        return self._message if isinstance(self._message, Path) else None

    @property
    def session(self) -> Session:
        """The conversation so far, as JSON that a later job can take as `after`."""
        reply = excerpt(self._message, FULL_CHARS) if isinstance(self._message, Path) else self._message
        origin = {"launch": self.launch, "worker": self.worker, "workdir": str(self.workdir), "native": self._native}
        prompt = "\n\n".join([self._prompt, *(message.text for message in self.messages)])
        return extend(self._earlier, prompt, reply, **origin)


@dataclass(eq=False)
class JobFailed(InspanError):
    """A job has no accepted result and may not launch again."""

    name: str
    reason: str
    outcome: Outcome
    """Of the last launch."""
    launches: tuple[str, ...]
    """Their ids, oldest first."""
    text: str
    """What the last launch had said when it ended."""
    usage: Usage
    ended: float
    """When the last launch ended, in seconds since the epoch."""
    notes: Mapping[str, Any]
    """What the last launch's check noted."""

    def __str__(self) -> str:
        return f"job {self.name!r} failed ({self.outcome}): {self.reason}"


@dataclass(frozen=True, slots=True)
class PastLaunch:
    """A launch that has ended."""

    id: str
    job: str
    outcome: Outcome | None
    """None while it is a candidate."""
    reason: str
    started: float
    ended: float
    usage: Usage
    folder: Path
    notes: Mapping[str, Any]
