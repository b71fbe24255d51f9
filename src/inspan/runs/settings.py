"""What is kept with a run, so that a resume needs nothing but its id."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall, UnreadableLedger
from inspan.core.store.ledger import Ledger
from inspan.launch.processes import inside_launch
from inspan.runs.allowances import Allowances, combined, loosens
from inspan.runs.options import Options, anchored

MAX_CONCURRENCY = 10_000


@dataclass(frozen=True, kw_only=True)
class Settings(Allowances):
    """A run's workflow and arguments, and the options that it keeps."""

    id: str
    cwd: str
    """Where it was started. A resume goes back there, so relative paths keep their meaning."""
    created: float = field(default_factory=time.time)
    flow: str | None = None
    """The function's address. None for a run that a program opened."""
    args: dict[str, Any] = field(default_factory=dict)
    workdir: str | None = None
    worker: str | None = None
    worker_digest: str | None = None
    """Of all the worker's settings, some of which its name may not spell."""
    concurrency: int = 4
    max_launches: int | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    notify: str | None = None
    temporal: str | None = None
    blobs: str | None = None
    queue: str | None = None
    lost_after: float | None = None
    send: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.concurrency, int) and 1 <= self.concurrency <= MAX_CONCURRENCY):
            raise BadCall(f"concurrency must be from 1 to {MAX_CONCURRENCY:,}, not {self.concurrency!r}")
        if self.temporal and not self.blobs:
            raise BadCall("--temporal needs --blobs URL: a shared folder or an S3 address that every host can reach")
        if not self.temporal and (self.blobs or self.queue or self.lost_after or self.send):
            raise BadCall(
                "--blobs, --queue, --lost-after and --send are for launches on a cluster; add --temporal ADDRESS"
            )
        _ = self.budget

    @property
    def budget(self) -> Budget:
        return Budget(self.max_launches, self.max_cost, self.max_tokens)


@contextmanager
def opened(folder: Path, *, scratch: bool = False) -> Iterator[tuple[Ledger, Settings]]:
    with closing(Ledger(folder, scratch=scratch)) as ledger:
        settings = load_settings(ledger)
        if settings is None:
            raise UnreadableLedger(f"the ledger {ledger.path} holds no run; start the run again")
        yield ledger, settings


def load_settings(ledger: Ledger) -> Settings | None:
    stored = ledger.get("settings")
    return Settings(**stored) if stored else None


def save_settings(ledger: Ledger, settings: Settings) -> None:
    ledger.put("settings", asdict(settings))


def with_options(settings: Settings, options: Options) -> Settings:
    options = anchored(options)
    given = {name: value for name, value in vars(options).items() if name in vars(settings) and value is not None}
    changes: dict[str, Any] = {name: None if value == math.inf else value for name, value in given.items()}
    changes["send"] = list(dict.fromkeys([*settings.send, *options.send]))
    if options.workdir:
        changes["workdir"] = str(options.workdir)
        if not (options.temporal or settings.temporal or options.workdir.is_dir()):
            raise BadCall(f"the work directory {options.workdir} is not a folder; create it, or name another")
    return replace(settings, **changes | combined(settings, options))


def refuse_to_loosen_from_inside(before: Settings, after: Settings) -> None:
    if (loosens(before, after) or {*after.send} - {*before.send}) and inside_launch():
        raise BadCall("a worker cannot loosen a run's sandbox: this process runs inside a launch. A person must")
