"""A session's turns, as one file in the folder of its run."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from inspan import InspanError, Session
from inspan._disk import replacing

FILE = "session.json"
VERSION = 1


@dataclass
class Turn:
    prompt: str
    read_only: bool = False
    verify: str | None = None
    include: list[str] = field(default_factory=list)
    max_iterations: int | None = None
    answer: dict[str, Any] | None = None
    """None until the turn has ended."""
    undo_asked: bool = False
    undone: dict[str, Any] | None = None
    """What the undo did: `restored`, `kept` and `patch`."""


@dataclass
class Transcript:
    turns: list[Turn] = field(default_factory=list)
    conversation: Session | None = None
    """As of the last turn that succeeded."""
    news: list[str] = field(default_factory=list)
    """What the model must be told of failures and undos since then."""

    @classmethod
    def load(cls, folder: Path) -> Transcript:
        path = folder / FILE
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] != VERSION:
                raise InspanError(f"{path} is from another version of inspan; it was left as it is. Upgrade inspan")
            if stored["digest"] == _digest(content := stored["session"]):
                return cls([Turn(**turn) for turn in content["turns"]], content["conversation"], content["news"])
        except (FileNotFoundError, ValueError, LookupError, TypeError, RecursionError):
            pass
        raise InspanError(
            f"session {folder.name} is damaged: {path} is missing or was altered. "
            "It was left as it is; leave out --resume to start a new session"
        )

    def save(self, folder: Path) -> None:
        content = asdict(self)
        stored = {"version": VERSION, "digest": _digest(content), "session": content}
        try:
            with replacing(folder / FILE) as file:
                file.write(json.dumps(stored, indent=1).encode())
        except OSError as error:
            raise InspanError(f"cannot write {folder / FILE}: {error.strerror}; mend that, and try again") from None


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
