"""Workers by name. The built-in harnesses load the way a plugin does."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path

from inspan.core.model.errors import BadCall
from inspan.core.model.worker import Fallback, Worker
from inspan.harness.command import Command

ENTRY_POINTS = "inspan.workers"
PREFERRED = ("claude", "codex", "pi", "opencode", "gemini")


def parse_worker(text: str) -> Worker | Fallback:
    """`claude`, `codex:MODEL`, `cmd:PROGRAM ARGS`, or a comma list of fallbacks, where `cmd:` takes the rest."""
    named, *command = re.split(r"(?:^|,)\s*cmd:", text, maxsplit=1, flags=re.IGNORECASE)
    workers = [_named(part.strip()) for part in named.split(",")] if named or not command else []
    workers += map(_command, command)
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


def _named(text: str) -> Worker:
    from importlib.metadata import entry_points

    name, _, model = text.partition(":")
    known = entry_points(group=ENTRY_POINTS)
    if name.lower() not in known.names:
        raise BadCall(f"unknown worker {text!r}; choose from {', '.join(sorted(known.names))}, or 'cmd:PROGRAM ARGS'")
    try:
        make: Callable[[str | None], Worker] = known[name.lower()].load()
    except ImportError as error:
        raise BadCall(f"the worker {name!r} cannot be loaded: {error}; reinstall the package that adds it") from None
    return make(model.strip() or None)


def _command(text: str) -> Command:
    try:
        program, *args = shlex.split(text)
    except ValueError:
        raise BadCall(f"cannot read the worker 'cmd:{text}'; name a program, and close every quote") from None
    # A worker runs in the job's directory, but whoever typed ./worker meant their own.
    return Command([Path(program).absolute() if "/" in program and Path(program).is_file() else program, *args])
