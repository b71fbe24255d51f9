"""How a front door knows a shipped workflow: by the `DESCRIPTOR` in the `descriptor.py` of its package."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

PARTS = "shipped-parts"

Json: TypeAlias = Mapping[str, Any]
Stages: TypeAlias = list[tuple[str, str]]
"""Names and states, in order. The stage that the run is at has the run's own state."""


@dataclass(frozen=True)
class Need:
    """Something that only a person can do for a run."""

    message: str
    next: str
    """The command."""
    subject: str = ""
    """The part of the run that it is about, such as a task."""


@dataclass(frozen=True)
class Headline:
    """What `status` and `--notify` say of a run."""

    title: str
    result: str = ""
    """What has come of it so far, in a few words: `merged at 1a2b3c4d5e6f`, `2 of 5 failed`."""
    project: str | None = None
    """Its folder, if that may be another than the run's work directory."""
    needs: Sequence[Need] = ()
    """Those of its parts. The run's own blocker and its open decisions are known without this."""


@dataclass(frozen=True)
class Account:
    """What a run has recorded. It can be read when the run has gone."""

    folder: Path
    workdir: Path
    args: Json
    value: Any
    reports: Json
    """By scope."""
    steps: Sequence[Json]


Holder: TypeAlias = Callable[[Account], Coroutine[None, None, str | None]]
"""Says what work would be lost with a finished run, if any. It changes nothing."""


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    name: str
    """Of its package, of the module in `cli` whose `renderer` prints its report, and of its template in `web`."""
    address: str
    """What its runs store, so it never changes."""
    headline: Callable[[Json | None, Json, str], Headline] | None = None
    """From its report, if it has one yet, its arguments and its run's state. `status` asks it of every run."""
    title_in: Callable[[Path], str] = lambda folder: ""
    """Given the run's folder, a title that neither its report nor its arguments have."""
    stages: Callable[[Json, Json, str], Stages] | None = None
    """From its report, its arguments and its run's state. Without it, the page shows the report as plain JSON."""
    files: Callable[[Json], Iterable[str]] = lambda report: ()
    """The paths in its report that the page may show."""
    for_agents: bool = False
    """MCP has a tool that starts it, so an agent may resume it even where it may run no workflow file."""
    listens: bool = False
    """It calls `run.listen()`, so a message that names no job is its own even before it has begun."""
    job_names: str | None = None
    """A pattern for all that it can ask for, so that a message to any other is refused."""
    until: Callable[[Json], str | None] = lambda args: None
    """How far a run with these arguments may ship, if it ships at all."""
    cancelled: Callable[[Path], Awaitable[None]] | None = None
    """Given the folder of a run that was cancelled, takes back what a killed controller left going elsewhere."""
    removed: Callable[[Account], Coroutine[None, None, list[str]]] | None = None
    """Removes what a deleted run has elsewhere. Says what it has kept."""
    holds: Holder | None = None
    """For `gc`. Without it, a failed run is kept for any result that it has."""


@cache
def leave_going(folder: Path, address: str) -> None:
    """Have that workflow's `cancelled` called for the run in `folder`, in which it is only a part of another."""
    (folder / PARTS).mkdir(exist_ok=True)
    (folder / PARTS / address).touch()


async def take_back(folder: Path, flow: str | None) -> None:
    """Call `cancelled` of the run's workflow, and of each that has left something going from inside it."""
    for address in {flow, *(file.name for file in (folder / PARTS).glob("*"))}:
        if (shipped := descriptor_of(address)) and shipped.cancelled:
            await shipped.cancelled(folder)


def descriptor_of(address: str | None) -> Descriptor | None:
    """Found by a run's address, never by its value, which a user's workflow can shape at will. Loads no other."""
    package = re.fullmatch(r"(inspan\.\w+):\w+", address or "")
    try:
        module = package and find_spec(f"{package[1]}.descriptor")
    except ModuleNotFoundError:  # A newer inspan stored the run.
        return None
    descriptor: Descriptor | None = import_module(module.name).DESCRIPTOR if module else None
    return descriptor if descriptor and descriptor.address == address else None
