"""How a run is to be driven."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from inspan.runs.allowances import Allowances, lists_of


@dataclass(frozen=True, kw_only=True)
class Options(Allowances):
    """The flags of `run` and `resume`. In the first group, None keeps the stored value and `math.inf` lifts a limit."""

    workdir: Path | None = None
    worker: str | None = None
    concurrency: int | None = None
    max_launches: float | None = None
    max_cost: float | None = None
    max_tokens: float | None = None
    notify: str | None = None
    temporal: str | None = None
    blobs: str | None = None
    queue: str | None = None
    lost_after: float | None = None
    send: Sequence[str] = ()
    """Those of a lane's `copy` that hosts may have. They add to the stored ones."""
    from_settings: Mapping[str, Any] = field(default_factory=dict)
    """What files of settings gave the command that makes the run. It is kept, so that they are read only once."""

    # These hold for one invocation.
    redo: Sequence[str] = ()
    redo_failed: bool = False
    recheck: bool = False
    take_over: bool = False
    wait: bool = True
    max_time: float | None = None
    dry_run: bool = False
    same_env: bool = False
    """Go on with the variables that the run last had, and take only secrets from the present environment."""


def anchored(options: Options) -> Options:
    """With its folders made absolute, so that they mean the same from the run's own directory."""
    workdir, blobs = options.workdir, options.blobs
    if blobs and "://" not in blobs:
        blobs = str(Path(blobs).absolute())
    lists: dict[str, Any] = lists_of(options)
    return replace(options, workdir=workdir and Path(workdir).absolute(), blobs=blobs, **lists)
