"""The person's spending limits, as one pool for everything that an agent starts or resumes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import Any, TypeAlias

from inspan import BadCall, InspanError, runs

Amounts: TypeAlias = dict[str, float]
"""By `launches`, `cost` and `tokens`."""

MAX_RUNS_AT_ONCE = 4
"""Each run can overshoot its share, however small, by the launches that it has in flight."""

_NAMES = ("launches", "cost", "tokens")
_ENDED = ("done", "failed", "cancelled", "exhausted")


@dataclass
class _Claim:
    run: runs.StoredRun
    before: Amounts
    """What the run had spent when this server first drove it."""
    limits: Amounts
    held: Amounts


class Allowance:
    """An unfinished run holds its whole budget, since it may yet spend it. One that has ended holds what it spent."""

    def __init__(self, ceilings: runs.Options) -> None:
        given = {name: getattr(ceilings, f"max_{name}") for name in _NAMES}
        self._ceilings = {name: limit for name, limit in given.items() if limit not in (None, math.inf)}
        self._claims: dict[Path, _Claim] = {}
        self._lock = RLock()

    def left(self, *, without: runs.StoredRun | None = None) -> Amounts:
        """Of each limit that the person set. `without` counts that run at what it has spent, not at its budget."""
        with self._lock:
            held = [self._held(claim, ended=claim.run == without) for claim in self._claims.values()]
        return {
            name: max(round(ceiling - sum(each[name] for each in held), 10), 0)
            for name, ceiling in self._ceilings.items()
        }

    @contextmanager
    def granting(self) -> Iterator[None]:
        """Hold this from `budget` to `drive`, so that two calls cannot be given the same remainder."""
        with self._lock:
            yield

    def budget(self, options: runs.Options, run: runs.StoredRun | None = None) -> runs.Options:
        """`options`, with limits no higher than its own, than those stored with `run`, or than what is left."""
        busy = [claim.run.ref for claim in self._claims.values() if claim.run != run and claim.run.has_controller]
        if len(busy) >= MAX_RUNS_AT_ONCE:
            raise BadCall(f"at most {MAX_RUNS_AT_ONCE} runs can be under way; wait for one of {', '.join(busy)}")
        summary = run and run.summary()
        limits: dict[str, Any] = {}
        for name, left in self.left(without=run).items():
            if left <= 0:
                raise BadCall(self._refusal(name))
            stored, spent = (summary["budget"][name], summary["usage"][name] or 0) if summary else (None, 0)
            bounds = (getattr(options, f"max_{name}"), stored, spent + left)
            limits[f"max_{name}"] = min(bound for bound in bounds if bound is not None)
        return replace(options, **limits)

    def drive(self, run: runs.StoredRun, options: runs.Options) -> None:
        """Resume `run` in the background, with options from `budget`, and count it from now on."""
        earlier = self._claims.get(run.folder)
        before = earlier.before if earlier else self._spent(run.summary())
        limits = {name: getattr(options, f"max_{name}") for name in self._ceilings}
        run.detach(options)
        self._claims[run.folder] = _Claim(run, before, limits, {name: limits[name] - before[name] for name in limits})

    def counts(self, run: runs.StoredRun) -> bool:
        return run.folder in self._claims

    def _held(self, claim: _Claim, *, ended: bool) -> Amounts:
        with suppress(InspanError):  # A run that was deleted keeps what it last held.
            summary = claim.run.summary()
            spent, ended = self._spent(summary), ended or summary["state"] in _ENDED
            for name, limit in claim.limits.items():
                claim.held[name] = max(spent[name], 0 if ended else limit) - claim.before[name]
        return claim.held

    def _spent(self, summary: Mapping[str, Mapping[str, float | None]]) -> Amounts:
        return {name: summary["usage"][name] or 0 for name in self._ceilings}

    def _refusal(self, name: str) -> str:
        holders = ", ".join(claim.run.ref for claim in self._claims.values() if claim.held[name])
        return (
            f"nothing is left of this server's --max-{name} {self._ceilings[name]:g}"
            + (f": it is spent or held by {holders}. A run gives back the rest when it ends" if holders else "")
            + f". To run several at once, give each a smaller max_{name}. Only the person can raise the ceiling"
        )
