"""Being a run's controller from a command: signals, progress, and how the ending is told."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext, redirect_stdout
from typing import Any

from inspan.cli.output import ExitCode, complain, exit_code_of, show, show_json, show_result, show_table, spending, tell
from inspan.cli.progress import Lines, Steadfast
from inspan.core.model.errors import BadCall, InspanError, RunPaused
from inspan.runs import Options, Progress, StoredRun, passes
from inspan.runs.flows import user_traceback
from inspan.runs.options import anchored
from inspan.runs.places import start_directory
from inspan.runs.removal import remove_if_unused
from inspan.runs.settings import opened

_STOPS = (signal.SIGINT, signal.SIGTERM)


def drive(
    run: StoredRun,
    options: Options,
    *,
    quiet: bool = False,
    verbose: bool = False,
    on_start: Callable[[], None] = lambda: None,
) -> ExitCode:
    """Resume `run` here, showing its progress and its ending on stderr. Prints nothing on stdout.

    `quiet` shows only warnings and errors; `verbose` adds each step of each worker. Raises `BadCall`.
    """
    handlers = {number: signal.getsignal(number) for number in _STOPS}
    try:
        with _display(run, quiet=quiet, verbose=verbose) as (watch, asks), prints_to_stderr():
            hooks = passes.Hooks(watch=watch, wait_for_answers=asks, on_start=on_start)
            _resume(run, options, hooks)
    except (asyncio.CancelledError, KeyboardInterrupt):
        complain(f"interrupted; its workers are stopped\nnext: inspan resume {run.ref}")
        return ExitCode.INTERRUPTED
    except (Exception, SystemExit) as error:
        return _tell_error(run, error)
    finally:
        _set_handlers(handlers)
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
    once_detached: Callable[[StoredRun], None] = lambda run: None,
) -> ExitCode:
    """`drive`, or detach; then print the status as JSON, or else the run's value.

    With `render`, a value is printed by that, even the last report of a run that is not done.
    """
    if detach:
        run.detach(options)
        once_detached(run)
        show_json(run.status()) if as_json else show(run.ref)
        return ExitCode.DONE
    code = drive(run, options, on_start=lambda: complain(f"run {run.ref}"))
    if as_json:
        show_json(run.status())
    elif (code is ExitCode.DONE or render) and (value := run.value()) is not None:
        (render or _show_value)(value)
    return code


def show_dry_run(run: StoredRun, options: Options, *, as_json: bool) -> ExitCode:
    """List what a resume would do. What follows from that work cannot be known without it."""
    try:
        with prints_to_stderr():
            planned = _resume(run, options, passes.Hooks())
    except (BadCall, RunPaused):
        raise
    except Exception as error:
        raise InspanError(
            f"a resume would fail:\n{error if isinstance(error, InspanError) else user_traceback(error)}"
        ) from None
    if as_json:
        show_json({"id": run.ref, "would_run": [it._asdict() for it in planned]})
    elif planned:
        show_table(("NAME", "KIND", "WHY"), [list(it) for it in planned])
        complain("later work runs again only if these give it other inputs")
    else:
        show("A resume would run nothing.")
    return ExitCode.DONE


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """What a workflow and its child processes print must neither spoil the result nor fail on a closed pipe."""
    sys.stdout.flush()
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(Steadfast(sys.stderr)):
            yield
    finally:
        os.dup2(results, 1)
        os.close(results)


@contextmanager
def taken_back_if_bad(run: StoredRun) -> Iterator[None]:
    """For a command that has just created `run`: a bad call leaves no empty run behind."""
    fresh = run.summary()["state"] == "orphaned"
    try:
        yield
    except BadCall:
        if fresh and not run.has_controller:
            remove_if_unused(run.folder)
        raise


def _resume(run: StoredRun, options: Options, hooks: passes.Hooks) -> Any:
    """This process becomes the run's, unless the run is to have its own variables back."""
    with opened(run.folder, scratch=options.dry_run) as (_, settings):
        options = anchored(options)
    if options.same_env:
        from inspan.runs import apart

        return asyncio.run(_until_signalled(apart.resume(run.folder, options, hooks)))
    with chdir(start_directory(run.folder, settings.cwd)) if settings.flow else nullcontext():
        return asyncio.run(_until_signalled(passes.resume(run.folder, options, hooks)))


async def _until_signalled(resuming: Awaitable[Any]) -> Any:
    task, loop = asyncio.current_task(), asyncio.get_running_loop()
    assert task
    unheeded: list[float] = []

    def stop(*_: object) -> None:
        if unheeded and time.monotonic() - unheeded[0] > 1:
            raise KeyboardInterrupt  # The workflow blocks the loop, and this is a second signal.
        unheeded.append(time.monotonic())
        loop.call_soon_threadsafe(unheeded.clear)
        loop.call_soon_threadsafe(task.cancel)

    _set_handlers(dict.fromkeys(_STOPS, stop))
    # A handler, because children would inherit "ignore". It also makes every signal wake the loop.
    loop.add_signal_handler(signal.SIGHUP, lambda: None)
    return await resuming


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


def _set_handlers(handlers: Mapping[signal.Signals, Any]) -> None:
    for number, handler in handlers.items():
        signal.signal(number, handler)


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
