"""The queues behind `run.lock`, for all the runs of one state folder.

A ticket is in force while the pass that took it lives and has not given it back, or while a launch that was tied to it
lives. Both are asked of a file lock, so no crash leaves a lock held. A ticket's turn comes when none before it
conflicts with it. A resumed run takes the place of a ticket that its killed controller left in force.
"""

from __future__ import annotations

import json
import os
import shlex
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from inspan.core.model.errors import storage_errors
from inspan.core.seams.locks import Obstacle
from inspan.launch.record import LOCK
from inspan.launch.system import is_locked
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
    CREATE INDEX IF NOT EXISTS in_order ON tickets (name, place, id);
    CREATE TABLE IF NOT EXISTS ties (ticket INTEGER REFERENCES tickets ON DELETE CASCADE, launch TEXT);
    CREATE INDEX IF NOT EXISTS ties_by_ticket ON ties (ticket);"""
_LIVE = "SELECT * FROM tickets WHERE pass != '' AND (run != ? OR pass = ?) ORDER BY place, id"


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
        return f"{_ref(self.run)}/{self.scope}".removesuffix("/")


class StateLockQueue:
    """Of one pass. It touches no file until a lock is asked for."""

    def __init__(self, run_folder: Path) -> None:
        self._run = str(run_folder)
        self._pass = os.urandom(8).hex()
        self._resources = ExitStack()

    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        with self._transaction() as database:
            left = self._first("name = ? AND run = ? AND pass != ? AND NOT shared", name, self._run, self._pass)
            row = name, shared, self._run, scope, self._pass, json.dumps(holding)
            ticket = database.execute("INSERT INTO tickets VALUES (NULL, ?, ?, ?, ?, ?, ?, 0)", row).lastrowid or 0
            database.execute("UPDATE tickets SET place = ? WHERE id = ?", (left.place if left else ticket, ticket))
            return ticket

    def obstacle(self, ticket: int, *, earlier_passes: bool = False) -> Obstacle | None:
        with self._transaction() as database:
            mine = database.execute("SELECT name, place, id, shared FROM tickets WHERE id = ?", (ticket,)).fetchone()
            where = "name = ? AND (place, id) < (?, ?) AND NOT (shared AND ?) AND (? OR run != ? OR pass = ?)"
            holder = mine and self._first(where, *mine, earlier_passes, self._run, self._pass)
        if not holder:
            return None
        return Obstacle(holder.owner, holder.pass_ == self._pass, f"inspan status {shlex.quote(_ref(holder.run))}")

    def closes_a_circle(self, ticket: int) -> bool:
        with self._transaction() as database:
            [(holding,)] = database.execute("SELECT holding FROM tickets WHERE id = ?", (ticket,))
            rows = database.execute(_LIVE, (self._run, self._pass)).fetchall() if holding != "[]" else []
        # A ticket waits for those in its way, and is given back only after those that were taken under it.
        queues: dict[str, list[_Ticket]] = defaultdict(list)
        taken_under: dict[int, list[_Ticket]] = defaultdict(list)
        for it in map(_Ticket._make, rows):
            queues[it.name].append(it)
            for outer in json.loads(it.holding):
                taken_under[outer].append(it)
        due, seen = [_Ticket(*row) for row in rows if row[0] == ticket], set()
        while due:
            if (it := due.pop()).id not in seen:
                seen.add(it.id)
                ahead = [other for other in queues[it.name] if (other.place, other.id) < (it.place, it.id)]
                queues[it.name] = queues[it.name] if it.shared else queues[it.name][len(ahead) :]
                due += [*taken_under[it.id], *(other for other in ahead if not (other.shared and it.shared))]
        return not seen.isdisjoint(json.loads(holding))

    def tie(self, tickets: Sequence[int], launch: Path) -> None:
        with storage_errors():
            rows = [(str(launch), ticket) for ticket in tickets]
            self._database.executemany("INSERT INTO ties SELECT id, ? FROM tickets WHERE id = ?", rows)

    def give_back(self, ticket: int) -> None:
        with self._transaction() as database:
            database.execute("UPDATE tickets SET pass = '' WHERE id = ?", (ticket,))
            self._first("id = ?", ticket)  # It goes now, unless a launch that was tied to it lives on.

    def close(self) -> None:
        self._resources.close()

    def _first(self, where: str, *parameters: object) -> _Ticket | None:
        """Void tickets go in the caller's transaction, so nobody takes the place of one that another has passed."""
        database, sql = self._database, f"SELECT * FROM tickets WHERE {where} ORDER BY place, id LIMIT 1"
        while row := database.execute(sql, parameters).fetchone():
            if (ticket := _Ticket(*row)).pass_ == self._pass or _is_in_force(database, ticket):
                return ticket
            database.execute("DELETE FROM tickets WHERE id = ?", (ticket.id,))
            if ticket.pass_:
                (_folder() / ticket.pass_).unlink(missing_ok=True)
        return None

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
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with storage_errors(), self._database as database:
            database.execute("BEGIN IMMEDIATE")
            yield database


class NoLockQueue:
    """For a dry run, which waits for nobody and holds nobody up."""

    def take(self, name: str, scope: str, *, shared: bool, holding: Sequence[int]) -> int:
        return 0

    def obstacle(self, ticket: int, *, earlier_passes: bool = False) -> Obstacle | None:
        return None

    def closes_a_circle(self, ticket: int) -> bool:
        return False

    def tie(self, tickets: Sequence[int], launch: Path) -> None: ...

    def give_back(self, ticket: int) -> None: ...

    def close(self) -> None: ...


def waiters(run_folder: Path) -> list[dict[str, str]]:
    """What `status` shows of the locks that this run is waiting for."""
    if not (_folder() / _FILE).exists():
        return []
    with storage_errors(), closing(sqlite3.connect(_folder() / _FILE, timeout=30)) as database:
        database.executescript(_SCHEMA)
        tickets = map(_Ticket._make, database.execute("SELECT * FROM tickets ORDER BY place, id").fetchall())
        in_force = [ticket for ticket in tickets if _is_in_force(database, ticket)]
    first: dict[str, _Ticket] = {}
    first_sole: dict[str, _Ticket] = {}
    waits = []
    for ticket in in_force:
        if ticket.run == str(run_folder):
            if not (ticket.pass_ and is_locked(_folder() / ticket.pass_)):
                continue  # A killed controller left it, and the run's present one has taken its place.
            if holder := (first_sole if ticket.shared else first).get(ticket.name):
                waits.append({"name": ticket.name, "holder": holder.owner, "waiter": ticket.owner})
        first.setdefault(ticket.name, ticket)
        if not ticket.shared:
            first_sole.setdefault(ticket.name, ticket)
    return waits


def _folder() -> Path:
    return home() / "locks"


def _ref(run: str) -> str:
    return ref_of(Path(run))


def _is_in_force(database: sqlite3.Connection, ticket: _Ticket) -> bool:
    if ticket.pass_ and is_locked(_folder() / ticket.pass_):
        return True
    tied = database.execute("SELECT launch FROM ties WHERE ticket = ? ORDER BY rowid DESC", (ticket.id,)).fetchall()
    return any(is_locked(Path(launch, LOCK)) for (launch,) in tied)
