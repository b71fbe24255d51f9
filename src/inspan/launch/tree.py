"""The processes of one launch. psutil loads late: on Linux, most launches leave nothing to find."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from psutil import Process

MARKER = "INSPAN_LAUNCH"
SEEN = "processes-1"
"""In a launch's folder: a line with the id and start time of each process. The number is the format's version."""
_LOOK_SECONDS = 1.0
_EMPTY_SECONDS = 5.0
"""An empty session is forgotten, as its number is free again. Not at once, since a look can miss a new child."""


class Tree(Protocol):
    """It is made before the worker starts."""

    def follow(self, worker: int) -> float:
        """Call it while the worker runs. Returns the seconds after which to call it again."""

    def signal(self, number: int, spares: Callable[[int], bool] | None = None) -> None: ...

    def has_strays(self) -> bool:
        """Whether any process lives, given that the keeper has no child left."""

    def cpu_seconds(self) -> float:
        """Of the dead too."""


class SearchedTree:
    """Where orphans go elsewhere: what has the launch's marker or was seen before, with its children and sessions.

    The marker alone is not enough. A program may drop it, and macOS hides the environment of Apple's own, such as `sh`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._strangers = {os.getpid()}
        self._sessions: dict[int, float] = {}
        """With the time at which each last had a process."""
        self._cpu: dict[tuple[int, float], float] = {}
        """Of each process that was seen, by its id and start time."""
        self._next_look = 0.0

    @classmethod
    def before_start(cls, folder: Path) -> SearchedTree:
        import psutil

        tree = cls(folder)
        tree._strangers.update(psutil.pids())
        return tree

    @classmethod
    def left_by_keeper(cls, folder: Path) -> SearchedTree:
        """Its sessions are found anew, since by now their numbers may be anyone's."""
        tree = cls(folder)
        with suppress(FileNotFoundError, ValueError):  # A crash may have cut the last line.
            for pid, started in map(str.split, (folder / SEEN).read_text().splitlines()):
                tree._cpu[int(pid), float(started)] = 0
        return tree

    def follow(self, worker: int) -> float:
        self._sessions[worker] = time.monotonic()
        if time.monotonic() >= self._next_look:
            self._look(for_marker=False)  # Reading environments is slow, and they will still be there at the end.
            self._next_look = time.monotonic() + _LOOK_SECONDS
        return max(0, self._next_look - time.monotonic())

    def processes(self) -> list[Process]:
        return self._look(for_marker=True)

    def signal(self, number: int, spares: Callable[[int], bool] | None = None) -> None:
        send_signal((it for it in self.processes() if not (spares and spares(it.pid))), number)

    def has_strays(self) -> bool:
        return bool(self.processes())

    def cpu_seconds(self) -> float:
        """As of the last look at each. macOS does not tell what a process's dead children used."""
        self.processes()
        return sum(self._cpu.values())

    def _look(self, *, for_marker: bool) -> list[Process]:
        import psutil

        now, pids = time.monotonic(), set(psutil.pids())
        self._strangers &= pids
        found: dict[int, Process] = {}
        others: list[tuple[Process, int, int]] = []
        for pid in pids - self._strangers:
            with suppress(psutil.Error, OSError):
                if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                    others.append((process, process.ppid(), os.getsid(pid)))
                    if (pid, process.create_time()) in self._cpu or (for_marker and self._is_marked(process)):
                        found[pid] = process
        while kin := {
            process.pid: process
            for process, parent, session in others
            if process.pid not in found and (parent in found or session in found or session in self._sessions)
        }:
            found |= kin
        self._sessions |= {session: now for _, _, session in others if session in found or session in self._sessions}
        self._sessions = {session: seen for session, seen in self._sessions.items() if now - seen < _EMPTY_SECONDS}
        self._note(found.values())
        return list(found.values())

    def _is_marked(self, process: Process) -> bool:
        return process.environ().get(MARKER) == self._folder.name

    def _note(self, processes: Iterable[Process]) -> None:
        import psutil

        for process in processes:
            with suppress(psutil.Error, OSError):
                if (key := (process.pid, process.create_time())) not in self._cpu:
                    self._cpu[key] = 0
                    with (self._folder / SEEN).open("a") as seen:
                        print(*key, file=seen)
                self._cpu[key] = sum(process.cpu_times()[:2])


def send_signal(processes: Iterable[Process], number: int) -> bool:
    """Returns whether it reached any."""
    import psutil

    reached = False
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
            reached = True
    return reached
