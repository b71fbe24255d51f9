"""A run that a program opens in a folder of its own choosing."""

from __future__ import annotations

import math
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

from inspan.core.engine import storage_errors
from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall
from inspan.core.model.progress import Watcher
from inspan.core.model.worker import Fallback, Worker, check_worker
from inspan.core.run import Run
from inspan.core.seams.clock import Clock
from inspan.core.seams.launcher import Launcher
from inspan.core.store import database
from inspan.core.store.ledger import Ledger
from inspan.runs import lock
from inspan.runs.options import Options
from inspan.runs.passes import one_pass
from inspan.runs.places import OWN_ENTRIES
from inspan.runs.settings import Settings, load_settings, with_options
from inspan.runs.workers import parse_worker


@asynccontextmanager
async def open_run(
    folder: str | os.PathLike[str],
    *,
    workdir: str | os.PathLike[str] | None = None,
    worker: Worker | Fallback | str | None = None,
    concurrency: int | None = None,
    budget: Budget | None = None,
    redo: Sequence[str] = (),
    redo_failed: bool = False,
    recheck: bool = False,
    take_over: bool = False,
    wait: bool = True,
    max_time: float | None = None,
    watch: Watcher | None = None,
    launcher: Launcher | None = None,
    clock: Clock | None = None,
) -> AsyncIterator[Run]:
    """Create or reopen the run stored in `folder`. Raises `RunPaused` from its block once nothing can move.

    `workdir`, `worker`, `concurrency` (4 at first) and `budget` are kept with the run: None leaves them as they were.
    `redo` to `max_time` are the flags of `inspan resume`. `watch` is called with each `Progress`.
    """
    worker = parse_worker(worker) if isinstance(worker, str) else worker
    if worker is not None:
        check_worker(worker)
    options = Options(
        workdir=None if workdir is None else Path(workdir),
        concurrency=concurrency,
        redo=[redo] if isinstance(redo, str) else redo,
        redo_failed=redo_failed,
        recheck=recheck,
        take_over=take_over,
        wait=wait,
        max_time=max_time,
    )
    if budget:
        launches, cost, tokens = (
            math.inf if it is None else it for it in (budget.launches, budget.cost, budget.tokens)
        )
        options = replace(options, max_launches=launches, max_cost=cost, max_tokens=tokens)
    path = Path(folder).resolve()
    fresh = with_options(Settings(id=path.name, cwd=str(Path.cwd())), options)
    taken = [name for name in OWN_ENTRIES if (path / name).exists()]
    if taken and not (path / database.FILE).exists():
        raise BadCall(
            f"{path} holds no run, and its {taken[0]} is not inspan's to use; give the run a folder of its own"
        )
    with storage_errors():
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock.hold(path), closing(Ledger(path, create=True)) as ledger:
        settings = load_settings(ledger) or fresh
        async with one_pass(
            path, ledger, settings, options, worker=worker, watch=watch, launcher=launcher, clock=clock
        ) as run:
            yield run
