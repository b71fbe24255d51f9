"""The SQLite file under the ledger: its version, its durability, and its errors."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from inspan.core.model.errors import StorageError, UnreadableLedger
from inspan.core.store.copying import copy_in_memory, is_for_want_of_writing

FILE = "ledger.sqlite"
MIGRATIONS = ("schema.sql", "version2.sql", "messages.sql")
"""Scripts beside this file, only ever appended to. A ledger's version is the number that it has run."""

_APPLICATION_ID = int.from_bytes(b"insp")


class Database:
    """Writes wait in memory until `commit`, so that no transaction is ever open while other code runs."""

    def __init__(self, folder: Path, *, create: bool = False, scratch: bool = False) -> None:
        """With `scratch`, it is a copy in memory, and the files stay as they are.

        So it is where the disk is full or read-only, but there `commit` raises.
        """
        self.path = folder / FILE
        self._pending: list[tuple[str, Sequence[object] | Mapping[str, object]]] = []
        self._unwritable: sqlite3.Error | None = None
        try:
            if not scratch:
                try:
                    uri = f"{self.path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
                    self._use(sqlite3.connect(uri, uri=True, isolation_level=None, timeout=30), create)
                except sqlite3.Error as error:
                    if create or not is_for_want_of_writing(error):
                        raise
                    self._unwritable = error
            if scratch or self._unwritable:
                self._use(copy_in_memory(self.path), create)
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def read(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def write(self, sql: str, *parameters: object, **named: object) -> None:
        self._pending.append((sql, named or parameters))

    def commit(self) -> int:
        """Put every waiting write on the disk, or none. Returns how many rows they changed."""
        if not self._pending:
            return 0
        if self._unwritable:
            raise self._failure(self._unwritable)
        before = self._connection.total_changes
        try:
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                for sql, parameters in self._pending:
                    self._connection.execute(sql, parameters)
        except sqlite3.Error as error:
            raise self._failure(error) from None
        self._pending.clear()
        return self._connection.total_changes - before

    def freeze(self) -> None:
        """Make every later read see the ledger as it is now."""
        self.read("BEGIN")

    def close(self) -> None:
        self._connection.close()

    def _use(self, connection: sqlite3.Connection, create: bool) -> None:
        self._connection = connection
        try:
            self._migrate(create)
        except BaseException:
            connection.close()
            raise

    def _migrate(self, create: bool) -> None:
        execute = self._connection.execute
        execute("PRAGMA synchronous = FULL")
        execute("PRAGMA fullfsync = ON")  # Or macOS leaves a commit in the drive's cache.
        if self._version(create) == len(MIGRATIONS):
            return
        execute("PRAGMA journal_mode = WAL").fetchall()
        with self._connection:
            execute("BEGIN IMMEDIATE")
            for script in MIGRATIONS[self._version(create) :]:
                for statement in (Path(__file__).parent / script).read_text().split(";\n"):
                    execute(statement)
            execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self, create: bool) -> int:
        [(application, version)] = self._connection.execute("SELECT * FROM pragma_application_id, pragma_user_version")
        if version > len(MIGRATIONS):
            raise UnreadableLedger(
                f"the ledger {self.path} has version {version}, from a newer inspan; "
                f"this one reads up to {len(MIGRATIONS)}. Upgrade inspan to open it"
            )
        if application != _APPLICATION_ID and not (create and version == 0):
            raise self._failure(sqlite3.DatabaseError("it is empty, or not a ledger"))
        return int(version)

    def _failure(self, error: sqlite3.Error) -> StorageError:
        if type(error) is sqlite3.DatabaseError:
            return UnreadableLedger(f"the ledger {self.path} is damaged ({error}). Restore it, or start a new run")
        return StorageError(
            f"cannot use the ledger {self.path}: {error}. "
            "Check the disk's free space, the folder's permissions and the limit on open files"
        )
