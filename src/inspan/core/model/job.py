"""The description of one piece of work."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, Protocol, TypeAlias

from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall
from inspan.core.model.result import Result
from inspan.core.model.session import Session, check_session

Content: TypeAlias = str | bytes | Path
Check: TypeAlias = Callable[[Result], Awaitable[None] | None]

MAX_NAME_CHARS = 4096
MAX_PROMPT_CHARS = 64 * 2**20
PREVIOUS = "previous"
"""The folder under `in/` that holds the files of a rejected candidate."""


class AnyWorker(Protocol):
    """What a `Worker` and a `Fallback` both have."""

    @property
    def name(self) -> str:
        """As `--worker` spells it, such as `codex:MODEL`. It is stored with each launch, to read that launch later."""

    @property
    def identity(self) -> object:
        """JSON of every setting that changes the work. Its digest is part of a job's fingerprint."""

    @property
    def enforces_read(self) -> bool:
        """Whether `access="read"` really stops writes."""

    def refusal(self, job: Job, budget: Budget) -> str | None:
        """Why this worker cannot honour the job or the budget, and what to do instead."""


class StandIn(Protocol):
    """A copy of a job's directory. It is asked after each `prepare`, and is no part of the fingerprint."""

    @property
    def path(self) -> Path: ...

    @property
    def env(self) -> Mapping[str, str]:
        """Variables that point tools at the copy."""

    @property
    def notice(self) -> str:
        """What an agent is told of it."""

    def inward(self, text: str) -> str:
        """With the original's paths spelt as the copy's."""


@dataclass(frozen=True, slots=True)
class Job:
    """One piece of work for a worker, and what its result must satisfy."""

    name: str
    prompt: str
    _: KW_ONLY
    key: Any = None
    """JSON that stands for the prompt in the job's fingerprint, so that the prompt can be reworded."""
    worker: AnyWorker | None = None
    """Who does it. By default, the run's worker."""
    inputs: Mapping[str, Content] = field(default_factory=dict)
    """File name to content, or to the `Path` of a file or folder to copy."""
    outputs: Sequence[str] = ()
    """Files that the worker must leave in its output folder."""
    returns: Any = None
    """A type that pydantic can validate. The final message must be its JSON."""
    check: Check | None = None
    """Returns None to accept a candidate, or raises `Reject`."""
    prepare: Callable[[], object] | None = None
    """Called before each new launch, never on adoption."""
    prepare_again: Callable[[], object] | None = None
    """In place of `prepare`, which may reset the files, when a person has stepped in and the edits are to stay."""
    after: Result | Session | None = None
    """The conversation that this job continues."""
    access: Literal["read", "write"] = "write"
    workdir: Path | None = None
    """The worker's current directory. By default, the run's."""
    include: Sequence[Path] = ()
    """Other folders that the worker may use, with the same access."""
    attempts: int = 3
    """Candidates allowed."""
    retries: int = 2
    """Extra launches allowed after faults."""
    timeout: float | None = 3600
    """Seconds that a launch may run, not counting time that the machine sleeps."""
    stall: float | None = 900
    """Seconds that a launch may go without output."""
    max_turns: int | None = None
    """Model requests allowed in one launch. A worker that cannot enforce it refuses the job."""
    stand_in: StandIn | None = field(default=None, repr=False)
    """A copy to work in, in place of `workdir`. An `Aside` is one."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if isinstance(self.outputs, str):
            raise BadCall(f"job {self.name!r}: outputs must be a list of names, such as [{self.outputs!r}]")
        object.__setattr__(self, "inputs", MappingProxyType(dict(self.inputs or {})))
        if self.outputs != () or self.include != () or self.workdir:
            object.__setattr__(self, "outputs", tuple(self.outputs or ()))
            object.__setattr__(self, "include", tuple(map(Path, self.include)))
            object.__setattr__(self, "workdir", self.workdir and Path(self.workdir))
        try:
            self._check_fields()
        except BadCall as error:
            raise BadCall(f"job {self.name!r}: {error}") from None

    def _check_fields(self) -> None:
        if not isinstance(self.prompt, str) or len(self.prompt) > MAX_PROMPT_CHARS:
            raise BadCall(f"the prompt must be text of at most {MAX_PROMPT_CHARS:,} characters; use `inputs` for more")
        check_contents(self.inputs)
        if self.inputs and any(name.partition("/")[0] == PREVIOUS for name in self.inputs):
            raise BadCall(f"the input name {PREVIOUS!r} is kept for a rejected candidate's files; choose another")
        for name in self.outputs:
            _check_file_name("output", name)
        if self.access not in ("read", "write"):
            raise BadCall(f'access must be "read" or "write", not {self.access!r}')
        if self.access == "read" and self.outputs:
            raise BadCall("a read-only job can write no outputs; take its answer with `returns`")
        if self.worker is not None:
            check_worker(self.worker)
        if not all(it is None or callable(it) for it in (self.check, self.prepare, self.prepare_again)):
            raise BadCall("check and prepare must be functions; to run a command, use check=shell(command)")
        if isinstance(self.after, dict):
            check_session(self.after)
        elif not (self.after is None or isinstance(self.after, Result)):
            raise BadCall(f"after must be a Result or its `.session`, not {type(self.after).__name__}")
        if not (isinstance(self.attempts, int) and isinstance(self.retries, int)):
            raise BadCall("attempts and retries must be whole numbers")
        if self.attempts < 1 or self.retries < 0:
            raise BadCall("attempts must be 1 or more, and retries 0 or more")
        for limit in (self.timeout, self.stall, self.max_turns):
            if limit is not None and not (isinstance(limit, (int, float)) and limit > 0):
                raise BadCall(f"timeout, stall and max_turns must be above 0, or None for no limit, not {limit!r}")


def session_before(job: Job) -> Session | None:
    return job.after.session if isinstance(job.after, Result) else job.after


def check_worker(worker: object) -> None:
    if isinstance(worker, type) or not (hasattr(worker, "invoke") or hasattr(worker, "workers")):
        raise BadCall(f"{worker!r} is not a worker; use Claude(), Command([...]) or parse_worker(text)")


def check_name(name: object) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_CHARS:
        raise BadCall(f"a name must be text of 1 to {MAX_NAME_CHARS} characters, not {name!r:.80}")


def check_contents(contents: Mapping[str, Content]) -> None:
    """Refuse a mapping that cannot be laid out as files in one folder."""
    for name, content in contents.items():
        _check_file_name("input", name)
        if not isinstance(content, str | bytes | Path):
            raise BadCall(f"input {name!r} must be str, bytes or a Path, not {type(content).__name__}")
        while name := name.rpartition("/")[0]:
            if name in contents:
                raise BadCall(f"input {name!r} is also the folder of another input; rename one")


def _check_file_name(role: str, name: object) -> None:
    if not isinstance(name, str) or "\0" in name or {"", ".", ".."} & set(name.split("/")):
        folder = "out/" if role == "output" else "in/"
        raise BadCall(f"{role} name {name!r} must be a path that stays inside {folder}, such as 'notes/a.md'")
    if any(len(part.encode(errors="replace")) > 255 for part in name.split("/")):
        raise BadCall(f"{role} name {name!r:.80} is over the 255 bytes that a file name can have")
