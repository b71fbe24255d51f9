"""Which mechanism this machine has, found by trying it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from inspan._system import LINUX
from inspan.launch.sandbox.plan import MechanismName


@dataclass(frozen=True)
class Mechanism:
    name: MechanismName
    programs: tuple[str, ...] = ()
    """What runs outside to start it, so no launch may change it."""
    gaps: str | None = None
    """What it does not cover and a better one would, in one line."""
    holds_missing: bool = False
    """Whether it can keep a file from being made."""


class System(Protocol):
    """The modules `linux` and `srt`. Neither is imported where the other is used."""

    def mechanism(self) -> Mechanism | None: ...
    def why_none(self) -> str: ...
    def cure(self) -> str: ...


def mechanism() -> Mechanism | None:
    return _system().mechanism()


def why_none() -> str:
    return f"no sandbox can start here: {_system().why_none()}"


def cure() -> str:
    """The command that is most likely to let the best mechanism start."""
    return _system().cure()


def _system() -> System:
    name = "linux" if LINUX and not os.environ.get("INSPAN_SRT") else "srt"
    return cast("System", import_module(f"{__package__}.{name}"))
