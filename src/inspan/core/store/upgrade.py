"""The part of the upgrade from format 1 that no script can do: it needs the call, which only a pass has."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import Job, session_before
from inspan.core.model.shapes import shape_of
from inspan.core.model.values import digest
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Revision


def revision_of_format_1(ledger: Ledger, name: str, job: Job, parts: Mapping[str, str]) -> Revision | None:
    """Format 1 knew no key, and took a type's whole schema and a session's prompts. The caller rewrites its find."""
    sql = "SELECT id, current, parts FROM revisions WHERE name = ? AND format = 1 AND NOT retired ORDER BY current DESC"
    for revision, current, stored in ledger.read(sql, name):
        old = json.loads(stored)
        if "key" in parts and current:
            old["key"] = old.pop("prompt") and parts["key"]
        if (session := session_before(job)) and "after" in old:
            # Behind a key, this job's or an earlier one's, the conversation may have been reworded.
            earlier = current and ("key" in old or _has_a_key(ledger)) and ledger.launch(session["launch"])
            same = old["after"] == digest([session["launch"], session["turns"]])[:8]
            if same or (earlier and earlier.revision < revision):
                old["after"] = parts["after"]
        launches = ledger.launches(range(revision, revision + 1))
        if "type" in old and "type" in parts and not launches:
            old["type"] = parts["type"]
        for launch in launches[-1:]:
            with suppress(OSError, ValueError):
                schema = json.loads(LaunchFolder.of(ledger.path.parent, launch.id).schema.read_bytes())
                old["type"] = digest([shape_of(schema)])[:8]
        if old == parts:
            return Revision(revision, current, marked=True)
    return None


def decision_of_format_1(ledger: Ledger, name: str, shown: Sequence[object], schema: object) -> str | None:
    """Its digest, if format 1 asked it. That took the whole schema, and a person may hold it for `answer --digest`."""
    whole = digest([*shown, schema])
    return whole if ledger.was_asked(name, whole) else None


def _has_a_key(ledger: Ledger) -> bool:
    ledger.commit()
    return bool(ledger.read("SELECT 1 FROM revisions WHERE json_extract(parts, '$.key') IS NOT NULL LIMIT 1"))
