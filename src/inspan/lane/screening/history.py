"""Secrets in a person's commits. One that a later commit takes out would still reach the base's history."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from inspan._threads import in_thread
from inspan.lane.screening.contents import MAX_READ_BYTES, Leak, leaks_in
from inspan.lane.screening.subject import Subject
from inspan.workspace import Repository, blobs
from inspan.workspace.changes import Change, changes


async def leaks(subject: Subject, tip: str, in_the_result: list[Leak]) -> list[Leak]:
    """Those in the commits up to `tip`, each named with the commit that brought it, and the rest of the result's."""
    repository = subject.repository
    options = ("--reverse", "--parents", "--min-parents=1", "--max-parents=1")
    found: dict[tuple[str, ...], Leak] = {}
    for line in (await repository.git("rev-list", *options, tip, f"^{subject.since}")).splitlines():
        commit, parent = line.split()
        changed = [change for change in await changes(repository, parent, commit) if change.is_file]
        sizes = await blobs.sizes(repository, {blob for change in changed for blob in change.blobs})
        small = [change for change in changed if all(sizes[blob] <= MAX_READ_BYTES for blob in change.blobs)]
        for leak in await in_thread(_added_by, repository, small):
            found.setdefault((leak.fault.path, *leak.parts), _in_commit(leak, commit))
    for leak in in_the_result:
        if (key := (leak.fault.path, *leak.parts)) not in found or leak.fault.allowed:  # A later commit may excuse it.
            found[key] = leak
    return list(found.values())


def _added_by(repository: Repository, changed: Iterable[Change]) -> list[Leak]:
    found: list[Leak] = []
    with blobs.reading(repository) as read:
        for change in changed:
            old = blobs.as_text(read(change.old_id)) if change.was_file else None
            found += leaks_in(change.path, blobs.as_text(read(change.id)) or "", old or "")
    return found


def _in_commit(leak: Leak, commit: str) -> Leak:
    reason = f"{leak.kind}; rewrite the branch so that no commit has it, and revoke it if it was pushed"
    fault = replace(leak.fault, reason=reason, place=f"{leak.fault.place} in commit {commit:.12}")
    return replace(leak, fault=fault, commit=commit)
