"""Where each launch goes on a run's timeline. Positions are percentages of its width."""

from __future__ import annotations

import math
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

from inspan.launch.record import LOCK, read_exit
from inspan.launch.system import is_locked

Json: TypeAlias = Mapping[str, Any]
Span: TypeAlias = tuple[float, float]

_THINNEST_BAR = 1.0
_WAIT_WIDTH = 8.0
_MAX_WAITS = 4
_SHORTEST_WAIT = 5
_TICK_ROOM = 10.0
_LABEL_UNITS = {0: 0.1, 10: 1, 3600: 60, 86400: 3600}
_TICK_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400)


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    seconds: float
    label: str
    launch: Json | None = None


@dataclass(frozen=True)
class Row:
    job: Json
    bars: list[Bar]
    cost: float | None
    estimated: bool


@dataclass(frozen=True)
class Timeline:
    rows: list[Row]
    waits: list[Bar]
    """Long stretches with no launch. Each is drawn narrow, or one night's wait would crush every bar."""
    ticks: list[tuple[float, float]]
    """Position, and seconds since the run's first launch."""


def _label_of(launch: Json, *, controlled: bool) -> str:
    """In a run with no controller, a launch is said to be running only while it holds its own lock."""
    if launch["outcome"]:
        return str(launch["outcome"])
    if not (controlled or is_locked(Path(launch["dir"], LOCK))):
        return "unsettled"
    return "running" if launch["ended"] is None else "checking"


def describe(launches: Sequence[dict[str, Any]], *, controlled: bool) -> None:
    """Give each launch of one job a `label`, a `title` that no other has, and `until`: None while it runs."""
    retries: Counter[tuple[int, int]] = Counter()
    for before, launch in pairwise([{}, *launches]):
        again = "continuation" if before.get("outcome") == "interrupted" else "retry"
        revision, attempt = key = launch["revision"], launch["attempt"]
        title = [
            f"attempt {attempt}",
            retries[key] and f"{again} {retries[key]}",
            revision > 1 and f"revision {revision}",
        ]
        retries[key] += 1
        label = _label_of(launch, controlled=controlled)
        until = launch["ended"] or (_last_heard(launch) if label == "unsettled" else None)
        launch |= {"label": label, "title": ", ".join(it for it in title if isinstance(it, str)), "until": until}


def _last_heard(launch: Json) -> float:
    folder = Path(launch["dir"])
    with suppress(OSError):
        if ending := read_exit(folder):
            return float(ending["time"])
    return max([float(launch["started"]), *(path.lstat().st_mtime for path in folder.glob("std*"))])


def lay_out(status: Json, jobs: Sequence[Json], *, controlled: bool) -> Timeline:
    """The timeline of `jobs`, which are some of those in `status`, over the time that they took."""
    now = time.time()

    def span(launch: Json) -> Span:
        return launch["started"], max(launch["started"], launch["until"] or now)

    shown = [span(launch) for job in jobs for launch in job["launches"]]
    if not shown:
        return Timeline([Row(job, [], None, False) for job in jobs], [], [])
    every = sorted(span(launch) for job in status["jobs"] for launch in job["launches"])
    start, end = min(start for start, _ in shown), max(end for _, end in shown)
    if controlled and end == max(end for _, end in every):
        end = max(end, now)
    axis = _Axis(start, end, _long_waits(every, start, end))

    def bar(launch: Json) -> Bar:
        began, ended = span(launch)
        x = min(axis.at(began), 100 - _THINNEST_BAR)
        width = max(axis.at(ended) - x, _THINNEST_BAR)
        return Bar(x, width, ended - began, launch["label"], launch)

    return Timeline(
        [_row(job, [bar(launch) for launch in job["launches"]]) for job in jobs],
        [Bar(axis.at(began), _WAIT_WIDTH, ended - began, "waiting") for began, ended in axis.waits],
        list(axis.ticks(origin=every[0][0])),
    )


def _row(job: Json, bars: list[Bar]) -> Row:
    costs = [launch["cost"] for launch in job["launches"] if launch["cost"] is not None]
    return Row(job, bars, sum(costs) if costs else None, any(launch["estimated"] for launch in job["launches"]))


def _long_waits(spans: Sequence[Span], start: float, end: float) -> list[Span]:
    """The longest gaps between `spans`, if they would take more room at full length than they get."""
    gaps, reached = [], start
    for began, ended in (*spans, (end, end)):
        if reached < began <= end:
            gaps.append((reached, began))
        reached = max(reached, ended)
    busy = end - start - sum(map(_length, gaps))
    long = [gap for gap in gaps if _length(gap) > max(_SHORTEST_WAIT, 2 * busy * _WAIT_WIDTH / 100)]
    return sorted(sorted(long, key=_length)[-_MAX_WAITS:])


def _length(span: Span) -> float:
    return span[1] - span[0]


class _Axis:
    """Time runs evenly, except across `waits`."""

    def __init__(self, start: float, end: float, waits: list[Span]) -> None:
        self.waits = waits
        self._times = [start, *(edge for wait in waits for edge in wait), end]
        self._busy = max(end - start - sum(map(_length, waits)), 0.001)
        scale = (100 - _WAIT_WIDTH * len(waits)) / self._busy
        self._places = [0.0]
        for index, piece in enumerate(pairwise(self._times)):
            self._places.append(self._places[-1] + (_WAIT_WIDTH if index % 2 else _length(piece) * scale))

    def at(self, moment: float) -> float:
        index = min(bisect_right(self._times, moment), len(self._times) - 1)
        (began, ended), (left, right) = self._times[index - 1 : index + 1], self._places[index - 1 : index + 1]
        return left + (right - left) * (moment - began) / (ended - began) if ended > began else left

    def ticks(self, origin: float) -> Iterator[tuple[float, float]]:
        # A label has two units, as in "3h 20m", so late in a run a finer step would repeat it.
        latest = self._times[-1] - origin
        least = max(self._busy / 7, *(unit for since, unit in _LABEL_UNITS.items() if latest >= since))
        step = next((step for step in _TICK_SECONDS if step >= least), 86400 * math.ceil(least / 86400))
        for index in range(0, len(self._times), 2):
            first, last = ((edge - origin) / step for edge in self._times[index : index + 2])
            for multiple in range(math.ceil(first), math.floor(last) + 1):
                x, left, right = self.at(origin + multiple * step), *self._places[index : index + 2]
                if left + (_TICK_ROOM / 3 if index else 0) <= x <= right - _TICK_ROOM:  # Clear of a wait's label.
                    yield x, multiple * step
