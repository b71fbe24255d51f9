"""One writer for each folder."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from inspan import BadCall, InspanError, Run, runs
from inspan.workspace import records


class FolderBusy(InspanError):
    """Another workflow is writing to the folder, to one inside it, or to one around it."""


@contextmanager
def writing(run: Run, folder: Path | None = None) -> Iterator[None]:
    """Be the only workflow that writes to `folder` (by default the work directory), or raise `FolderBusy`."""
    folder = (run.workdir / (folder or "")).resolve()
    if not folder.is_dir():
        raise BadCall(f"{folder} is not a folder")
    claims = runs.home() / "writers"
    ours = claims / f"{records.file_name(f'{run.folder}:{folder}')}.json"
    with ExitStack() as locks:
        # The directories themselves are locked, so nothing is left in them, and a crash leaves nothing locked.
        locked = _lock(locks, folder, fcntl.LOCK_EX) and all(_lock(locks, up, fcntl.LOCK_SH) for up in folder.parents)
        # A worker outlives a controller that was killed. The claim, which outlives it too, says where to look.
        for claim in claims.glob("*.json"):
            if other := _rival(claim, run, folder):
                remedy = "wait for it" if other.has_controller else f"finish it with `inspan resume {other.ref}`"
                raise FolderBusy(
                    f"run {other.ref} is writing to {folder}; {remedy}, or stop it with `inspan cancel {other.ref}`"
                )
        if not locked:
            raise FolderBusy(f"another workflow, or another branch of this one, is writing to {folder}; wait for it")
        runs.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        records.save(ours, run=str(run.folder), folder=str(folder))
        try:
            yield
        finally:
            ours.unlink(missing_ok=True)


def _lock(locks: ExitStack, directory: Path, kind: int) -> bool:
    try:
        descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
        locks.callback(os.close, descriptor)
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except PermissionError:
        pass  # No workflow of this user's works in a directory that it cannot list.
    return True


def _rival(claim: Path, run: Run, folder: Path) -> runs.StoredRun | None:
    """The other run that is at work on `folder` under this claim. A claim with no work behind it is cleared."""
    with suppress(InspanError):
        fields = records.load(claim)
        if not fields or fields["run"] == str(run.folder):
            return None
        if not (folder.is_relative_to(fields["folder"]) or Path(fields["folder"]).is_relative_to(folder)):
            return None
        other = runs.find(fields["run"])
        if other.has_live_launch:
            return other
        if other.has_controller:
            return None
    claim.unlink(missing_ok=True)
    return None
