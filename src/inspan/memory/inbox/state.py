"""The durable record of a store's proposals, rejections and reading coverage. All of its SQL is here."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple

from inspan import InspanError
from inspan.memory.places import locked

FILE = "inbox.sqlite"
MIGRATIONS = ("schema.sql", "schema-2.sql")
"""Scripts beside this file, only ever appended to. The format's version is the number that have run."""

Staging = Literal["staged", "waiting", "kept", "skipped"]
"""What became of a proposal: it is new to the inbox, or the same one is waiting, was kept, or was skipped."""


class Offer(NamedTuple):
    key: str
    title: str
    body: str
    session: str
    line_start: int | None
    line_end: int | None
    quote: str


class Waiting(NamedTuple):
    id: int
    offer: Offer
    staged: str
    edit: str | None
    edit_base: str | None
    edit_from: str | None


@dataclass(frozen=True)
class Settlement:
    """A keep or a skip of the candidate that had `key` and `digest`, with all that is needed to take it back."""

    key: str
    digest: str
    title: str
    proposals: list[int]
    reason: str = ""
    written: str | None = None
    """The note's key, which may be another. None for a skip, which has none of the fields below."""
    root: str = ""
    before: str | None = None
    after: str = ""
    """The digest of the note as it was written."""
    hub: str | None = None
    link: str = ""
    """What was added at the end of the hub."""
    folders: list[str] = field(default_factory=list)
    """Those that were made for the note."""

    @property
    def outcome(self) -> Literal["kept", "skipped"]:
        return "kept" if self.written else "skipped"


@dataclass(frozen=True)
class Rejection:
    key: str | None
    """None for one that IWE recorded."""
    title: str
    reason: str

    def __str__(self) -> str:
        return self.title + (f" ({self.key})" if self.key else "") + (f": {self.reason}" if self.reason else "")


class Span(NamedTuple):
    first: int
    last: int
    how: Literal["read", "passed"]
    offset: int
    anchor: str


@contextmanager
def transaction(folder: Path, *, create: bool = True) -> Iterator[State]:
    """The state, for this process alone. Without `create`, one that does not exist is empty and stays so."""
    path = folder / FILE
    try:
        if not create and not path.exists():
            with closing(sqlite3.connect(":memory:")) as db:
                yield State(db, path, is_stored=False)
            return
        with locked(folder), closing(sqlite3.connect(path, timeout=30)) as db, db:
            yield State(db, path)
    except sqlite3.Error as error:
        remedy = "Restore it, or move it aside to start an empty inbox"
        remedy = remedy if type(error) is sqlite3.DatabaseError else "Check the disk's free space and permissions"
        raise InspanError(f"the inbox {path} cannot be used: {error}. {remedy}") from None
    except OSError as error:
        raise InspanError(f"{error.filename or path}: {error.strerror}. Check the disk and its permissions") from None


class State:
    def __init__(self, db: sqlite3.Connection, path: Path, *, is_stored: bool = True) -> None:
        self._db = db
        self.is_stored = is_stored
        self.folder = path.parent
        [(version,)] = db.execute("PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise InspanError(f"the inbox {path} has version {version}, from a newer inspan; upgrade to open it")
        if scripts := "".join(Path(__file__).with_name(name).read_text() for name in MIGRATIONS[version:]):
            db.executescript(f"BEGIN; {scripts} PRAGMA user_version = {len(MIGRATIONS)}; COMMIT;")

    def commit(self) -> None:
        self._db.commit()

    def absorb(self, other: State) -> None:
        """Add what `other` holds. A candidate whose digest that changes must be shown again."""
        for _, *row in other._db.execute("SELECT * FROM proposals ORDER BY id"):
            digest = sha256(json.dumps(row).encode()).hexdigest()
            if self._db.execute("INSERT OR IGNORE INTO joined VALUES (?)", (digest,)).rowcount:
                self._db.execute(f"INSERT INTO proposals VALUES (NULL{', ?' * len(row)})", row)
        for key, *shown in other._db.execute("SELECT * FROM shown"):
            if self.waiting(key):
                self._db.execute("INSERT OR IGNORE INTO shown VALUES (?, ?, ?)", (key, *shown))
        for session, *span in other._db.execute("SELECT * FROM spans"):
            self.cover(session, Span(*span))

    def earlier(self, offer: Offer) -> tuple[Staging, str] | None:
        """The state and key of the same proposal, if it was made before."""
        query = """SELECT state, key FROM proposals
                   WHERE (state, gist) = ('skipped', :gist)
                      OR (state, proposed_key, quote) = ('skipped', :key, nullif(:quote, ''))
                      OR (proposed_key, gist, session, quote) = (:key, :gist, :session, :quote)
                   ORDER BY id DESC"""
        row: tuple[Staging, str] | None = self._db.execute(query, offer._asdict() | {"gist": _gist(offer)}).fetchone()
        return row

    def add(self, offer: Offer) -> None:
        columns = f"{', '.join(Offer._fields)}, proposed_key, gist, staged"
        values = (*offer, offer.key, _gist(offer), _now())
        self._db.execute(f"INSERT INTO proposals ({columns}) VALUES ({', '.join('?' * len(values))})", values)

    def keys(self) -> dict[str, str]:
        """The key and first title of each candidate."""
        query = "SELECT key, title, min(id) FROM proposals WHERE state = 'waiting' GROUP BY key ORDER BY key"
        return {key: title for key, title, _ in self._db.execute(query)}

    def waiting(self, key: str) -> list[Waiting]:
        query = f"""SELECT id, staged, edit, edit_base, edit_from, {", ".join(Offer._fields)} FROM proposals
                    WHERE state = 'waiting' AND key = ? ORDER BY id"""
        return [Waiting(row[0], Offer(*row[5:]), *row[1:5]) for row in self._db.execute(query, (key,))]

    def edit(self, key: str, text: str, base: str, start: str | None) -> None:
        query = "UPDATE proposals SET edit = ?, edit_base = ?, edit_from = ? WHERE state = 'waiting' AND key = ?"
        self._db.execute(query, (text, base, start, key))

    def move(self, key: str, target: str) -> None:
        """An edit did not start from the note `target`, so there it only adds."""
        query = "UPDATE proposals SET key = ?, edit_base = '', edit_from = NULL WHERE state = 'waiting' AND key = ?"
        self._db.execute(query, (target, key))
        self._db.execute("DELETE FROM shown WHERE key = ?", (key,))

    def settle(self, it: Settlement) -> None:
        query = "UPDATE proposals SET state = ?, key = ?, settled = ?, reason = ? WHERE id = ? AND state = 'waiting'"
        rows = [(it.outcome, it.written or it.key, _now(), it.reason, id) for id in it.proposals]
        if self._db.executemany(query, rows).rowcount and it.digest:
            record = json.dumps(asdict(it))
            self._db.execute("INSERT INTO settlements VALUES (NULL, ?, ?, ?)", (it.key, it.digest, record))
        self._db.execute("DELETE FROM shown WHERE key NOT IN (SELECT key FROM proposals WHERE state = 'waiting')")

    def unsettle(self, it: Settlement) -> None:
        query = "UPDATE proposals SET state = 'waiting', key = ?, settled = NULL, reason = NULL WHERE id = ?"
        self._db.executemany(query, [(it.key, id) for id in it.proposals])
        self._db.execute("DELETE FROM settlements WHERE key = ? AND digest = ?", (it.key, it.digest))

    def settlements(self, key: str | None = None, digest: str | None = None, limit: int = 1) -> list[Settlement]:
        """Newest first."""
        query = """SELECT record FROM settlements
                   WHERE (:key IS NULL OR :key IN (key, json_extract(record, '$.written')))
                     AND digest = ifnull(:digest, digest) ORDER BY id DESC LIMIT :limit"""
        rows = self._db.execute(query, {"key": key, "digest": digest, "limit": limit})
        return [Settlement(**json.loads(record)) for (record,) in rows]

    def rejections(self, limit: int) -> list[Rejection]:
        """Newest first."""
        query = """SELECT key, title, reason FROM proposals WHERE state = 'skipped'
                   GROUP BY key, title ORDER BY max(julianday(settled)) DESC, id DESC LIMIT ?"""
        return [Rejection(*row) for row in self._db.execute(query, (limit,))]

    def show(self, key: str, digest: str, *, listed: bool) -> None:
        query = """INSERT INTO shown VALUES (?, ?, ?) ON CONFLICT DO UPDATE
                   SET digest = excluded.digest, listed = excluded.listed OR (listed AND digest = excluded.digest)"""
        self._db.execute(query, (key, digest, listed))

    def shown(self, key: str) -> str | None:
        return next((digest for (digest,) in self._db.execute("SELECT digest FROM shown WHERE key = ?", (key,))), None)

    def listed(self) -> list[str]:
        return [key for (key,) in self._db.execute("SELECT key FROM shown WHERE listed ORDER BY key")]

    def cover(self, session: str, span: Span) -> None:
        self._db.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?, ?)", (session, *span))

    def spans(self, session: str) -> list[Span]:
        query = f"SELECT {', '.join(Span._fields)} FROM spans WHERE session = ?"
        return [Span(*row) for row in self._db.execute(query, (session,))]


def _gist(offer: Offer) -> str:
    return sha256(" ".join(offer.body.casefold().split()).encode()).hexdigest()[:32]


def _now() -> str:
    return datetime.now().astimezone().isoformat(" ", "seconds")
