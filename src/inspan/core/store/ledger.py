"""All of the SQL that reads and writes a run. The scripts beside this file explain the tables."""

from __future__ import annotations

import json
import time
from collections.abc import Collection, Mapping, Set
from functools import cached_property
from typing import Any

from inspan.core.model.budget import Usage
from inspan.core.model.text import storable
from inspan.core.model.values import Problem
from inspan.core.store.database import Database
from inspan.core.store.origin import Origin
from inspan.core.store.records import Decision, Launch, Owner, Refusal, Revision, Sent
from inspan.core.store.rows import columns_of, launch_of

_LAUNCHES = """
    SELECT launches.id, revision, name, worker, attempt, place, started, fork, max_turns, adopted, ended,
           counted, input_tokens, output_tokens, cost, estimated, turns, context_tokens,
           {message}, native, denied, {sealed}, outcome, reason, final, {notes}, messages, by_hand
    FROM launches JOIN revisions ON revisions.id = revision WHERE {where}"""
_OF_REVISIONS = _LAUNCHES.format(
    message="message", sealed="sealed", notes="notes", where="revision >= ? AND revision < ? ORDER BY revision, seq"
)
_ADD_LAUNCH = """
    INSERT INTO launches (id, revision, worker, attempt, place, started, fork, max_turns, cost,
        messages, by_hand, reach)
    VALUES (:id, :revision, :worker, :attempt, :place, :started, :fork, :max_turns, :cost,
        :messages, :by_hand, :reach)"""
_SAVE_LAUNCH = """
    UPDATE launches SET adopted = :adopted, ended = :ended, counted = :counted, input_tokens = :input_tokens,
        output_tokens = :output_tokens, cost = :cost, estimated = :estimated, turns = :turns,
        context_tokens = :context_tokens, message = :message, native = :native, denied = :denied, sealed = :sealed,
        outcome = :outcome, reason = :reason, final = :final, notes = :notes
    WHERE revision = :revision AND id = :id"""
_NAMED = "(name = ?1 OR (name >= ?1 || '/' AND name < ?1 || '0'))"  # A range, for the index: '0' follows '/'.
_CANCEL_CANDIDATES = """
    UPDATE launches SET outcome = 'cancelled', reason = 'no longer asked for'
    WHERE outcome IS NULL AND ended IS NOT NULL"""
_WITHOUT_RESULT = """
    SELECT id, name FROM revisions WHERE current AND NOT removed
    AND (retired OR NOT EXISTS (SELECT 1 FROM launches WHERE revision = revisions.id AND outcome = 'accepted'))"""
_OWNERS = """
    WITH RECURSIVE around AS (
        SELECT owner, key FROM owners WHERE {where}
        UNION SELECT owners.owner, owners.key FROM owners JOIN around ON name = around.owner
    ) SELECT owner, key FROM around"""
_REOPEN = """
    UPDATE launches SET outcome = NULL WHERE outcome IN ('accepted', 'rejected') AND seq IN (
        SELECT max(seq) FROM launches JOIN revisions ON revisions.id = revision
        WHERE current AND NOT retired AND name IN (SELECT owner FROM ({owned})) GROUP BY revision
    ) AND id IN (SELECT key FROM ({owned}))"""
_ADD_MESSAGE = """
    INSERT INTO messages (kind, address, text, now, time) SELECT ?1, ?2, ?3, ?4, ?5 WHERE CASE ?1
        WHEN 'scope' THEN NOT EXISTS (SELECT 1 FROM meta WHERE key = 'listens:' || ?2 AND value != 'true')
        ELSE NOT EXISTS (
            SELECT 1 FROM launches JOIN revisions ON revisions.id = revision
            WHERE name = ?2 AND current AND NOT retired AND outcome = 'accepted'
        ) END"""
_DELIVERIES = """
    SELECT ids.value, launches.id FROM launches, json_each(launches.messages) AS ids
    WHERE launches.messages IS NOT NULL ORDER BY seq DESC"""
_DECISIONS = "SELECT name, digest, question, schema, show, answer FROM decisions"


class Ledger(Database):
    """A write takes effect at the next `commit`."""

    def get(self, key: str) -> Any:
        rows = self.read("SELECT value FROM meta WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else None

    def put(self, key: str, value: object) -> None:
        self.write("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, json.dumps(value))

    def put_report(self, scope: str, value: object) -> None:
        self.put(f"report:{scope}" if scope else "value", value)

    def reports(self) -> dict[str, Any]:
        rows = self.read("SELECT key, value FROM meta WHERE key GLOB 'report:*'")
        return {key.removeprefix("report:"): json.loads(value) for key, value in rows}

    @cached_property
    def origin(self) -> Origin:
        present = str(self.path.parent)
        if (first := self.get("origin")) is None:
            places = self.read("SELECT place FROM launches ORDER BY seq DESC LIMIT 1")
            self.put("origin", first := "/" + places[0][0].rpartition(":/")[2] if places else present)
        return Origin(first, present)

    def outside_writes(self) -> int:
        """A number that changes whenever another connection commits."""
        return int(self.read("PRAGMA data_version")[0][0])

    def has_work(self) -> bool:
        tables = ("launches", "facts", "decisions")
        return any(self.read(f"SELECT 1 FROM {table} LIMIT 1") for table in tables)

    def last_launch(self) -> int:
        """A number that grows with each launch."""
        return int(self.read("SELECT coalesce(max(seq), 0) FROM launches")[0][0])

    def last_event(self) -> float:
        """When a launch last began or ended, or a step was recorded."""
        times = "SELECT coalesce(ended, started) AS time FROM launches UNION ALL SELECT time FROM facts"
        return float(self.read(f"SELECT coalesce(max(time), 0) FROM ({times})")[0][0])

    def note(self, kind: str, text: str) -> None:
        self.write("INSERT INTO journal VALUES (?, ?, ?)", time.time(), kind, storable(text))

    def journal(self) -> list[tuple[float, str, str]]:
        return self.read("SELECT time, kind, text FROM journal ORDER BY rowid")

    # Revisions of jobs

    def revisions_by_name(self) -> dict[str, dict[str, Revision]]:
        """Those that are not retired, by name and then by fingerprint."""
        by_name: dict[str, dict[str, Revision]] = {}
        sql = "SELECT name, fingerprint, id, current, failure IS NOT NULL OR removed FROM revisions WHERE NOT retired"
        for name, fingerprint, revision, current, marked in self.read(sql):
            by_name.setdefault(name, {})[fingerprint] = Revision(revision, current, marked)
        return by_name

    def parts(self, revision: int) -> dict[str, str]:
        """A digest of each part of the job."""
        parts: dict[str, str] = json.loads(self.read("SELECT parts FROM revisions WHERE id = ?", revision)[0][0])
        return parts

    def add_revision(self, name: str, fingerprint: str, parts: Mapping[str, str]) -> Revision:
        self.last_revision += 1
        self.write("UPDATE revisions SET current = 0 WHERE name = ? AND current", name)
        sql = "INSERT INTO revisions (id, name, fingerprint, parts, format) VALUES (?, ?, ?, ?, 2)"
        self.write(sql, self.last_revision, name, fingerprint, json.dumps(parts))
        return Revision(self.last_revision, current=True, marked=False)

    def make_current(self, name: str, revision: int, fingerprint: str, parts: Mapping[str, str]) -> None:
        self.write("UPDATE revisions SET current = 0 WHERE name = ? AND current", name)
        sql = "UPDATE revisions SET current = 1, fingerprint = ?, parts = ?, format = 2 WHERE id = ?"
        self.write(sql, fingerprint, json.dumps(parts), revision)

    def set_failure(self, revision: int, failure: str | None) -> None:
        self.write(
            "UPDATE revisions SET failure = ?, removed = 0 WHERE id = ?", failure and storable(failure), revision
        )

    def all_revisions(self) -> list[tuple[int, str, bool, str | None, bool]]:
        """Id, name, whether it is in force, failure, and whether it is removed, of every revision, oldest first."""
        return self.read(
            "SELECT id, name, current AND NOT retired, failure, current AND removed FROM revisions ORDER BY id"
        )

    def failed_jobs(self) -> list[tuple[str, bool]]:
        """The name of each, and whether its owners are known, which format 1 did not record."""
        where = "current AND NOT retired AND NOT removed AND failure IS NOT NULL"
        return self.read(f"SELECT name, format > 1 FROM revisions WHERE {where}")

    def job_count(self) -> int:
        return int(self.read("SELECT count(*) FROM revisions WHERE current AND NOT retired AND NOT removed")[0][0])

    def steps_with_jobs(self) -> list[str]:
        """The recorded steps inside which a job was asked for, but not inside a check."""
        jobs = "SELECT name FROM revisions EXCEPT SELECT name FROM owners WHERE kind != 'step'"
        owners = f"SELECT owner, key FROM owners WHERE name IN ({jobs})"
        return [name for (name,) in self.read(f"SELECT DISTINCT name FROM facts WHERE (name, key) IN ({owners})")]

    def has_job(self, name: str) -> bool:
        return bool(self.read("SELECT 1 FROM revisions WHERE name = ? LIMIT 1", name))

    def add_owner(self, name: str, owner: Owner) -> None:
        self.write("INSERT OR IGNORE INTO owners VALUES (?, ?, ?, ?)", name, *owner)

    def drop_unasked(self, asked: Collection[str], finished: Set[tuple[str, str]], *, done: bool) -> None:
        """A job with no result is removed if the run, or its owner, has ended without it and no owner was replayed."""
        for revision, name in self.read(_WITHOUT_RESULT):
            if name not in asked:
                owners = set(self.read("SELECT owner, iif(kind = 'step', '', key) FROM owners WHERE name = ?", name))
                if (done or owners & finished) and not any(owner in asked for owner, _ in owners - finished):
                    self.write("UPDATE revisions SET removed = 1 WHERE id = ?", revision)

    def knows(self, name: str) -> bool:
        """Whether anything is recorded under that name or scope."""
        tables = ("revisions", "facts", "decisions")
        return any(self.read(f"SELECT 1 FROM {table} WHERE {_NAMED} LIMIT 1", name) for table in tables)

    def redo(self, name: str, *, scope: bool) -> None:
        """Make the work of that name, and with `scope` all under it, happen again. Its launches stay on record."""
        where = _NAMED if scope else "name = ?1"
        self.write(f"UPDATE revisions SET retired = 1 WHERE {where} AND NOT retired", name)
        winners = f"SELECT json_extract(value, '$') FROM facts WHERE kind = 'first' AND {where}"
        self.write(f"UPDATE revisions SET retired = 1 WHERE name IN ({winners})", name)
        self.reopen_owners(name, scope=scope)
        for table in ("pins", "facts", "decisions") if scope else ("pins",):
            self.write(f"DELETE FROM {table} WHERE {where}", name)

    def reopen_owners(self, name: str, *, scope: bool = False) -> None:
        """Make the steps and checks that hold that name run again, so that a pass reaches it."""
        owned = _OWNERS.format(where=_NAMED if scope else "name = ?1")
        self.write(f"DELETE FROM facts WHERE kind = 'step' AND (name, key) IN ({owned})", name)
        self.write(f"DELETE FROM facts WHERE kind = 'siblings' AND key IN (SELECT key FROM ({owned}))", name)
        self.write(_REOPEN.format(owned=owned), name)

    @cached_property
    def last_revision(self) -> int:
        return int(self.read("SELECT coalesce(max(id), 0) FROM revisions")[0][0])

    # Launches

    def launches(self, revisions: range) -> list[Launch]:
        return [launch_of(row, self.origin) for row in self.read(_OF_REVISIONS, revisions.start, revisions.stop)]

    def launch(self, launch: str) -> Launch | None:
        sql = _LAUNCHES.format(message="message", sealed="sealed", notes="notes", where="launches.id = ?")
        rows = self.read(sql, launch)
        return launch_of(rows[0], self.origin) if rows else None

    def workers(self) -> list[str]:
        """The names of those that have had a launch."""
        return [name for (name,) in self.read("SELECT DISTINCT worker FROM launches")]

    def live_launches(self) -> list[Launch]:
        return self._outlines("ended IS NULL")

    def outlines(self, name: str | None = None, *, notes: bool = False) -> list[Launch]:
        """Every launch, or those of one job or scope, without their messages and files."""
        return self._outlines("1") if name is None else self._outlines(_NAMED, name, notes=notes)

    def _outlines(self, where: str, *parameters: object, notes: bool = False) -> list[Launch]:
        sql = _LAUNCHES.format(
            message="''", sealed="NULL", notes="notes" if notes else "NULL", where=f"{where} ORDER BY seq"
        )
        return [launch_of(row, self.origin) for row in self.read(sql, *parameters)]

    def add_launch(self, launch: Launch, reach: Mapping[str, object]) -> None:
        self.write(_ADD_LAUNCH, **columns_of(launch, self.origin), reach=self.origin.stored(json.dumps(reach)))

    def reach(self, launch: str) -> dict[str, Any] | None:
        [(stored,)] = self.read("SELECT reach FROM launches WHERE id = ?", launch)
        return json.loads(self.origin.live(stored)) if stored else None

    def save_launch(self, launch: Launch) -> None:
        self.write(_SAVE_LAUNCH, **columns_of(launch, self.origin))

    def forget_launch(self, launch: Launch) -> None:
        self.write("DELETE FROM launches WHERE revision = ? AND id = ?", launch.revision, launch.id)

    def cancel_candidates(self, *, but: Collection[str]) -> None:
        self.write(f"{_CANCEL_CANDIDATES} AND id NOT IN (SELECT value FROM json_each(?))", json.dumps(list(but)))

    def cancel_old_candidates(self, name: str) -> None:
        """Those of a job's earlier revisions."""
        old = "SELECT id FROM revisions WHERE name = ? AND NOT current"
        self.write(f"{_CANCEL_CANDIDATES} AND revision IN ({old})", name)

    def spent(self) -> Usage:
        [(launches, inputs, outputs, cost, estimated, unpriced, turns)] = self.read(
            """SELECT total(counted), total(input_tokens), total(output_tokens), round(sum(cost), 10),
                      max(estimated), total(counted AND cost IS NULL), total(turns)
               FROM launches WHERE ended IS NOT NULL"""
        )
        return Usage(int(launches), int(inputs), int(outputs), cost, bool(estimated), int(unpriced), int(turns))

    def dearest(self) -> dict[str, Usage]:
        """For each worker, the most that one launch has spent, among those that show what a launch costs."""
        rows = self.read(
            """SELECT worker, max(input_tokens + output_tokens), max(cost) FROM launches
               WHERE input_tokens > 0 OR outcome IN ('accepted', 'rejected', 'missing') GROUP BY worker"""
        )
        return {worker: Usage(1, tokens, 0, cost) for worker, tokens, cost in rows}

    # Pins and facts

    def pin(self, name: str, path: str) -> str | None:
        rows = self.read("SELECT digest FROM pins WHERE name = ? AND path = ?", name, storable(path))
        return rows[0][0] if rows else None

    def add_pin(self, name: str, path: str, digest: str) -> None:
        self.write("INSERT OR IGNORE INTO pins VALUES (?, ?, ?)", name, storable(path), digest)

    def forget_steps_of_check(self, launch: str) -> bool:
        """Returns whether the check of that launch made any call of the run."""
        inside = "SELECT name FROM owners WHERE key = ?"
        if made_calls := bool(self.read(inside, launch)):
            self.write(f"DELETE FROM facts WHERE kind = 'step' AND name IN ({inside})", launch)
        return made_calls

    def has_step(self, name: str) -> bool:
        return bool(self.read("SELECT 1 FROM facts WHERE kind = 'step' AND name = ? LIMIT 1", name))

    def fact(self, kind: str, name: str, key: str = "") -> str | None:
        rows = self.read("SELECT value FROM facts WHERE kind = ? AND name = ? AND key = ?", kind, name, key)
        return rows[0][0] if rows else None

    def add_fact(self, kind: str, name: str, key: str, value: str) -> None:
        self.write("INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?)", kind, name, key, value, time.time())

    def steps(self) -> list[tuple[str, str, float]]:
        return self.read("SELECT name, value, time FROM facts WHERE kind = 'step' ORDER BY rowid")

    # Messages

    def messages(self, after: int = 0) -> list[Sent]:
        sql = "SELECT id, kind, address, text, now, time FROM messages WHERE id > ? ORDER BY id"
        return [Sent(*row) for row in self.read(sql, after)]

    def send(self, kind: str, address: str, text: str, *, now: bool) -> Sent | None:
        """Commits. None if the job has a result or the scope refuses, which the same transaction finds out."""
        self.write(_ADD_MESSAGE, kind, address, text, now, time.time())
        return self.messages(self.read("SELECT last_insert_rowid() - 1")[0][0])[0] if self.commit() else None

    def deliveries(self) -> dict[int, str]:
        """The first launch that had each message."""
        return dict(self.read(_DELIVERIES))

    def listen(self, scope: str, refusal: str | None) -> None:
        self.put(f"listens:{scope}", refusal or True)

    def listeners(self) -> dict[str, str | None]:
        """Each scope that reads messages, and its refusal if it takes no more."""
        rows = self.read("SELECT key, value FROM meta WHERE key GLOB 'listens:*'")
        return {key.removeprefix("listens:"): None if value == "true" else json.loads(value) for key, value in rows}

    # Decisions

    def answer_to(self, name: str, digest: str) -> str | None:
        rows = self.read("SELECT answer FROM decisions WHERE name = ? AND digest = ?", name, digest)
        return rows[0][0] if rows else None

    def last_answer(self, name: str) -> str | None:
        rows = self.read("SELECT answer FROM decisions WHERE name = ? AND answer NOT NULL ORDER BY open, rowid", name)
        return rows[-1][0] if rows else None

    def offered(self, name: str) -> tuple[str, str] | None:
        """The digest and the answer, if there is one that the workflow has yet to take."""
        rows = self.read("SELECT digest, answer FROM decisions WHERE name = ? AND open AND answer NOT NULL", name)
        return rows[0] if rows else None

    def was_asked(self, name: str, digest: str) -> bool:
        return bool(self.read("SELECT 1 FROM decisions WHERE name = ? AND digest = ?", name, digest))

    def open_decisions(self) -> list[Decision]:
        rows = self.read(f"{_DECISIONS} WHERE open ORDER BY rowid")
        return [Decision(name, digest, text, json.loads(schema), *rest) for name, digest, text, schema, *rest in rows]

    def ask(self, decision: Decision) -> None:
        self.write("UPDATE decisions SET open = 0 WHERE name = ?", decision.name)
        self.write(
            "INSERT INTO decisions (name, digest, question, schema, show) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (name, digest) DO UPDATE SET open = 1, schema = excluded.schema",
            *(decision.name, decision.digest, decision.question, json.dumps(decision.schema), decision.show),
        )

    def answer(self, name: str, digest: str, answer: str, reason: str = "") -> None:
        sql = "UPDATE decisions SET answer = ?, reason = ? WHERE name = ? AND digest = ? AND open AND answer IS NULL"
        self.write(sql, answer, reason, name, digest)

    def reason_for(self, name: str, digest: str) -> str:
        return str(self.read("SELECT reason FROM decisions WHERE name = ? AND digest = ?", name, digest)[0][0])

    def refuse_answer(self, name: str, digest: str, refusal: Refusal) -> None:
        self.write("UPDATE decisions SET answer = NULL WHERE name = ? AND digest = ?", name, digest)
        self.add_fact("refusal", name, "", json.dumps(refusal))

    def refusal(self, name: str) -> Refusal | None:
        if (stored := self.fact("refusal", name)) is None:
            return None
        answer, problems, asked_again = json.loads(stored)
        return Refusal(answer, [Problem(*it) for it in problems], asked_again)

    def close_decision(self, name: str) -> None:
        self.write("UPDATE decisions SET open = 0 WHERE name = ? AND open", name)
