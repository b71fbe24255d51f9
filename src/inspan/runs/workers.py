"""Workers by name. The built-in harnesses load the way a plugin does."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from inspan.core.model.errors import BadCall
from inspan.core.model.progress import Progress, Watcher
from inspan.core.model.values import digest
from inspan.core.model.worker import Fallback, Worker
from inspan.core.store.ledger import Ledger
from inspan.harness.command import Command
from inspan.runs.settings import Settings, save_settings

ENTRY_POINTS = "inspan.workers"
PREFERRED = ("claude", "codex", "pi", "opencode", "gemini")
_PROGRAMS = "'cmd:PROGRAM ARGS', or 'acp:PROGRAM ARGS'"


def parse_worker(text: str) -> Worker | Fallback:
    """`claude`, `codex:MODEL`, `cmd:PROGRAM ARGS`, or a comma list of fallbacks, where a program takes the rest."""
    named, *program = re.split(r"(?:^|,)\s*(cmd|acp):", text, maxsplit=1, flags=re.IGNORECASE)
    workers = [_named(part.strip()) for part in named.split(",")] if named or not program else []
    workers += [_program(program[0].lower(), program[1])] if program else []
    return workers[0] if len(workers) == 1 else Fallback(*workers)


@cache
def find_worker(name: str) -> Worker | None:
    """The worker that a stored launch names, if it can be made from its name."""
    try:
        worker = parse_worker(name)
    except BadCall:
        return None
    return None if isinstance(worker, Fallback) else worker


def default_worker() -> tuple[Worker | Fallback, str]:
    """The worker of a run that names none, and why it is that one."""
    if text := os.environ.get("INSPAN_WORKER"):
        return parse_worker(text), "from $INSPAN_WORKER"
    for name in PREFERRED:
        if shutil.which(name):
            return _named(name), "the first installed harness"
    raise BadCall(
        f"no worker was named, and none of {', '.join(PREFERRED)} is installed; "
        "install one, or pass --worker 'cmd:PROGRAM ARGS'"
    )


def run_worker(
    given: Worker | Fallback | None, settings: Settings, ledger: Ledger, watch: Watcher | None
) -> Callable[[], Worker | Fallback]:
    """Chosen when a job first needs it, and kept: a workflow that names all its workers needs none."""

    @cache
    def choose() -> Worker | Fallback:
        if given:
            return given
        if settings.worker:
            named = parse_worker(settings.worker)
            if settings.worker_digest not in (None, digest(named.identity)):
                raise BadCall(f"this run's worker, {named.name}, has settings that are not stored; pass it again")
            return named
        chosen, why = default_worker()
        save_settings(ledger, replace(settings, worker=chosen.name))
        if watch:
            watch(Progress("note", text=f"the worker is {chosen.name}, {why}"))
        return chosen

    return choose


class _Alias:
    """A plugin's worker under the plugin's name, as its own name would not bring all of it back: its price, say."""

    def __init__(self, name: str, worker: Worker) -> None:
        self.name = name
        self._worker = worker

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._worker, attribute)


def _named(text: str) -> Worker:
    from importlib.metadata import entry_points

    name, _, model = text.partition(":")
    known = entry_points(group=ENTRY_POINTS)
    if name.lower() not in known.names:
        raise BadCall(f"unknown worker {text!r}; choose from {', '.join(sorted(known.names))}, {_PROGRAMS}")
    try:
        make: Callable[[str | None], Worker] = known[name.lower()].load()
    except ImportError as error:
        raise BadCall(f"the worker {name!r} cannot be loaded: {error}; reinstall the package that adds it") from None
    worker = make(model.strip() or None)
    if (
        isinstance(worker, Fallback)
        or worker.name.partition(":")[0] == name.lower()
        or find_worker(worker.name) == worker
    ):
        return worker
    return _Alias(":".join(filter(None, (name.lower(), model.strip()))), worker)


def _program(kind: str, text: str) -> Worker:
    try:
        program, *args = shlex.split(text)
    except ValueError:
        raise BadCall(f"cannot read the worker '{kind}:{text}'; name a program, and close every quote") from None
    # A worker runs in the job's directory, but whoever typed ./worker meant their own.
    argv = [str(Path(program).absolute()) if "/" in program and Path(program).is_file() else program, *args]
    if kind == "cmd":
        return Command(argv)
    from inspan.harness.acp import ACP

    return ACP(argv)
