"""What can go wrong, one type for each party that can be at fault."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass


class InspanError(Exception):
    """An error whose message says it all: the command line shows it without a traceback."""


class SetupFailed(InspanError):
    """A checkout could not be prepared."""


class BadCall(InspanError):
    """The caller asked for something that cannot be done as written."""


class RunBusy(BadCall):
    """Another controller holds the run."""


class StorageError(InspanError):
    """The run's folder or ledger cannot be read or written."""


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise StorageError(f"cannot use the run's files: {error}") from None


class UnreadableLedger(StorageError, BadCall):
    """The ledger is damaged, or was written by a newer inspan."""


class Fail(InspanError):
    """Raised by a workflow to end its run as `failed`, with this message and, as `next`, the command to try."""

    next: str | None

    def __init__(self, message: str, next: str | None = None) -> None:
        super().__init__(message)
        self.next = next


class LockBusy(Fail):
    """A lock that was asked for with `wait=False` is held by `holder`: a run, and a scope in it."""

    holder: str

    def __init__(self, name: str, holder: str, next: str) -> None:
        super().__init__(f"the lock {name!r} is held by {holder}; wait for it, or stop it", next)
        self.holder = holder


class Reject(Exception):
    """Raised by a check to send a candidate back with a reason.

    A sibling check may give a mapping of job name to reason. With `final`, the job fails with no further attempt.
    """

    reason: str | Mapping[str, str]
    final: bool

    def __init__(self, reason: str | Mapping[str, str], *, final: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.final = final


@dataclass(frozen=True)
class Blocker:
    """Why a run is not moving, and the command that clears it."""

    kind: str
    message: str
    next: str
    until: float | None = None
    """When it clears by itself, in seconds since the epoch."""


class RunPaused(InspanError):
    """Nothing in the run can move until `blocker` is cleared."""

    blocker: Blocker

    def __init__(self, blocker: Blocker) -> None:
        super().__init__(f"{blocker.message}\nnext: {blocker.next}")
        self.blocker = blocker
