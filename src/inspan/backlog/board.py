"""Where each task stands. As JSON, this is the `value` of a backlog's run."""

from __future__ import annotations

import asyncio
import time
from contextvars import copy_context
from dataclasses import dataclass
from typing import Literal

from inspan import Run
from inspan.lane import Report
from inspan.lane.spec import Until

VERSION = 1
_SHORTEST_GAP = 0.1
_GAP_PER_WRITE = 50


@dataclass(kw_only=True)
class Row:
    name: str
    title: str
    scope: str
    """What the names of its jobs begin with."""
    after: list[str]
    state: str = "waiting"
    reason: str | None = None
    next: str | None = None
    """A command, if it needs a person."""
    cost: float | None = None
    lane: Report | None = None

    def stand(self, state: str, reason: str | None = None, next: str | None = None) -> None:
        self.state, self.reason, self.next = state, reason, next

    def stand_as_shipped(self) -> None:
        assert self.lane
        is_empty = not self.lane.revisions[-1].stat
        self.stand(state_of(self.lane), f"{self.lane.base} did this already; nothing was changed" if is_empty else None)


@dataclass(kw_only=True)
class Board:
    kind: Literal["backlog"] = "backlog"
    version: int = VERSION
    tasks: list[Row]
    lessons: list[str]
    """The keys of the notes that it has proposed."""


def state_of(report: Report) -> str:
    """How far a lane has shipped, or else the stage that it is in."""
    ends: dict[Until | None, str] = {"commit": "committed", "pr": "pr", "merge": "merged"}
    if report.stage == "done":
        return "merged" if report.merged else ends[report.shipped]
    return "commit" if report.stage == "pr" and not report.pr else report.stage


class Publisher:
    """A board grows with its tasks, and so does the number of its changes. So a large one is written less often."""

    def __init__(self, run: Run, board: Board) -> None:
        self._run, self._board = run, board
        self._gap = _SHORTEST_GAP
        self._due: asyncio.TimerHandle | None = None
        self._context = copy_context()

    def soon(self) -> None:
        # In the workflow's own context, or the lane that made the change would be taken to have reported the board.
        self._due = self._due or asyncio.get_running_loop().call_later(self._gap, self.now, context=self._context)

    def now(self) -> None:
        if self._due:
            self._due.cancel()
        self._due, began = None, time.monotonic()
        self._run.report(self._board)
        self._gap = max(_SHORTEST_GAP, (time.monotonic() - began) * _GAP_PER_WRITE)
