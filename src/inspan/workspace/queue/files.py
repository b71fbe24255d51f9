"""The queue on disk, in `.git/inspan/queue-1/`. The number is the format's version.

    NUMBER-CHANGE-NONCE.ticket          counts only while its process holds a lock on it, and is not stopped
    NUMBER-CHANGE-NONCE.verdict         how its stay has ended, if another member ended it
    NUMBER-CHANGE-NONCE.blamed          it was refused for its verify, and nothing has merged since
    batch                               the changes that are being tried
    BATCH-COMMIT-TERMS.passed, .failed  a proof

A ticket that a kill or a pause leaves behind keeps its change's place, by its name. The rest need not outlast a run.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from inspan._disk import sync, write_private
from inspan.runs import lock
from inspan.workspace import records
from inspan.workspace.queue.duties import Batch, Duty, Link, Ticket, duties
from inspan.workspace.repository import Repository

_KEEPS_A_PLACE = 7 * 24 * 3600


@dataclass(frozen=True)
class Verdict:
    merged: str | None = None
    dirty: str = ""
    """Why the base's checkout could not take the change."""


@dataclass(frozen=True)
class View:
    waiting: dict[str, Ticket]
    """By id, in order."""
    places: dict[str, int]
    duties: dict[str, Duty]
    verdicts: frozenset[str]
    blamed: int
    """How many changes in a row have failed their verify."""


@dataclass(frozen=True)
class Queue:
    folder: Path

    @classmethod
    def of(cls, repository: Repository, base: str) -> Queue:
        return cls(repository.git_dir / "inspan/queue-1" / records.file_name(base))

    @contextmanager
    def joined(self, change: str, make: Callable[[str], Ticket]) -> Iterator[Ticket]:
        """`make` is given the ticket's id. A `change` that was here before gets its place back."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self._sweep()
        change, earlier = records.file_name(change), sorted(self.folder.glob("*.ticket"))
        own = [file for file in earlier if change in file.name]
        number = _number(own[0]) if own else _number(earlier[-1]) + 1 if earlier else 1
        ticket = make(f"{number:012}-{change}-{os.urandom(4).hex()}")
        file = self._write(f"{ticket.id}.ticket", asdict(ticket))
        sync(self.folder)
        for left in own:
            self._forget(left.stem)
        with lock.holding(file):
            try:
                yield ticket
            except Exception:  # A pause or a cancel is none, and keeps the place.
                self.leave(ticket)
                raise
            self.leave(ticket)

    def leave(self, ticket: Ticket) -> None:
        self._forget(ticket.id)

    def glance(self) -> View:
        """One reading for all members in a process. It is renewed after a write, and each second, to see deaths."""
        return _view_in(self, self.folder.stat().st_mtime_ns, int(time.monotonic()))

    def look(self) -> View:
        files = sorted(self.folder.iterdir(), key=lambda file: file.name)
        batch = self._batch()  # After the listing: a batch that has landed is replaced before its verdicts appear.
        verdicts = frozenset(file.stem for file in files if file.suffix == ".verdict")
        held = (it for it in files if it.suffix == ".ticket" and it.stem not in verdicts and lock.is_taken(it))
        tickets = [ticket for file in held if (ticket := _ticket_in(file))]
        stopped = set(filter(_is_stopped, {ticket.pid for ticket in tickets} - {os.getpid()}))
        waiting = {ticket.id: ticket for ticket in tickets if ticket.pid not in stopped}
        proofs = {}
        for file in files:
            if batch and file.name.startswith(f"{batch.id}-"):
                _, commit, terms = file.stem.split("-")
                proofs[commit, terms] = file.suffix == ".passed"
        return View(
            waiting,
            {id: place for place, id in enumerate(waiting, 1)},
            duties([*waiting.values()], batch, proofs),
            verdicts,
            sum(file.suffix == ".blamed" for file in files),
        )

    def begin(self, onto: str, links: list[Link]) -> None:
        self._delete("*.passed", "*.failed")
        self._write("batch", asdict(Batch(os.urandom(8).hex(), onto, tuple(links))))

    def discard(self, batch: Batch) -> None:
        if self._batch() == batch:
            self._delete("batch", f"{batch.id}-*")

    def landed(self, batch: Batch, count: int) -> None:
        """The rest keep their proofs, so that the search for a culprit goes on."""
        self._delete("*.blamed")
        if rest := batch.links[count:]:
            self._write("batch", asdict(Batch(batch.id, batch.links[count - 1].merged, rest)))
        else:
            self.discard(batch)

    def proved(self, batch: Batch, commit: str, terms: str | None, failure: str | None) -> None:
        self._write(f"{batch.id}-{commit}-{terms}.{'failed' if failure else 'passed'}", failure)

    def take_blame(self, batch: Batch) -> str | None:
        """How its first change has failed. None if the batch has been replaced meanwhile."""
        first = batch.links[0]
        failure: str | None = _read(self.folder / f"{batch.id}-{first.merged}-{first.ticket.terms}.failed")
        if failure:
            self._write(f"{first.ticket.id}.blamed", None)
            self.discard(batch)
        return failure

    def tell(self, ticket: Ticket, verdict: Verdict) -> None:
        self._write(f"{ticket.id}.verdict", asdict(verdict))

    def verdict_on(self, ticket: Ticket) -> Verdict:
        return Verdict(**_read(self.folder / f"{ticket.id}.verdict"))

    def _batch(self) -> Batch | None:
        if not (it := _read(self.folder / "batch")):
            return None
        return Batch(it["id"], it["onto"], tuple(Link(Ticket(**at["ticket"]), at["merged"]) for at in it["links"]))

    def _forget(self, id: str) -> None:
        for suffix in ("ticket", "verdict"):
            (self.folder / f"{id}.{suffix}").unlink(missing_ok=True)

    def _sweep(self) -> None:
        """What runs have left that never came back."""
        for file in (*self.folder.glob("*.ticket"), *self.folder.glob("*.verdict")):
            with suppress(FileNotFoundError):
                is_old = time.time() - file.stat().st_mtime > _KEEPS_A_PLACE
                if is_old and not lock.is_taken(file.with_suffix(".ticket")):
                    file.unlink()

    def _write(self, name: str, value: object) -> Path:
        write_private(file := self.folder / name, json.dumps(value).encode())
        return file

    def _delete(self, *patterns: str) -> None:
        for file in (file for pattern in patterns for file in self.folder.glob(pattern)):
            file.unlink(missing_ok=True)


@lru_cache(maxsize=16)
def _view_in(queue: Queue, written: int, second: int) -> View:
    return queue.look()


@lru_cache(maxsize=4096)
def _ticket_in(file: Path) -> Ticket | None:
    fields = _read(file)
    return Ticket(**fields) if fields else None


def _read(file: Path) -> Any:
    """None if it has just been deleted, or if a power cut has left it half written."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _number(ticket: Path) -> int:
    return int(ticket.name.partition("-")[0])


def _is_stopped(pid: int) -> bool:
    """As by Ctrl-Z, which leaves it its locks."""
    import psutil

    try:
        return bool(psutil.Process(pid).status() == psutil.STATUS_STOPPED)
    except psutil.Error:
        return False
