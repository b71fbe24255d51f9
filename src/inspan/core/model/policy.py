"""What a confined process may do. How that is enforced is its launcher's business."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True, slots=True, kw_only=True)
class Policy:
    """Any confined process may read the machine's ordinary files, and write its `out/`, temporary files and caches."""

    write: Sequence[Path] = ()
    read: Sequence[Path] = ()
    """Paths that it may read although they would be hidden."""
    hide: Sequence[Path] = ()
    """Folders that hold other runs' files, besides inspan's own."""
    env: Sequence[str] = ()
    """Secret variables that it gets."""
    hosts: Sequence[str] | None = None
    """The only hosts that it may reach. None leaves the network open."""
    project: Path | None = None
    """Processes of one project share their caches. By default, the work directory."""
    agent: str | None = None
    """The `footprint` of the worker whose own state and credentials it gets."""

    def widened(self, *, write: Iterable[Path] = (), read: Iterable[Path] = ()) -> Policy:
        return replace(self, write=(*self.write, *write), read=(*self.read, *read))
