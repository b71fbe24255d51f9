"""Being a run's controller from a command: signals, progress, and how the ending is told."""

from __future__ import annotations

import asyncio
import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from inspan.cli.output import ExitCode, complain, exit_code_of, show, show_json, show_result, spending, tell
from inspan.cli.progress import Lines, Steadfast
from inspan.core.errors import BadCall, InspanError, RunPaused
from inspan.runs import Options, Progress, StoredRun
from inspan.runs.flows import user_traceback


def drive(
    run: StoredRun,
    options: Options,
    *,
    quiet: bool = False,
    verbose: bool = False,
    on_start: Callable[[], None] | None = None,
) -> ExitCode:
    """Resume `run` here, showing its progress and its ending on stderr. Prints nothing on stdout.

    `quiet` shows only warnings and errors; `verbose` adds each step of each worker. Raises `BadCall`.
    """
    try:
        # The workflow's own prints are progress too, and must neither spoil the result nor fail on a closed pipe.
        with _display(run, quiet=quiet, verbose=verbose) as (watch, asks), redirect_stdout(Steadfast(sys.stderr)):
            asyncio.run(_until_signalled(run, options, watch=watch, wait_for_answers=asks, on_start=on_start))
    except asyncio.CancelledError:
        complain(f"interrupted; its workers are stopped\nnext: inspan resume {run.ref}")
        return ExitCode.INTERRUPTED
    except (Exception, SystemExit) as error:
        return _tell_error(run, error)
    if not quiet:
        complain(f"run {run.ref} is done: {spending(run.summary()['usage'])}")
    return ExitCode.DONE


def drive_and_report(
    run: StoredRun,
    options: Options,
    *,
    as_json: bool,
    detach: bool = False,
    render: Callable[[Any], None] | None = None,
) -> ExitCode:
    """`drive`, or detach; then print the status as JSON, or else the run's value.

    With `render`, a value is printed by that, even the last report of a run that is not done.
    """
    if detach:
        run.detach(options)
        show_json(run.status()) if as_json else show(run.ref)
        return ExitCode.DONE
    code = drive(run, options, on_start=lambda: complain(f"run {run.ref}"))
    if as_json:
        show_json(run.status())
    elif (code is ExitCode.DONE or render) and (value := run.value()) is not None:
        (render or _show_value)(value)
    return code


@contextmanager
def taken_back_if_bad(run: StoredRun) -> Iterator[None]:
    """For a command that has just created `run`: a bad call leaves no empty run behind."""
    fresh = run.summary()["state"] == "orphaned"
    try:
        yield
    except BadCall:
        if fresh and not run.has_controller:
            run.remove_if_unused()
        raise


async def _until_signalled(run: StoredRun, options: Options, **hooks: Any) -> None:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, task.cancel)
    loop.add_signal_handler(signal.SIGHUP, lambda: None)  # A handler, because children would inherit "ignore".
    await run.resume(options, **hooks)


@contextmanager
def _display(
    run: StoredRun, *, quiet: bool, verbose: bool
) -> Iterator[tuple[Callable[[Progress], None], Callable[[], bool]]]:
    """The watcher, and whether it asks for decisions in place."""
    if quiet or verbose or not sys.stderr.isatty():
        yield Lines(quiet=quiet, verbose=verbose), lambda: False
        return
    from inspan.cli.terminal import Terminal

    with Terminal(run) as terminal:
        yield terminal, lambda: terminal.asks


def _tell_error(run: StoredRun, error: BaseException) -> ExitCode:
    first = error
    while isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    if isinstance(first, BadCall):
        raise first
    if isinstance(first, RunPaused):
        complain(str(first))
    elif isinstance(first, InspanError):
        blocker = run.summary()["blocker"]
        complain(f"{first}\nnext: {blocker['next']}" if blocker else str(first))
    else:
        tell(user_traceback(error))
        complain(f"the workflow failed; finished work is kept\nnext: mend it, then inspan resume {run.ref}")
    return exit_code_of(first)


def _show_value(value: object) -> None:
    show_result(value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False))
