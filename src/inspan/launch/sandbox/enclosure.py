"""The keeper's side: starts a process by its plan, and clears up after it."""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias

from inspan.core.model.folder import LaunchFolder
from inspan.launch.sandbox import refusals
from inspan.launch.sandbox.placeholders import placeholder
from inspan.launch.sandbox.plan import Plan
from inspan.launch.sandbox.planted import Planted

if TYPE_CHECKING:
    from inspan.launch.sandbox.proxy import Proxy

Child: TypeAlias = subprocess.Popen[bytes]
Spawn: TypeAlias = Callable[..., Child]


def temporary_in(folder: str) -> dict[str, str]:
    """The variables that send temporary files there. zsh needs one for each here-document, and ignores TMPDIR."""
    return dict.fromkeys(("TMPDIR", "TMP", "TEMP", "CLAUDE_CODE_TMPDIR"), folder) | {"TMPPREFIX": f"{folder}/zsh"}


def enclose(plan: Plan, folder: Path, cleanup: ExitStack) -> Enclosure:
    if plan["mechanism"] == "srt":
        from inspan.launch.sandbox.in_srt import InSrt

        return InSrt(plan, folder, cleanup)
    from inspan.launch.sandbox.in_linux import InBubblewrap, UnderLandlock

    return (UnderLandlock if plan["mechanism"] == "Landlock" else InBubblewrap)(plan, folder, cleanup)


class Enclosure(ABC):
    is_wrapped = True
    """Whether the keeper's child is a wrapper, whose death takes the program with it."""

    def __init__(self, plan: Plan, folder: Path, cleanup: ExitStack) -> None:
        self._plan = plan
        self._folder = LaunchFolder(folder)
        self._cleanup = cleanup
        fcntl.flock(self._owned(os.open(plan["cache"], os.O_RDONLY)), fcntl.LOCK_SH)  # Against `gc`.
        self._planted = Planted(plan)
        self._is_gone = {it: cleanup.enter_context(placeholder(it, plan["fillings"])) for it in plan["placeholders"]}
        self._proxy = None if plan["hosts"] is None else self._open_proxy(plan["hosts"])

    @abstractmethod
    def start(self, spawn: Spawn, argv: Sequence[str], env: Mapping[str, str], workdir: str) -> Child: ...

    def exit_code(self, of_the_child: int) -> int:
        return of_the_child

    def start_error(self, program: str) -> OSError | None:
        """After exit code 1: why the program never ran, if it did not."""
        return None

    def sweep(self, workdir: str, *, failed: bool) -> list[str]:
        """Call it once every process has ended. Returns what the user should know."""
        said = (self._folder.problem, self._folder.stdout, self._folder.stderr)
        refusal = refusals.explain(said, self._plan["rules"], Path(workdir), failed=failed)
        refused = (self._proxy.refusal if self._proxy else None, refusal)
        uncovered = [path for path, is_gone in self._is_gone.items() if is_gone()]
        return [*self._plan["warnings"], *self._planted.set_aside(uncovered), *filter(None, refused)]

    def _open_proxy(self, hosts: Sequence[str]) -> Proxy:
        from inspan.launch.sandbox.proxy import Proxy

        return self._cleanup.enter_context(Proxy(hosts, self._plan["upstream"]))

    def _private_folder(self, within: str | None = None) -> str:
        folder = TemporaryDirectory(prefix="inspan-", dir=within, ignore_cleanup_errors=True)
        return os.path.realpath(self._cleanup.enter_context(folder))

    def _owned(self, descriptor: int) -> int:
        self._cleanup.callback(os.close, descriptor)
        return descriptor


def script(name: str) -> list[str]:
    """Runs a file of this package that needs nothing but Python."""
    return [os.path.realpath(sys.executable), "-I", "-S", str(Path(__file__).resolve().with_name(name))]
