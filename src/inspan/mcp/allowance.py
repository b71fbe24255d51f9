"""The person's spending limits, as one pool a day for all that agents start or resume in the served folder."""

from __future__ import annotations

import fcntl
import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from inspan import BadCall, InspanError, runs
from inspan.runs import lock
from inspan.runs.places import runs_folder
from inspan.runs.settings import opened
from inspan.runs.spending.copying import catch_up, copy
from inspan.runs.spending.daily_limit import day_of
from inspan.runs.spending.record import Grant, Record

Amounts: TypeAlias = dict[str, float]
"""By `launches`, `cost` and `tokens`."""

MAX_RUNS_AT_ONCE = 4
"""Each run can overshoot its share, however small, by the launches that it has in flight."""

_NAMES = ("launches", "cost", "tokens")
_ENDED = ("done", "failed", "cancelled", "exhausted")


class Allowance:
    """An unfinished run holds the rest of its share, since it may yet spend it.

    All of this is in the record of spending, so every server of the folder sees the same pool.
    """

    def __init__(self, served: Path, ceilings: runs.Options) -> None:
        given = {name: getattr(ceilings, f"max_{name}") for name in _NAMES}
        self._served = served
        self._ceilings = {name: limit for name, limit in given.items() if limit not in (None, math.inf)}

    def left(self) -> Amounts:
        """Of each limit that the person set."""
        return self._left(None)[0] if self._ceilings else {}

    @contextmanager
    def granting(self) -> Iterator[None]:
        """Hold this from `budget` to `drive`, so that no two calls, of any servers, are given the same remainder."""
        runs.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        with (runs.home() / "granting.lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def budget(self, options: runs.Options, run: runs.StoredRun | None = None) -> runs.Options:
        """`options`, with limits no higher than its own, than those stored with `run`, or than what is left."""
        lefts, holders = self._left(run)
        if len(busy := [it.ref for it in holders if it.has_controller]) >= MAX_RUNS_AT_ONCE:
            raise BadCall(f"at most {MAX_RUNS_AT_ONCE} runs can be under way; wait for one of {', '.join(busy)}")
        summary = run and run.summary()
        limits: dict[str, Any] = {}
        for name, left in lefts.items():
            if left <= 0:
                raise BadCall(self._refusal(name, holders))
            stored, spent = (summary["budget"][name], summary["usage"][name] or 0) if summary else (None, 0)
            bounds = (getattr(options, f"max_{name}"), stored, spent + left)
            limits[f"max_{name}"] = min(bound for bound in bounds if bound is not None)
        return replace(options, **limits)

    def drive(self, run: runs.StoredRun, options: runs.Options) -> None:
        """Resume `run` in the background, with options from `budget`, and count it from now on."""
        with closing(Record()) as record:
            with lock.hold(run.folder), opened(run.folder) as (ledger, settings):
                spent = ledger.spent()
                share = {name: getattr(options, f"max_{name}") - (getattr(spent, name) or 0) for name in self._ceilings}
                grant = record.grant(copy(record, ledger, settings, locked=True), self._served, share)
            record.sync()
            try:
                run.detach(options)
            except InspanError:
                record.revoke(grant)
                raise

    def counts(self, run: runs.StoredRun) -> bool:
        with closing(Record()) as record:
            return any(_run_of(it) == run for it in record.granted(self._served, day_of(time.time()))[1])

    def _left(self, without: runs.StoredRun | None) -> tuple[Amounts, list[runs.StoredRun]]:
        """With the runs that hold a share. `without` holds none."""
        with closing(Record()) as record:
            catch_up(record)
            # States first: by the time that a run is seen to have ended, the record has all that it spent.
            ended = {it.ref for it in record.granted(self._served, day_of(time.time()))[1] if _has_ended(it)}
            spent, grants = record.granted(self._served, day_of(time.time()))
        holding = [it for it in grants if it.ref not in ended and _run_of(it) != without]
        lefts = {}
        for name, ceiling in self._ceilings.items():
            left = max(round(ceiling - spent[name] - sum(it.unspent.get(name, 0) for it in holding), 10), 0)
            lefts[name] = left if name == "cost" else int(left)
        return lefts, [*map(_run_of, holding)]

    def _refusal(self, name: str, holders: list[runs.StoredRun]) -> str:
        refusal = f"nothing is left today of this server's --max-{name} {self._ceilings[name]:g}"
        if holders:
            refusal += (
                f": it is spent, or held by {', '.join(it.ref for it in holders)}. A run gives back the rest when it "
                f"ends or is cancelled. To run several at once, give each a smaller max_{name}"
            )
        return f"{refusal}. It counts anew at midnight, and only the person can raise it"


def _run_of(grant: Grant) -> runs.StoredRun:
    return runs.StoredRun(runs_folder() / grant.ref)


def _has_ended(grant: Grant) -> bool:
    with suppress(InspanError):  # One that cannot be read cannot spend.
        return _run_of(grant).summary()["state"] in _ENDED
    return True
