"""What makes a job the same job on the next pass: its name and a fingerprint, never its position."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from inspan._disk import sync, sync_tree
from inspan.core.engine import Engine
from inspan.core.line import Line
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Content, Job, session_before
from inspan.core.model.values import digest, schema_of
from inspan.core.store.files import content_digest, copy
from inspan.core.store.records import Revision


class Pins:
    """Keeps what each job first saw at each `Path` input, because workers edit their own inputs."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._store = engine.setup.folder / "pinned"
        # One job at a time, so that jobs queue for a launch in the order that they were given.
        self._line = Line()

    async def inputs(self, name: str, job: Job) -> Mapping[str, Content]:
        """The job's inputs, with each path replaced by that of its pinned copy, which is named for its digest."""
        if not job.inputs:
            return job.inputs
        inputs = dict(job.inputs)
        if paths := {key: content.absolute() for key, content in inputs.items() if isinstance(content, Path)}:
            async with self._line:
                for key, path in paths.items():
                    inputs[key] = self._store / await self._pin(name, path)
        return inputs

    async def _pin(self, name: str, path: Path) -> str:
        engine = self._engine
        pinned = engine.ledger.pin(name, str(path))
        if pinned is None:
            if not (path.is_file() or path.is_dir()):
                raise BadCall(f"job {name!r}: the input {path} is not a file or a folder; check the path")
            pinned = await engine.on_disk(self._keep, path)
            engine.ledger.add_pin(name, str(path), pinned)
        elif await engine.on_disk(self._digest, path) != pinned:
            redo = engine.command("resume", "--redo", name)
            engine.tell(
                "warning", name, f"{path} has changed since this job first saw it; to use it as it is now: {redo}"
            )
        return pinned

    def _digest(self, path: Path) -> str | None:
        return content_digest(path, without=self._engine.setup.folder) if path.is_file() or path.is_dir() else None

    def _keep(self, path: Path) -> str:
        if (seen := self._digest(path)) and (self._store / seen).exists():
            return seen
        self._store.mkdir(exist_ok=True)
        draft = self._store / f"draft-{os.urandom(8).hex()}"
        copy(path, draft, without=self._engine.setup.folder)
        sync_tree(draft)
        kept = content_digest(draft)  # Of the copy: the original may have changed meanwhile.
        if not (self._store / kept).exists():
            draft.rename(self._store / kept)
        sync(self._store)
        return kept


def revision_of(engine: Engine, name: str, job: Job, inputs: Mapping[str, Content]) -> Revision:
    """Find or record the revision that this description of the job is, and make it the current one."""
    parts = _parts(job, inputs)
    fingerprint = digest(parts)
    revisions = engine.past.take_revisions(name)
    revision = revisions.get(fingerprint)
    if revision and revision.current:
        return revision
    digests = {part: digest(value)[:8] for part, value in parts.items()}
    if revision:
        engine.ledger.make_current(name, revision.id)
    else:
        if before := next((engine.ledger.parts(old.id) for old in revisions.values() if old.current), None):
            changed = sorted(part for part in {*before, *digests} if before.get(part) != digests.get(part))
            engine.tell("warning", name, f"runs again, because its {' and '.join(changed)} changed")
        revision = engine.ledger.add_revision(name, fingerprint, digests)
    if revisions:
        engine.ledger.cancel_old_candidates(name)
    engine.commit_soon()
    return revision


def _parts(job: Job, inputs: Mapping[str, Content]) -> dict[str, object]:
    """A part at its default is left out, so that a field added in a later release changes no fingerprint."""
    session = session_before(job)
    optional = {
        "inputs": {key: it.name if isinstance(it, Path) else content_digest(it) for key, it in inputs.items()},
        "outputs": sorted(job.outputs),
        "type": job.returns is not None and [schema_of(job.returns)],
        "after": session and [session["launch"], session["turns"]],
        "access": job.access != "write" and job.access,
        "worker": job.worker and job.worker.identity,
        "workdir": job.workdir and str(job.workdir),
        "include": [str(path) for path in job.include],
    }
    return {"prompt": job.prompt} | {part: value for part, value in optional.items() if value}
