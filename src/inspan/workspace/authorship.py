"""Which files of a shared folder changed while none of an agent's tools was running, and so are someone else's.

No clock is read. The folder is looked at again and again while the agent's stream shows no tool, and what differs
between two such looks is not a tool's doing, unless the stream shows one between them.
"""

from __future__ import annotations

import threading
import time
from contextlib import suppress
from typing import NamedTuple

from inspan import InspanError, Run, runs
from inspan.runs.logs import LaunchLog
from inspan.workspace.snapshots import Snapshots

_PAUSE = 0.2
"""A look counts only if the stream still shows no tool this much later: a CLI may start one before it says so."""
_REST = 10
"""In a large folder, the pause is this many times the processor time of a look."""


class Authors(NamedTuple):
    agents: set[str]
    """Paths that changed while a tool may have been running."""
    users: set[str]


class Watch:
    """Of the next launch of the job `name`."""

    def __init__(self, run: Run, name: str, snapshots: Snapshots) -> None:
        self._run_folder, self._job, self._snapshots = run.folder, run.prefix + name, snapshots
        self._earlier_launches = self._launches()
        self._authors = Authors(set(), set())
        self._log: LaunchLog | None = None
        self._last_look = snapshots._glance()
        self._was_idle = True
        """Ever since the last look that counted."""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_looking, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def authors(self) -> Authors:
        """Once the launch has ended."""
        self.stop()
        self._has_acted()
        if self._log and (self._was_idle or self._authors.users):
            self._count(self._snapshots._glance())
        return self._authors

    def _keep_looking(self) -> None:
        look, pause = None, _PAUSE
        while not self._stopping.wait(pause):
            earlier, look, pause = look, None, _PAUSE
            with suppress(InspanError):  # As when the disk is full. A later look covers this stretch.
                if not self._has_acted() and earlier:
                    self._count(earlier)
                if self._log and not self._log.may_write:
                    began = time.thread_time()
                    look = self._snapshots._glance()
                    pause = max(_PAUSE, _REST * (time.thread_time() - began))

    def _has_acted(self) -> bool:
        """Whether a tool may have run since the last call."""
        if not self._log and (new := self._launches() - self._earlier_launches):
            self._log = LaunchLog(self._run_folder, self._job, new.pop())
        has_acted = self._log is not None and self._log.may_have_written()
        self._was_idle &= not has_acted
        return has_acted

    def _launches(self) -> set[str]:
        return {it["id"] for it in runs.find(self._run_folder).launches() if it["job"] == self._job}

    def _count(self, look: str) -> None:
        if look != self._last_look:
            changed = self._authors.users if self._was_idle else self._authors.agents
            changed.update(self._snapshots._changes(self._last_look, look))
        self._last_look, self._was_idle = look, True
