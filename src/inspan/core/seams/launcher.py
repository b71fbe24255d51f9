"""The seam between the core and wherever processes run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from inspan.core.model.folder import LaunchFolder
from inspan.core.model.policy import Policy
from inspan.core.model.source import Source
from inspan.core.model.text import storable


@dataclass(frozen=True, slots=True)
class Process:
    """A program to run, with the folder's `prompt.md` as its stdin."""

    argv: Sequence[str]
    env: Mapping[str, str]
    """Added to the environment of the machine that runs it."""
    workdir: Path | None
    """None if neither the job nor the run names one, and the launcher is not local: then any empty folder does."""
    timeout: float | None
    stall: float | None
    policy: Policy | None = None
    """None runs it unconfined. A launcher that cannot enforce it ends the launch as `blocked`."""
    terminal: Path | None = None
    """The file that names a person's terminal, which takes the place of its three streams. For a local launcher."""
    source: Source | None = None
    """The checkout that `workdir` is in. For a launcher that is not local."""
    setup_policy: Policy | None = None
    """For the source's set-up."""
    is_command: bool = False
    """A command gets the variables that point tools at its checkout. A worker's are for it to take."""


@dataclass(frozen=True, slots=True)
class Exit:
    """How a launch ended. By then every process of it is gone, and its streams, `out/` and changes are here."""

    end: Literal["exited", "timeout", "stalled", "stopped", "lost", "blocked", "unprepared", "unstarted"]
    """`blocked`: the machine could not run it or keep its output. `unprepared`: its source's set-up failed.
    `unstarted`: it never ran, and now never will."""
    time: float
    code: int | None = None
    """For `exited`: the exit code, negative for a signal."""
    detail: str = ""
    """For `blocked`, `unprepared` and `lost`: the cause. For `timeout` and `stalled`: the limit."""
    fix: str | None = None
    """For `blocked`: the command that clears it."""
    warnings: Sequence[str] = ()
    """What its confinement refused, withheld or set aside."""


class Launcher(Protocol):
    """Runs each launch at most once. A launch outlives a cancelled `start` or `adopt`, and the controller too."""

    @property
    def place(self) -> str:
        """Names the machine or the queue. Only a launcher of the same place can adopt a launch."""

    @property
    def local(self) -> bool:
        """Whether workers see the controller's files, and so its work directory and earlier sessions."""

    async def start(self, folder: LaunchFolder, process: Process) -> Exit:
        """Run a new launch to its end."""

    async def adopt(self, folder: LaunchFolder) -> Exit:
        """Wait for a launch that an earlier controller recorded."""

    async def stop(self, folder: LaunchFolder) -> None:
        """Make a pending `start` or `adopt` return soon. Harmless if the launch has ended."""

    async def close(self) -> None: ...


def place_of(launcher: Launcher, run_folder: Path) -> str:
    """Where a launch began. It can be adopted only there."""
    return storable(f"{launcher.place}:{run_folder}")
