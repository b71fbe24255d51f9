"""One lane at a time for each issue and branch. A claim counts only while the run that made it is unfinished."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

from inspan import BadCall, InspanError, Run, runs
from inspan.workspace import Repository

_VERSION = 1
_ENDED = ("done", "failed", "cancelled")


class Claims:
    def __init__(self, run: Run, repository: Repository) -> None:
        self._run = run
        self._repository = repository
        self._held: set[str] = set()

    async def take(self, subject: str, *, called: str | None = None) -> None:
        """Raises `BadCall` if another lane holds `subject`, such as "issue #12"."""
        if subject in self._held:
            return
        file = self._file(subject)
        async with self._repository.turn("claims"):
            if (claim := _read(file)) and not self._is_ours(claim) and (holder := _unfinished(claim)):
                lane = f"{holder.ref}/{claim['scope']}".removesuffix("/")
                raise BadCall(
                    f"{called or subject} is held by lane {lane}; "
                    f"go on with that by `inspan resume {holder.ref}`, or end it by `inspan cancel {holder.ref}`"
                )
            created = runs.find(self._run.folder).settings.created
            ours = {"version": _VERSION, "run": str(self._run.folder), "created": created, "scope": self._run.prefix}
            file.parent.mkdir(exist_ok=True)
            file.with_suffix(".draft").write_text(json.dumps(ours | {"subject": subject}))
            file.with_suffix(".draft").replace(file)
        self._held.add(subject)

    async def release(self, subjects: list[str]) -> None:
        """For a lane that ends while its run goes on."""
        async with self._repository.turn("claims"):
            for file in map(self._file, subjects):
                if (claim := _read(file)) and self._is_ours(claim):
                    file.unlink()

    def _is_ours(self, claim: dict[str, Any]) -> bool:
        return (claim["run"], claim["scope"]) == (str(self._run.folder), self._run.prefix)

    def _file(self, subject: str) -> Path:
        name = hashlib.sha256(subject.encode(errors="surrogatepass")).hexdigest()[:32]
        return self._repository.state / "claims" / f"{name}.json"


def _read(file: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):  # A power cut can leave it empty; its lane claims again when it resumes.
        return None


def _unfinished(claim: dict[str, Any]) -> runs.StoredRun | None:
    try:
        holder = runs.find(claim["run"])
        summary = holder.summary()
    except InspanError:
        return None
    # A run that was deleted may have left its id to another.
    return holder if summary["created"] == claim["created"] and summary["state"] not in _ENDED else None
