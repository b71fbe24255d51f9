"""One lane at a time for each issue and branch. The claim of a failed, cancelled or deleted run is void.

It is a record and not a `run.lock`, because a lane that is paused, or done but not merged, has no controller.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from inspan import BadCall, InspanError, Run, runs
from inspan._disk import replacing
from inspan.runs.upkeep import Item, Kept, Survey, holding_lock
from inspan.workspace import Repository

_VERSION = 1
_FOLDER = "inspan/claims"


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
        async with self._run.lock(self._repository.lock_name("claims")):
            if (claim := _read(file)) and not self._is_ours(claim) and (holder := _holder(claim)):
                raise BadCall(f"{called or subject} is held by {holder}")
            created = runs.find(self._run.folder).settings.created
            ours = {"version": _VERSION, "run": str(self._run.folder), "created": created, "scope": self._run.prefix}
            file.parent.mkdir(parents=True, exist_ok=True)
            with replacing(file) as claim_file:
                claim_file.write(json.dumps(ours | {"subject": subject}).encode())
        self._held.add(subject)

    async def release(self, subjects: list[str]) -> None:
        async with self._run.lock(self._repository.lock_name("claims")):
            for file in map(self._file, subjects):
                if (claim := _read(file)) and self._is_ours(claim):
                    file.unlink()

    def _is_ours(self, claim: dict[str, Any]) -> bool:
        return (claim["run"], claim["scope"]) == (str(self._run.folder), self._run.prefix)

    def _file(self, subject: str) -> Path:
        name = hashlib.sha256(subject.encode(errors="surrogatepass")).hexdigest()[:32]
        return self._repository.git_dir / _FOLDER / f"{name}.json"


def leftovers(survey: Survey, repository: Repository) -> Iterator[Item]:
    """For `gc`: the claims of deleted runs."""

    def remove(file: Path, claim: dict[str, Any]) -> None:
        with holding_lock(repository.lock_name("claims")):
            if _read(file) != claim or Path(claim["run"]).exists():
                raise Kept("a lane holds it")
            file.unlink()

    for file in sorted(repository.git_dir.glob(f"{_FOLDER}/*.json")):
        with suppress(InspanError):
            if (claim := _read(file)) and ((owner := Path(claim["run"])) in survey.going or not owner.exists()):
                yield Item("claim", str(file), [file], remove=partial(remove, file, claim))


def _read(file: Path) -> dict[str, Any] | None:
    try:
        claim = dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError):  # If it is damaged, its lane claims again when it resumes.
        return None
    if claim["version"] != _VERSION:
        raise BadCall(f"the claim {file} was made by a newer inspan; upgrade, or delete it if its lane has ended")
    return claim


def _holder(claim: dict[str, Any]) -> str | None:
    """The lane whose claim this is, and what to do about it. None if the claim is void."""
    try:
        run = runs.find(claim["run"])
    except BadCall:
        return None
    try:
        summary = run.summary()
    except InspanError as error:
        return f"lane {run.ref}, which cannot be read: {error}"
    # A run that was deleted may have left its id to another.
    if summary["created"] != claim["created"] or summary["state"] in ("failed", "cancelled"):
        return None
    lane = f"lane {run.ref}/{claim['scope']}".removesuffix("/")
    if summary["state"] == "done":
        return f"{lane}; ship that by `inspan lane allow {run.ref} --until merge`, or drop it by `inspan rm {run.ref}`"
    return f"{lane}; go on with that by `inspan resume {run.ref}`, or end it by `inspan cancel {run.ref}`"
