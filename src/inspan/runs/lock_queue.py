"""The queues behind `run.lock`, for all the runs of one state folder.

A ticket is in force while the pass that took it lives and has not given it back, or while a launch that was tied to it
lives. Both are asked of a file lock, so no crash leaves a lock held. A ticket's turn comes when none before it
conflicts with it.
"""

from __future__ import annotations

import json
import os
import shlex
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from inspan.core.model.errors import storage_errors
from inspan.core.seams.locks import Obstacle
from inspan.launch.linux import is_locked
from inspan.launch.record import LOCK
from inspan.runs import lock
from inspan.runs.places import home, ref_of

_FILE = "queue-1.sqlite"
"""The number is the format's version."""
_SCHEMA = """
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS tickets (
        id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, shared INTEGER, run TEXT, scope TEXT, pass TEXT, holding TEXT,
        place INTEGER
    );
    CREATE TABLE IF NOT EXISTS ties (ticket INTEGER REFERENCES tickets ON DELETE CASCADE, launch TEXT);
    CREATE INDEX IF NOT EXISTS ties_by_ticket ON ties (ticket);"""
_TIED = "SELECT launch FROM ties WHERE ticket = ? ORDER BY rowid DESC"


class _Ticket(NamedTuple):
    id: int
    name: str
    shared: bool
    run: str
    scope: str
    pass_: str
    """Empty once it is given back."""
    holding: str
    """JSON: the tickets that its taker held already."""
    place: int
    """In the queue. It is the id, unless a resumed run has taken the place of its earlier pass."""

    @property
    def owner(self) -> str:
        return f"{ref_of(Path(self.run))}/{self.scope}" if self.scope else ref_of(Path(self.run))


class StateLockQueue:
    """Of one pass. It touches no file until a lock is asked for."""

    def __init__(self, run_folder: Path) -> None:
        self._run = str(run_folder)
        self._pass = os.urandom(8).hex()
        self._resources = ExitStack()

    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        with self._in_force() as tickets:
            earlier = [it.place for it in tickets if (it.name, it.run) == (name, self._run) and it.pass_ != self._pass]
            row = name, shared, self._run, scope, self._pass, json.dumps(holding), min(earlier, default=None)
            return self._database.execute("INSERT INTO tickets VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid or 0

    def obstacles(self) -> Mapping[int, Obstacle]:
        with self._in_force() as tickets:
            ahead = _ahead(tickets)
        return {it.id: self._obstacle(it, ahead) for it in ahead if it.pass_ == self._pass}

    def tie(self, tickets: Sequence[int], launch: Path) -> None:
        with storage_errors():
            rows = [(str(launch), ticket) for ticket in tickets]
            self._database.executemany("INSERT INTO ties SELECT id, ? FROM tickets WHERE id = ?", rows)

    def give_back(self, ticket: int) -> None:
        with storage_errors():
            self._database.execute("UPDATE tickets SET pass = '' WHERE id = ?", (ticket,))

    def close(self) -> None:
        self._resources.close()

    def _obstacle(self, waiter: _Ticket, ahead: Mapping[_Ticket, _Ticket]) -> Obstacle:
        holder = ahead[waiter]
        ref = shlex.quote(ref_of(Path(holder.run)))
        if _is_in_a_circle(waiter, ahead):
            return Obstacle(holder.owner, "deadlock", f"inspan resume {shlex.quote(ref_of(Path(self._run)))}")
        if holder.run != self._run:
            return Obstacle(holder.owner, "other run", f"inspan status {ref}")
        return Obstacle(
            holder.owner, "this pass" if holder.pass_ == self._pass else "earlier pass", f"inspan logs {ref} -f"
        )

    @cached_property
    def _database(self) -> sqlite3.Connection:
        for private in (home(), _folder()):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._resources.callback((_folder() / self._pass).unlink, missing_ok=True)
        self._resources.enter_context(lock.holding(_folder() / self._pass))
        database = sqlite3.connect(_folder() / _FILE, isolation_level=None, timeout=30, check_same_thread=False)
        self._resources.callback(database.close)
        database.executescript(_SCHEMA)
        return database

    @contextmanager
    def _in_force(self) -> Iterator[list[_Ticket]]:
        """Void tickets go in the same transaction, so nobody takes the place of one that another has passed."""
        with storage_errors(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            tickets, void = _read(database)
            for ticket in void:
                database.execute("DELETE FROM tickets WHERE id = ?", (ticket.id,))
                if ticket.pass_:
                    (_folder() / ticket.pass_).unlink(missing_ok=True)
            yield tickets


class NoLockQueue:
    """For a dry run, which waits for nobody and holds nobody up."""

    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        return 0

    def obstacles(self) -> Mapping[int, Obstacle]:
        return {}

    def tie(self, tickets: Sequence[int], launch: Path) -> None: ...

    def give_back(self, ticket: int) -> None: ...

    def close(self) -> None: ...


def waiters(run_folder: Path) -> list[dict[str, str]]:
    """What `status` shows of the locks that this run is waiting for."""
    if not (_folder() / _FILE).exists():
        return []
    with storage_errors(), closing(sqlite3.connect(_folder() / _FILE, timeout=30)) as database:
        database.executescript(_SCHEMA)
        ahead = _ahead(_read(database)[0])
    mine = (it for it in ahead if it.run == str(run_folder))
    return [{"name": it.name, "holder": ahead[it].owner, "waiter": it.owner} for it in mine]


def _folder() -> Path:
    return home() / "locks"


def _read(database: sqlite3.Connection) -> tuple[list[_Ticket], list[_Ticket]]:
    """The tickets in force, in their order, and the void ones."""
    is_alive = cache(lambda name: bool(name) and is_locked(_folder() / name))
    sql = "SELECT id, name, shared, run, scope, pass, holding, coalesce(place, id) AS at FROM tickets ORDER BY at, id"
    in_force: list[_Ticket] = []
    void: list[_Ticket] = []
    for ticket in map(_Ticket._make, database.execute(sql).fetchall()):
        launches = () if is_alive(ticket.pass_) else database.execute(_TIED, (ticket.id,)).fetchall()
        lives = is_alive(ticket.pass_) or any(is_locked(Path(launch, LOCK)) for (launch,) in launches)
        (in_force if lives else void).append(ticket)
    return in_force, void


def _ahead(tickets: Sequence[_Ticket]) -> dict[_Ticket, _Ticket]:
    """For each ticket that must wait, the first one in its way."""
    first: dict[str, _Ticket] = {}
    first_sole: dict[str, _Ticket] = {}
    ahead = {}
    for ticket in tickets:
        if other := (first_sole if ticket.shared else first).get(ticket.name):
            ahead[ticket] = other
        first.setdefault(ticket.name, ticket)
        if not ticket.shared:
            first_sole.setdefault(ticket.name, ticket)
    return ahead


def _is_in_a_circle(waiter: _Ticket, ahead: Mapping[_Ticket, _Ticket]) -> bool:
    seen: set[_Ticket] = set()
    due = [waiter] if json.loads(waiter.holding) else []
    while due and waiter not in seen:
        holder = ahead[due.pop()]
        found = {it for it in ahead if it == holder or holder.id in json.loads(it.holding)} - seen
        seen |= found
        due += found
    return waiter in seen
