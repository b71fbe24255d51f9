"""All of the SQL of the record of spending. `schema.sql` explains the tables."""

from __future__ import annotations

import fcntl
import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from inspan.core.model.budget import Usage
from inspan.core.model.errors import StorageError
from inspan.core.model.text import storable
from inspan.core.seams.meter import Charge
from inspan.core.store.copying import copy_in_memory
from inspan.runs.places import home

FILE = "spending.sqlite"
MIGRATIONS = ("schema.sql",)
"""Scripts beside this file, only ever appended to. The record's version is the number that it has run."""

# An ended launch stays ended, and what was once known of its spending is not forgotten, whoever writes last.
_ENTER = """
    INSERT INTO launches VALUES (
        :id, :run, (SELECT max(id) FROM grants WHERE run = :run), :worker, :started, :ended,
        :counted, :tokens, :cost, :estimated, :cut_short, :expected
    ) ON CONFLICT (id) DO UPDATE SET
        run = :run, granted = iif(ended IS NULL, excluded.granted, granted), started = :started, ended = :ended,
        counted = :counted, tokens = max(tokens, :tokens), cost = iif(:counted, coalesce(:cost, cost), NULL),
        estimated = iif(:cost IS NULL, estimated, :estimated), cut_short = :cut_short
    WHERE ended IS NULL OR :ended IS NOT NULL"""
_SUMS = "total(counted), round(total(cost), 10), total(tokens)"
_AMOUNTS = ("launches", "cost", "tokens")


class RecordError(StorageError):
    """It is the record that cannot be used, and not a run."""


class Known(NamedTuple):
    """A run that has not been seen to be gone."""

    id: int
    ref: str
    stamp: str | None


class Total(NamedTuple):
    day: str
    project: str
    worker: str
    usage: Usage
    unended: int


class Grant(NamedTuple):
    ref: str
    unspent: dict[str, float]


class Record:
    """A commit does not wait for the disk, since the ledgers can restore what a power cut takes."""

    def __init__(self, state: Path | None = None, *, scratch: bool = False) -> None:
        """With `scratch`, it is a copy in memory, and nothing is written on the disk."""
        self.path = (state or home()) / FILE
        with self._errors():
            if scratch:
                self._connection = copy_in_memory(self.path) if self.path.exists() else _connect(":memory:")
            else:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._connection = _connect(self.path)
        try:
            self._run("PRAGMA synchronous = NORMAL")
            if self._version() < len(MIGRATIONS):
                self._migrate() if scratch else self._migrate_alone()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def sync(self) -> None:
        """Put every commit so far on the disk."""
        self._run("PRAGMA wal_checkpoint(PASSIVE)")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other process writes meanwhile, so keep it short."""
        with self._errors(), self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    # Runs

    def find_run(self, ref: str, created: float) -> int | None:
        rows = self._run("SELECT id FROM runs WHERE ref = ? AND created = ? AND NOT gone", os.fsencode(ref), created)
        return rows[0][0] if rows else None

    def add_run(self, ref: str, created: float, project: str, stamp: str | None) -> int:
        """An earlier run in that place is gone."""
        place = os.fsencode(ref)
        for (earlier,) in self._run("SELECT id FROM runs WHERE ref = ? AND created != ? AND NOT gone", place, created):
            self.close_run(earlier)
        sql = """INSERT INTO runs (ref, created, project, stamp) VALUES (?1, ?2, ?3, ?4)
                 ON CONFLICT (ref, created) DO UPDATE SET project = ?3, stamp = ?4, gone = 0"""
        self._run(sql, place, created, storable(project), stamp)
        return int(self._run("SELECT id FROM runs WHERE ref = ? AND created = ?", place, created)[0][0])

    def close_run(self, run: int) -> None:
        """Nothing more can be learnt of it."""
        self._run("UPDATE runs SET gone = 1 WHERE id = ?", run)
        self._run("UPDATE launches SET ended = started WHERE run = ? AND ended IS NULL", run)

    def runs(self, *, unended: bool = False) -> list[Known]:
        """With `unended`, only those with a launch that has not ended."""
        where = "id IN (SELECT run FROM launches WHERE ended IS NULL)" if unended else "NOT gone"
        rows = self._run(f"SELECT id, ref, stamp FROM runs WHERE {where}")
        return [Known(run, os.fsdecode(ref), stamp) for run, ref, stamp in rows]

    # Launches

    def enter(self, run: int, charge: Charge, expected: float = 0) -> None:
        usage = charge.usage
        self._run(
            _ENTER,
            id=charge.launch,
            run=run,
            worker=_fit_to_keep(charge.worker),
            started=charge.started,
            ended=charge.ended,
            counted=charge.ended is None or usage.launches > 0,
            tokens=usage.tokens,
            cost=usage.cost,
            estimated=usage.estimated,
            cut_short=charge.cut_short or charge.ended is None,
            expected=expected,
        )

    def has_ended(self, launch: str) -> bool:
        return bool(self._run("SELECT 1 FROM launches WHERE id = ? AND ended IS NOT NULL", launch))

    def has(self, charge: Charge) -> bool:
        """Whether entering it would add nothing to any total."""
        sql = "SELECT 1 FROM launches WHERE id = ?1 AND tokens >= ?2 AND (?3 IS NULL OR cost = ?3)"
        return bool(self._run(sql, charge.launch, charge.usage.tokens, charge.usage.cost))

    def strike(self, launch: str) -> None:
        self._run("DELETE FROM launches WHERE id = ?", launch)

    def strike_unended(self, run: int, *, but: Collection[str]) -> None:
        kept = "SELECT value FROM json_each(?)"
        self._run(f"DELETE FROM launches WHERE run = ? AND ended IS NULL AND id NOT IN ({kept})", run, json.dumps(but))

    def expect(self, run: int, worker: str, cost: float) -> None:
        """Of each launch that this worker has under way in that run."""
        sql = "UPDATE launches SET expected = ?1 WHERE run = ?2 AND ended IS NULL AND worker = ?3 AND expected != ?1"
        self._run(sql, cost, run, _fit_to_keep(worker))

    def spent(self, period: tuple[float, float]) -> float:
        sql = "SELECT round(total(cost), 10) FROM launches WHERE started >= ? AND started < ?"
        return float(self._run(sql, *period)[0][0])

    def still_expected(self, period: tuple[float, float]) -> dict[str, float]:
        """For each run with launches under way, what they may yet add."""
        rows = self._run(
            """SELECT ref, total(max(expected - coalesce(cost, 0), 0))
               FROM launches INDEXED BY unended_launches JOIN runs ON runs.id = run
               WHERE ended IS NULL AND started >= ? AND started < ? GROUP BY run""",
            *period,
        )
        return {os.fsdecode(ref): cost for ref, cost in rows}

    def is_unpriced(self, worker: str, period: tuple[float, float]) -> bool:
        """Whether its latest whole launch of that time that used tokens did not say what they cost."""
        found = "FROM launches WHERE worker = ? AND started >= ? AND started < ? AND tokens AND NOT cut_short"
        rows = self._run(f"SELECT cost IS NULL {found} ORDER BY started DESC LIMIT 1", _fit_to_keep(worker), *period)
        return bool(rows and rows[0][0])

    def totals(self, since: float) -> list[Total]:
        rows = self._run(
            """SELECT date(started, 'unixepoch', 'localtime'), project, worker, count(*), total(tokens), sum(cost),
                      max(estimated), total(cost IS NULL), total(ended IS NULL)
               FROM launches JOIN runs ON runs.id = run WHERE counted AND started >= ? GROUP BY 1, 2, 3""",
            since,
        )
        return [
            Total(day, project, worker, Usage(count, int(tokens), 0, cost, bool(guess), int(unpriced)), int(unended))
            for day, project, worker, count, tokens, cost, guess, unpriced, unended in rows
        ]

    # Grants

    def grant(self, run: int, served: Path, share: Mapping[str, float]) -> int:
        self._run("INSERT INTO grants VALUES (NULL, ?, ?, ?)", run, storable(str(served)), json.dumps(share))
        return int(self._run("SELECT last_insert_rowid()")[0][0])

    def revoke(self, grant: int) -> None:
        self._run("DELETE FROM grants WHERE id = ?", grant)

    def granted(self, served: Path, period: tuple[float, float]) -> tuple[dict[str, float], list[Grant]]:
        """What was spent in that time under the grants of that folder, and those in force, at one instant."""
        folder = storable(str(served))
        with self._errors(), self._connection:
            self._connection.execute("BEGIN")
            ours = "granted IN (SELECT id FROM grants WHERE served = ?)"
            [spent] = self._run(
                f"SELECT {_SUMS} FROM launches WHERE {ours} AND started >= ? AND started < ?", folder, *period
            )
            rows = self._run(
                f"""SELECT ref, share, {_SUMS}
                    FROM grants JOIN runs ON runs.id = grants.run LEFT JOIN launches ON granted = grants.id
                    WHERE served = ? AND NOT gone AND grants.id IN (SELECT max(id) FROM grants GROUP BY run)
                    GROUP BY grants.id""",
                folder,
            )
        grants = []
        for ref, share, *sums in rows:
            used = dict(zip(_AMOUNTS, sums, strict=True))
            unspent = {name: max(limit - used[name], 0) for name, limit in json.loads(share).items()}
            grants.append(Grant(os.fsdecode(ref), unspent))
        return dict(zip(_AMOUNTS, spent, strict=True)), grants

    def _run(self, sql: str, *parameters: object, **named: object) -> list[Any]:
        with self._errors():
            return self._connection.execute(sql, named or parameters).fetchall()

    def _version(self) -> int:
        [(version,)] = self._run("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise RecordError(f"the record of spending {self.path} is from a newer inspan; upgrade to use it")
        return int(version)

    def _migrate_alone(self) -> None:
        """SQLite does not wait for others when it turns its log on, so a lock has to."""
        with self._errors(), self.path.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._run("PRAGMA page_size = 1024")  # So that it fits in what `rm` frees on a full disk.
            self._run("PRAGMA journal_mode = WAL")
            self._migrate()

    def _migrate(self) -> None:
        with self.transaction():
            for script in MIGRATIONS[self._version() :]:
                for statement in Path(__file__).with_name(script).read_text().split(";\n"):
                    self._run(statement)
            self._run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            remedy = "Check the disk's free space and the folder's permissions"
            if type(error) is sqlite3.DatabaseError:
                remedy = "Restore it, or move it away: the runs that are still stored will make a new one"
            raise RecordError(f"cannot use the record of spending {self.path}: {error}. {remedy}") from None


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, timeout=30)


@cache
def _fit_to_keep(worker: str) -> str:
    """A command's arguments may hold a secret, which must not outlast its run."""
    if " " not in worker:
        return storable(worker)
    from inspan._secrets import masked

    return masked(storable(worker))
