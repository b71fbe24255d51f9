"""One writer for each folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from inspan import BadCall, InspanError, LockBusy, Run


class FolderBusy(InspanError):
    """Another workflow is writing to the folder, to one inside it, or to one around it."""


@contextmanager
def writing(run: Run, folder: Path | None = None) -> Iterator[None]:
    """Be the only workflow that writes to `folder` (by default the work directory), or raise `FolderBusy`."""
    folder = (run.workdir / (folder or "")).resolve()
    if not folder.is_dir():
        raise BadCall(f"{folder} is not a folder")
    with ExitStack() as locks:
        try:
            for place in (folder, *folder.parents):
                locks.enter_context(run.lock(f"folder {place}", shared=place != folder, wait=False))
        except LockBusy as busy:
            message = f"run {busy.holder} is writing to {folder}; wait for it, or stop it. See `{busy.next}`"
            raise FolderBusy(message) from None
        yield
