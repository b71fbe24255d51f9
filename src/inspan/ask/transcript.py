"""A session's turns, as one entry in the ledger of its run."""

from __future__ import annotations

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from inspan import InspanError, Session
from inspan._disk import replacing
from inspan._secrets import start_of
from inspan.ask.turn import MAX_RESPONSE_CHARS
from inspan.runs.settings import opened

OLD_FILE = "session.json"
"""Where release 0.1.0 kept them."""
VERSION = 2
_KEY = "session"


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
    updated: float = 0

    @classmethod
    def load(cls, folder: Path) -> Transcript:
        with (
            opened(folder) as (ledger, _),
            suppress(FileNotFoundError, ValueError, LookupError, TypeError, RecursionError),
        ):
            stored = ledger.get(_KEY) or _read_old(folder / OLD_FILE)
            if stored.pop("version") > VERSION:
                raise InspanError(f"session {folder.name} is from a newer inspan; it was left as it is. Upgrade inspan")
            return cls([Turn(**turn) for turn in stored.pop("turns")], **stored)
        raise InspanError(
            f"session {folder.name} is damaged: its turns are missing from {folder}, or were altered. "
            "It was left as it is; leave out --resume to start a new session"
        )

    def save(self, folder: Path) -> None:
        self.updated = time.time()
        self._store(folder)

    def _store(self, folder: Path) -> None:
        with opened(folder) as (ledger, _):
            ledger.put(_KEY, {"version": VERSION, **asdict(self)})
            ledger.commit()


def migrate(folder: Path) -> None:
    """Move the turns of an old session into its ledger. The caller holds the run."""
    if not (folder / OLD_FILE).exists():
        return
    transcript = Transcript.load(folder)
    for number, turn in enumerate(transcript.turns, 1):
        if (answer := turn.answer) and len(answer["response"]) > MAX_RESPONSE_CHARS:
            with replacing(whole := folder / f"response-{number}.txt") as file:
                file.write(answer["response"].encode(errors="backslashreplace"))
            answer |= {"response": start_of(answer["response"], MAX_RESPONSE_CHARS), "response_file": str(whole)}
    transcript._store(folder)
    (folder / OLD_FILE).unlink()


def _read_old(path: Path) -> dict[str, Any]:
    stored = json.loads(path.read_bytes())
    if stored["digest"] != hashlib.sha256(json.dumps(stored["session"], sort_keys=True).encode()).hexdigest():
        raise ValueError("it was altered")
    return {"version": stored["version"], "updated": path.stat().st_mtime, **stored["session"]}
