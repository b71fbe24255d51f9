"""All that passes through Temporal, and the times on which a controller and a host agree."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from inspan.core.model.errors import BadCall, InspanError
from inspan.core.model.folder import LaunchFolder

VERSION = 2
"""Of tickets, receipts, blobs' names and archives, and of `LaunchWorkflow`, which a later controller must replay.

Format 2 adds pulses and stops in the store, and a request's policy and checkout.
"""
FIRST_VERSION = 1
"""An ending is still written in it, since a host also serves the controllers that read no other."""
DEFAULT_QUEUE = "inspan"
LAUNCH = "inspan.launch"
ROLL_CALL = "inspan.roll-call"
LONGEST_LAUNCH = timedelta(days=365)

# As shares of `--lost-after`. A lease ends before the verdict, which comes by `SILENCE` after one `LOOK`, or after
# `READ` and `QUIET`. A host sends a pulse, and turns to heartbeats and then to pleas as a lease grows old.
PULSE = 0.075
BEAT = 0.15
PLEA = 0.2
LEASE = 0.5
READ = 0.05
QUIET = 0.2
LOOK = 0.25
SILENCE = 0.7
STORE_PATIENCE = 10


class NewerVersion(InspanError):
    """A later inspan wrote this."""


def less_version(written: dict[str, Any]) -> dict[str, Any]:
    """The other fields of a ticket or a label. Any of them may change with the version, so it is checked first."""
    if (version := written["version"]) > VERSION:
        raise NewerVersion(
            f"a newer inspan wrote this launch, in format {version}, and this one reads format {VERSION}; "
            "install the same inspan on the controller and on every host"
        )
    return {name: value for name, value in written.items() if name != "version"}


@dataclass(frozen=True)
class Seal:
    """What a blob must be."""

    size: int
    sha256: str


@dataclass(frozen=True)
class Ticket:
    """Tells a host where to find a launch."""

    launch: str
    store: str
    archive: Seal
    lost_after: float
    version: int = VERSION

    @classmethod
    def read(cls, written: dict[str, Any]) -> Ticket:
        fields = less_version(written)
        return cls(archive=Seal(**fields.pop("archive")), version=written["version"], **fields)

    @classmethod
    def kept_in(cls, folder: LaunchFolder) -> Ticket | None:
        try:
            return cls.read(json.loads(folder.ticket.read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    @property
    def has_pulse(self) -> bool:
        """In format 1, only the launch's own heartbeats show that it lives, and only their answers stop it."""
        return self.version > FIRST_VERSION


@dataclass(frozen=True)
class Receipt:
    """A host's answer: the archive that it has sent back, or why there is none.

    No version may change `host` or `trouble`: they are how an older host says that it is older.
    """

    host: str
    archive: Seal | None = None
    trouble: str = ""


def queue_name(queue: str | None) -> str:
    if queue is not None and not re.fullmatch(r"[\w.-]{1,100}", queue):
        raise BadCall(f"a queue's name is up to 100 letters, digits, dots and dashes, not {queue!r}")
    return queue or DEFAULT_QUEUE


def roll_call_queue(queue: str) -> str:
    return f"{queue}/roll-call"


@workflow.defn(name=LAUNCH, sandboxed=False)
class LaunchWorkflow:
    @workflow.run
    async def run(self, queue: str, ticket: dict[str, Any]) -> Receipt:
        # No heartbeat timeout: a server that returns from an outage would fire it for every healthy launch at once.
        # The controller reads the heartbeats, and counts silence only while the server is up.
        receipt: Receipt = await workflow.execute_activity(
            LAUNCH,
            ticket,
            result_type=Receipt,
            task_queue=queue,
            activity_id=workflow.info().workflow_id,
            start_to_close_timeout=LONGEST_LAUNCH,
            retry_policy=RetryPolicy(maximum_attempts=1),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        return receipt


@workflow.defn(name=ROLL_CALL, sandboxed=False)
class RollCallWorkflow:
    """Whether a queue has a host. Temporal's list of pollers keeps dead hosts for minutes, and drops busy ones."""

    @workflow.run
    async def run(self, queue: str, seconds: float) -> bool:
        try:
            await workflow.execute_activity(
                ROLL_CALL,
                task_queue=roll_call_queue(queue),
                start_to_close_timeout=timedelta(seconds=seconds * LOOK),
                schedule_to_close_timeout=timedelta(seconds=seconds),
                retry_policy=RetryPolicy(initial_interval=timedelta(seconds=0.1), backoff_coefficient=1),
            )
        except ActivityError:
            return False
        return True
