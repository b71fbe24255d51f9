"""What makes a job the same job on the next pass: its name and a fingerprint, never its position."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Set
from pathlib import Path

from inspan.core.activity import Activity
from inspan.core.fifo import Fifo
from inspan.core.jobs.history import History
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Content, Job, session_before
from inspan.core.model.shapes import shape_of
from inspan.core.model.values import digest, schema_of, to_json
from inspan.core.reporter import Reporter
from inspan.core.seams.site import Site
from inspan.core.store import pins
from inspan.core.store.ledger import Ledger
from inspan.core.store.records import Launch, Revision
from inspan.core.store.upgrade import revision_of_format_1

_PAGE = 256


class Identity:
    """Reads the ledger in bulk, since a query for each job would be most of a replay. A name is looked up once."""

    def __init__(self, site: Site, ledger: Ledger, activity: Activity, reporter: Reporter) -> None:
        self._site = site
        self._ledger = ledger
        self._activity = activity
        self._reporter = reporter
        self._pin = pins.keep if activity.dry_run is None else pins.name_for
        self._pinning = Fifo()  # One job at a time, so that jobs queue for a launch in the order that they were given.
        self._revisions = ledger.revisions_by_name()
        self._unread_pages = set(range(ledger.last_revision // _PAGE + 1))
        self._launches: dict[int, list[Launch]] = defaultdict(list)

    async def look_up(self, history: History) -> None:
        """Find or record the revision that this description of the job is, and make it the current one."""
        if history.job.inputs:
            history.inputs = await self._with_paths_pinned(history.name, history.job.inputs)
        revisions, parts = self._revisions.pop(history.name, {}), self._parts(history.job, history.inputs)
        revision = revisions.get(digest(parts))
        if not (revision and revision.current):
            revision = self._revise(history, revisions, parts)
        if revision.marked:
            self._ledger.set_failure(revision.id, None)
        if (page := revision.id // _PAGE) in self._unread_pages:
            self._unread_pages.remove(page)
            for launch in self._ledger.launches(range(page * _PAGE, (page + 1) * _PAGE)):
                self._launches[launch.revision].append(launch)
        history.revision, history.launches = revision.id, self._launches.pop(revision.id, [])

    def read_again(self, names: Set[str]) -> None:
        """So that these, which this pass has done with, can be looked up once more."""
        self._ledger.commit()
        stored = self._ledger.revisions_by_name()
        for name in names & stored.keys():
            self._revisions[name] = stored[name]
            for it in stored[name].values():
                if it.id // _PAGE not in self._unread_pages:
                    self._launches[it.id] = self._ledger.launches(range(it.id, it.id + 1))

    def _revise(self, history: History, revisions: Mapping[str, Revision], parts: Mapping[str, object]) -> Revision:
        name, ledger, fingerprint = history.name, self._ledger, digest(parts)
        digests = {part: digest(value)[:8] for part, value in parts.items()}
        if not revisions:
            history.why_new = (
                "it is to be redone" if self._activity.dry_run is not None and ledger.has_job(name) else history.why_new
            )
            return ledger.add_revision(name, fingerprint, digests)
        keyless = self._parts(history.job, history.inputs, keyed=False)  # To give a job a key repeats nothing.
        revision = revisions.get(fingerprint) or revisions.get(digest(keyless))
        if revision := revision or revision_of_format_1(ledger, name, history.job, digests):
            ledger.make_current(name, revision.id, fingerprint, digests)
        else:
            if before := next((ledger.parts(old.id) for old in revisions.values() if old.current), None):
                changed = sorted(part for part in {*before, *digests} if before.get(part) != digests.get(part))
                history.why_new = f"its {' and '.join(changed)} changed"
                self._reporter.tell("warning", name, f"runs again, because {history.why_new}")
            revision = ledger.add_revision(name, fingerprint, digests)
        ledger.cancel_old_candidates(name)
        return revision

    async def _with_paths_pinned(self, name: str, inputs: Mapping[str, Content]) -> Mapping[str, Content]:
        if paths := {key: self._site.cwd / it for key, it in inputs.items() if isinstance(it, Path)}:
            async with self._pinning:
                store = self._site.folder / pins.FOLDER
                return {**inputs, **{key: store / await self._pinned(name, path) for key, path in paths.items()}}
        return inputs

    async def _pinned(self, name: str, path: Path) -> str:
        """The name of the copy of what this job first saw at `path`: workers edit their own inputs."""
        ledger, folder = self._ledger, self._site.folder
        stored = json.loads(ledger.origin.stored(json.dumps(str(path))))
        if (pinned := ledger.pin(name, stored)) is None:
            if not (path.is_file() or path.is_dir()):
                raise BadCall(f"job {name!r}: the input {path} is not a file or a folder; check the path")
            pinned = await self._activity.on_disk(self._pin, path, folder)
            ledger.add_pin(name, stored, pinned)
        elif await self._activity.on_disk(pins.has_changed, path, pinned, folder):
            remedy = f"to use it as it is now: {self._reporter.redo(name)}"
            self._reporter.tell("warning", name, f"{path} has changed since this job first saw it; {remedy}")
        return pinned

    def _parts(self, job: Job, inputs: Mapping[str, Content], *, keyed: bool = True) -> dict[str, object]:
        """A part at its default is left out, so that a field added in a later release changes no fingerprint."""
        session = session_before(job)
        optional: dict[str, object] = {
            "inputs": inputs and {key: pins.digest_of(it) for key, it in inputs.items()},
            "outputs": job.outputs and sorted(job.outputs),
            "type": job.returns is not None and [shape_of(schema_of(job.returns))],
            "after": session and [session["launch"], [turn["reply"] for turn in session["turns"]]],
            "access": job.access != "write" and job.access,
            "worker": job.worker and job.worker.identity,
            "workdir": job.workdir and str(job.workdir),
            "include": [str(path) for path in job.include],
        }
        parts = {"key": _key_of(job)} if keyed and job.key is not None else {"prompt": job.prompt}
        parts |= {part: value for part, value in optional.items() if value}
        origin = self._ledger.origin
        return json.loads(origin.stored(json.dumps(parts))) if origin.has_moved else parts


def _key_of(job: Job) -> object:
    try:
        return json.loads(to_json(job.key))
    except ValueError as error:
        raise BadCall(f"job {job.name!r}: its key must have a JSON form: {error}") from None
