"""Puts what the shipped workflows of release 0.1.0 stored where they now look for it.

It spells out the names and formats of that release, and goes by those: a workflow may be a scope of a user's own run.
"""

from __future__ import annotations

import hashlib
import json
from contextlib import suppress
from typing import Any

from inspan.core.model.values import digest
from inspan.core.store.ledger import Ledger


def migrate_workflow_records(ledger: Ledger) -> None:
    """Acts once, at the next commit. The caller holds the run, so no older controller is still writing these."""
    if ledger.get("workflow_records") is None:
        _list_the_files_of_audits(ledger)
        _note_the_proofs_of_repairs(ledger)
        _note_rejected_proposals(ledger)
        ledger.put("workflow_records", 2)


def _list_the_files_of_audits(ledger: Ledger) -> None:
    """The step `scope` held each reader's whole prompt, which ended in a list of its files."""

    def file_in(line: str) -> str:
        with suppress(ValueError):
            if line.startswith('- "') and not (name := str(json.loads(line[2:]))).isprintable():
                return name
        return line[2:]

    scopes = """SELECT rowid, value FROM facts WHERE kind = 'step' AND '/' || name GLOB '*/scope'
        AND value GLOB '[[]"Audit the files listed below for defects. Change nothing.*'"""
    for row, prompts in ledger.read(scopes):
        parts = [list(map(file_in, it.rpartition("\nFiles:\n")[2].split("\n"))) for it in json.loads(prompts)]
        plan: dict[str, Any] = {"parts": parts, "skipped": {}, "digests": None}
        ledger.write("UPDATE facts SET value = ? WHERE rowid = ?", json.dumps(plan), row)


def _note_the_proofs_of_repairs(ledger: Ledger) -> None:
    """They were in the journal of the repair's edits. `passed_on` meant that its review had begun, and not ended."""
    repairs = "SELECT id, name FROM revisions WHERE current AND '/' || name GLOB '*/repair/[1-9]*'"
    for revision, job in ledger.read(repairs):
        name = hashlib.sha256(job.encode()).hexdigest()[:16]
        launches = ledger.read("SELECT id, outcome FROM launches WHERE revision = ? ORDER BY seq DESC", revision)
        for journal in ledger.path.parent.glob(f"snapshots/*/journals/{name}.json"):
            with suppress(ValueError, LookupError):  # A damaged journal is reported by whatever needs it next.
                notes = json.loads(journal.read_bytes())["notes"]
                if notes.pop("passed_on", None) and launches[0][1] is None:
                    _record_verify(ledger, job, launches[0][0], notes["verify"])
                settled = [launch for launch, outcome in launches if outcome]
                ledger.write("UPDATE launches SET notes = ? WHERE id = ?", json.dumps(notes), settled[0])


def _record_verify(ledger: Ledger, job: str, launch: str, verify: dict[str, Any]) -> None:
    name, key = f"{job}/verify/{launch}", digest([verify["command"], None])
    ledger.add_fact("step", name, key, json.dumps([0, verify["output"]]))
    ledger.write("INSERT INTO owners VALUES (?, 'check', ?, ?)", name, job, launch)


def _note_rejected_proposals(ledger: Ledger) -> None:
    """`distill` read them again from the message of a reader that had failed."""
    rejected = """SELECT launches.id, message FROM launches JOIN revisions ON revisions.id = revision
        WHERE outcome = 'rejected' AND '/' || name GLOB '*/read/*/[1-9]*-[1-9]*' AND message IS NOT NULL"""
    for launch, message in ledger.read(rejected):
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            given = json.loads(message[message.find("{") : message.rfind("}") + 1])["proposals"]
            proposals = [{field: each[field] + "" for field in ("key", "title", "body", "quote")} for each in given]
            ledger.write("UPDATE launches SET notes = ? WHERE id = ?", json.dumps({"proposals": proposals}), launch)
