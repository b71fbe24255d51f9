"""What the launches of one job do to a folder, as code sees it. This is where snapshots meet jobs."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from inspan import Outcome, PastLaunch, Reject, Run
from inspan._threads import in_thread
from inspan.workspace.diff import Diff
from inspan.workspace.journal import Journal
from inspan.workspace.restore import Restored
from inspan.workspace.snapshots import snapshots_of
from inspan.workspace.work import launches_of

T = TypeVar("T")


class Edits:
    """The changes that the job `name` makes to `folder`. Give it `prepare=edits.prepare`.

    What others write between its launches, or after the last one, is no part of them. Every call is safe to replay.
    """

    def __init__(self, run: Run, name: str, folder: Path | None = None) -> None:
        self._run = run
        self._name = name
        self._journal = Journal(snapshots_of(run, folder), run.prefix + name)

    async def prepare(self) -> None:
        await self._close()
        # Accepted edits are the folder's own from then on: a job that is done again neither counts nor undoes them.
        launches = launches_of(self._run, self._name)
        await self._open(afresh=bool(launches) and launches[-1].outcome is Outcome.ACCEPTED)

    async def candidate(self) -> Diff:
        """The diff, for the job's check to ask for first: what the check then writes is not counted as the worker's.

        Raises a final `Reject` if the edits were taken back, as a check that runs again may find.
        """
        if self.undone:
            raise Reject("its changes were taken back", final=True)
        return await self.diff()

    async def diff(self) -> Diff:
        """Of the launches that have ended. An undo does not alter it."""
        await self._close()
        return self._journal.diff()

    async def conflicts(self) -> list[str]:
        """The files of the diff that `undo` would leave, or has left, because they were changed since."""
        await self._close()
        return await self._in_thread(self._journal.conflicts)

    async def undo(self) -> Restored:
        """Save the edits as a patch, and take them back. It acts once, unless the job launches again."""
        await self._close()
        if self._run.dry_run and not self.undone:
            await self._run.step(f"{self._name}/undo", lambda: None)  # A dry run lists it, and stops here.
        return await self._in_thread(self._journal.undo)

    @property
    def launches(self) -> list[PastLaunch]:
        """Those that the diff is of."""
        count = self._journal.span_count
        return launches_of(self._run, self._name)[-count:] if count else []

    @property
    def undone(self) -> bool:
        return self._journal.is_undone

    def note(self, **notes: object) -> None:
        """Keep JSON about the edits, until the next launch. What a check finds belongs in `result.note`."""
        if not self._run.dry_run:
            self._journal.note(**notes)

    @property
    def notes(self) -> dict[str, Any]:
        return self._journal.notes

    async def _open(self, *, afresh: bool) -> None:
        await self._in_thread(self._journal.begin, len(launches_of(self._run, self._name)), afresh=afresh)

    async def _close(self) -> None:
        if (launches := launches_of(self._run, self._name)) and not self._run.dry_run:
            last = launches[-1]
            await self._in_thread(self._journal.end, len(launches), last.ended, exact=last.outcome != Outcome.LOST)

    async def _in_thread(self, work: Callable[..., T], *args: object, **options: object) -> T:
        with self._run.working:
            return await in_thread(work, *args, **options)
