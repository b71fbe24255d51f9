"""Being the controller of a stored run: load its workflow, and call it for one pass."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

from inspan.core.model.errors import Blocker, RunPaused
from inspan.core.model.progress import Watcher
from inspan.core.run import record_value
from inspan.core.store.ledger import Ledger
from inspan.runs import lock, status
from inspan.runs.flows import Flow
from inspan.runs.notify import Notifier
from inspan.runs.options import Options, anchored
from inspan.runs.passes import mark_for_redo, one_pass
from inspan.runs.places import ref_of
from inspan.runs.settings import Settings, opened, save_settings, with_options


async def resume(
    folder: Path,
    options: Options,
    *,
    watch: Watcher | None = None,
    wait_for_answers: Callable[[], bool] | None = None,
    on_start: Callable[[], None] | None = None,
) -> Any:
    """Returns the workflow's value. Raises what it raises, or `RunPaused`.

    While `wait_for_answers()` is true, an open decision keeps the controller waiting and does not pause the run.
    `on_start` is called once this process holds the run and has accepted `options`, just before the workflow.
    """
    options, notifier = anchored(options), None
    try:
        with lock.hold(folder), opened(folder) as (ledger, settings):
            if settings.flow is None:
                return _leave_to_its_program(ledger, settings, options)
            with in_start_directory(folder, settings):
                flow = Flow.load(settings.flow)
                args = flow.decode(settings.args)
                notifier = Notifier(options.notify or settings.notify, lambda: status.full(folder), watch)
                async with one_pass(
                    folder, ledger, settings, options, watch=notifier.watch, wait_for_answers=wait_for_answers
                ) as run:
                    if on_start:
                        on_start()
                    value = await flow.function(run, **args)
                    record_value(run, value)
            return value
    finally:
        if notifier:
            await notifier.finish()


def in_start_directory(folder: Path, settings: Settings) -> chdir[str]:
    if not Path(settings.cwd).is_dir():
        remedy = f"mkdir -p {shlex.quote(settings.cwd)} && inspan resume {shlex.quote(ref_of(folder))}"
        raise RunPaused(Blocker("workdir", f"{settings.cwd}, where the run was started, is gone", remedy))
    return chdir(settings.cwd)


def _leave_to_its_program(ledger: Ledger, settings: Settings, options: Options) -> Any:
    """Only the program that opened a run can go on with it. New limits and redos wait for it."""
    mark_for_redo(ledger, options)
    save_settings(ledger, with_options(settings, options))
    ledger.commit()
    if not (options.redo or options.redo_failed) and (ledger.get("ending") or {}).get("state") == "done":
        return ledger.get("value")
    message = "a program opened this run with open_run, so only that program can go on with it"
    raise RunPaused(Blocker("program", message, "run that program again"))
