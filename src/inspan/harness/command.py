"""Any program as a worker: the prompt on stdin, the final message on stdout."""

from __future__ import annotations

import os
import shlex
import signal
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path

from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Job
from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Invocation, Native, Report, Stream


@dataclass(frozen=True)
class Command:
    """Runs `argv`, with no shell. `cost` states the price of one launch in US dollars, which is otherwise unknown."""

    argv: Sequence[str | os.PathLike[str]]
    env: Mapping[str, str] | None = None
    _: KW_ONLY
    cost: float | None = None

    enforces_read = False

    def __post_init__(self) -> None:
        if isinstance(self.argv, str) or not self.argv:
            raise BadCall('Command takes a list of a program and its arguments, as in Command(["python", "w.py"])')
        if not is_argv([*self.argv, *(self.env or {}), *(self.env or {}).values()]):
            raise BadCall("a Command's arguments and environment must be text, with no NUL character")

    @cached_property
    def name(self) -> str:
        return "cmd:" + shlex.join(self._words)

    @property
    def identity(self) -> object:
        return ["cmd", self._words, self._environment]

    def refusal(self, job: Job, budget: Budget) -> str | None:
        if budget.cost is not None and self.cost is None:
            return (
                "its price is unknown, so a cost limit cannot hold; "
                "pass --max-cost none --max-launches N, or use Command(argv, cost=...)"
            )
        if job.max_turns is not None:
            return "a command has no turn cap; drop the cap or choose another worker"
        return None

    def can_fork(self, session: Session, workdir: Path) -> bool:
        return False

    def invoke(self, brief: Brief) -> Invocation:
        return Invocation(self._words, brief.prompt, env=self._environment)

    def reader(self, fork: Native | None) -> _ExitCodeReader:
        return _ExitCodeReader(Usage(cost=self.cost))

    @property
    def _words(self) -> list[str]:
        return [os.fspath(word) for word in self.argv]

    @property
    def _environment(self) -> dict[str, str]:
        return {name: os.fspath(value) for name, value in (self.env or {}).items()}


def is_argv(words: Sequence[object]) -> bool:
    """Whether a process can be started with them."""
    are_text = all(isinstance(word, str | os.PathLike) and "\0" not in os.fspath(word) for word in words or ())
    return bool(words) and are_text and not isinstance(words, str)


@dataclass(frozen=True)
class _ExitCodeReader:
    usage: Usage
    streams: Sequence[Stream] = ()
    done: bool = False

    def feed(self, line: bytes, stream: Stream) -> Iterable[Event]:
        return ()

    def report(self, code: int | None) -> Report:
        if code == 0:
            return Report("ok", text=None)
        if code is not None and code < 0:
            return Report("crashed", text=None, reason=f"ended by signal {-code} ({signal.strsignal(-code)})")
        return Report("crashed", text=None, reason=f"exit code {code}")
