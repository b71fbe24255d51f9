"""The seam between the core and whoever does the work. A worker starts no process and reads no stream itself."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, cast

from inspan.core.model.budget import Budget, Usage
from inspan.core.model.errors import BadCall
from inspan.core.model.folder import LaunchFolder
from inspan.core.model.job import AnyWorker, Job, check_worker
from inspan.core.model.session import Session

Stream: TypeAlias = Literal["stdout", "stderr"]
Native: TypeAlias = Mapping[str, Any]
"""JSON of the worker's own choosing that names one of its sessions, with the totals that session has run up."""


@dataclass(frozen=True, slots=True)
class Brief:
    """Everything that a worker is told about one launch."""

    job: Job
    prompt: str
    """The job's prompt, with any rendered history before it and any rejection after it."""
    folder: LaunchFolder
    workdir: Path
    schema: Mapping[str, Any] | None
    """JSON Schema of the final message. It is also in `folder.schema`."""
    fork: Native | None
    """The worker's own session to fork."""
    max_cost: float | None
    """What is left of the run's budget, for a worker that can cap itself."""
    env: Mapping[str, str] = field(default_factory=dict)
    """The controller's environment."""
    confined: bool = False
    """Whether the launch runs in inspan's sandbox."""
    by_hand: Literal["resume", "fork"] | None = None
    """A person is to work in its own interface, on the session in `fork` or on a copy. Only if it is `interactive`."""

    @property
    def folders(self) -> list[Path]:
        """What the worker must be able to reach, besides its work directory."""
        return [self.folder.inputs, self.folder.outputs, *(self.workdir / path for path in self.job.include)]


@dataclass(frozen=True, slots=True)
class Invocation:
    """How to start a worker. `prompt` is saved as `prompt.md` and becomes the program's stdin."""

    argv: Sequence[str]
    prompt: str
    _: KW_ONLY
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to the launcher's environment."""
    files: Mapping[str, str] = field(default_factory=dict)
    """Name and text of further files to write in the launch's folder."""


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that a worker did, in the same words for every harness."""

    kind: Literal["message", "tool_call", "tool_result", "usage", "denied", "notice"]
    """`denied` is a tool call that the harness refused; `notice` is the harness's own remark, such as a retry."""
    text: str = ""
    _: KW_ONLY
    tool: str | None = None
    usage: Usage | None = None
    """The launch's spending so far, on a `usage` event."""


@dataclass(frozen=True, slots=True)
class Report:
    """What a worker's output claims about how the launch ended."""

    status: Literal["ok", "problem", "crashed", "capped", "outage", "blocked"]
    _: KW_ONLY
    text: str | None = ""
    """The final message, or the latest one if there is none. None means all of stdout."""
    reason: str = ""
    """Why the status is not `ok`."""
    native: Native | None = None
    denied: Sequence[str] = ()
    """The tools that the harness refused to run."""
    used_tools: bool = False
    """Whether it got as far as a tool, even if no event shows that. Its session is then worth continuing."""
    cap: Literal["turns", "cost"] | None = None
    resets_at: float | None = None
    """When a usage limit ends, in seconds since the epoch."""
    fix: str | None = None
    """The command that clears a `blocked` status."""


class Reader(Protocol):
    """Turns one launch's output into events and a report, line by line, in constant memory."""

    @property
    def streams(self) -> Sequence[Stream]:
        """The streams that it wants to be fed."""

    @property
    def done(self) -> bool:
        """Whether the worker has said its last word. A process that lingers after that is ended."""

    @property
    def usage(self) -> Usage:
        """Tokens and cost of this launch so far. The core counts `launches` and `unpriced`."""

    def feed(self, line: bytes, stream: Stream) -> Iterable[Event]:
        """Take one line, without its newline. Never raises, whatever the line holds."""

    def report(self, code: int | None) -> Report:
        """`code` is the exit code (negative for a signal), or None if the process did not end by itself."""


class Worker(AnyWorker, Protocol):
    def can_fork(self, session: Session, workdir: Path) -> bool:
        """Whether `session["native"]` is a session that this worker can fork, in that directory."""

    def invoke(self, brief: Brief) -> Invocation: ...

    def reader(self, fork: Native | None) -> Reader:
        """A reader for one launch. `fork` is what its brief held, so that totals are counted once."""


class Fallback:
    """Workers in order of preference: a job goes to the first that is not blocked or in an outage."""

    def __init__(self, *workers: Worker | Fallback) -> None:
        if not workers:
            raise BadCall("Fallback takes one or more workers, as in Fallback(Claude(), Codex())")
        for worker in workers:
            check_worker(worker)
        self.workers: tuple[Worker, ...] = tuple(choice for worker in workers for choice in choices(worker))

    @property
    def name(self) -> str:
        return ",".join(worker.name for worker in self.workers)

    @property
    def identity(self) -> object:
        return [worker.identity for worker in self.workers]

    @property
    def enforces_read(self) -> bool:
        return all(worker.enforces_read for worker in self.workers)

    def refusal(self, job: Job, budget: Budget) -> str | None:
        """That of the first worker to refuse: any of them may get the job."""
        refusals = ((worker.name, worker.refusal(job, budget)) for worker in self.workers)
        return next((f"{name}: {refusal}" for name, refusal in refusals if refusal), None)


def choices(worker: AnyWorker) -> tuple[Worker, ...]:
    return worker.workers if isinstance(worker, Fallback) else (cast(Worker, worker),)
