"""Storing a run imports its workflow. That is done in a process of its own, where no edited module is stale."""

from __future__ import annotations

import signal
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context

from inspan import BadCall, runs
from inspan.mcp.replies import Json
from inspan.runs.flows import Flow


def create_apart(address: str, args: Json, options: runs.Options, seconds: int = 60) -> runs.StoredRun:
    """The process ends itself after `seconds`, since every other start waits for this one."""
    try:
        with ProcessPoolExecutor(1, get_context("spawn"), signal.alarm, (seconds,)) as process:
            return process.submit(_create, address, args, options).result()
    except BrokenProcessPool:
        raise BadCall(
            f"{address} exits or takes over {seconds} s when it is imported; put its work in the workflow function"
        ) from None


def _create(address: str, args: Json, options: runs.Options) -> runs.StoredRun:
    if Flow.load(address).function.__module__.startswith("inspan."):
        raise BadCall(f"{address} only imports one of inspan's own workflows; use start_audit or start_lane")
    return runs.create(address, args, options=options)
