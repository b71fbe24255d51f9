"""Finding the processes that belong to a launch. psutil loads late: most launches leave nothing to find."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

KEEPER = "inspan.launch.keeper"
SANDBOX = "inspan-sandbox"
"""The first or last word of the processes that wrap a confined one. From inside, no keeper can be seen."""


def inside_launch() -> bool:
    """Whether this process descends from a worker, even one that cleared its environment."""
    import psutil

    if os.environ.get("INSPAN_LAUNCH"):
        return True
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            if (words := ancestor.cmdline())[-2:] == ["-m", KEEPER] or SANDBOX in (*words[:1], *words[-1:]):
                return True
    return False


def signal_descendants(number: int, *, but: int | None = None) -> None:
    import psutil

    _signal((it for it in psutil.Process().children(recursive=True) if it.pid != but), number)


def descendants_cpu() -> float:
    """The CPU seconds that this process's descendants have used, the dead ones included."""
    import psutil

    seconds = sum(os.times()[2:4])
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def signal_survivors(launch: str, number: int) -> bool:
    """Signal what outlived a launch's keeper, known by the variable that it inherited. Returns whether any did."""
    import psutil

    survivors: list[Process] = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("INSPAN_LAUNCH") == launch and process.pid != os.getpid():
                survivors += [process, *process.children(recursive=True)]
    return _signal(survivors, number)


def _signal(processes: Iterable[Process], number: int) -> bool:
    import psutil

    reached = False
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
            reached = True
    return reached
