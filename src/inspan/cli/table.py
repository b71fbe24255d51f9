"""The live table of jobs."""

from __future__ import annotations

import heapq
import time
from collections import Counter
from dataclasses import dataclass, field

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from inspan import Usage
from inspan._figures import duration, money
from inspan.cli.output import one_line
from inspan.core.seams.readable import describe_event
from inspan.runs import Progress

_STYLES = {"running": "cyan", "checking": "cyan", "accepted": "green", "failed": "red", "queued": "dim"}
_URGENCY = {"running": 0, "checking": 0, "failed": 1, "queued": 3}


@dataclass
class _Row:
    name: str
    place: int
    state: str = "queued"
    attempt: int = 0
    doing: str = ""
    past_seconds: float = 0
    launched_at: float | None = None
    past_usage: Usage = field(default_factory=Usage)
    live_usage: Usage = field(default_factory=Usage)

    @property
    def seconds(self) -> float:
        return self.past_seconds + (time.monotonic() - self.launched_at if self.launched_at else 0)

    @property
    def rank(self) -> tuple[int, int]:
        """When not all rows fit: work in hand, failures, the latest to end, then the next to start."""
        return _URGENCY.get(self.state, 2), self.place if self.state == "queued" else -self.place

    def update(self, progress: Progress) -> None:
        self.attempt = progress.attempt or self.attempt
        match progress.kind:
            case "launched" | "adopted":
                self.state, self.doing, self.launched_at = "running", "", time.monotonic()
            case "event" if progress.event:
                self.live_usage = progress.usage or self.live_usage
                self.doing = self.doing if progress.event.usage else one_line(describe_event(progress.event))
            case "settled":
                if self.launched_at:  # A sibling check can settle a launch a second time.
                    self.past_usage, self.live_usage = self.past_usage + (progress.usage or Usage()), Usage()
                self.past_seconds, self.launched_at = self.seconds, None
                self.state, self.doing = str(progress.outcome), one_line(progress.text)
            case "reused":
                self.state = "accepted"
            case state:
                self.state = state

    def cells(self) -> tuple[Text | str, ...]:
        usage = self.past_usage + self.live_usage
        return (
            Text(one_line(self.name)),
            Text(self.state, style=_STYLES.get(self.state, "yellow")),
            str(self.attempt or ""),
            duration(self.seconds) if self.attempt else "",
            money(usage.cost, usage.estimated),
            Text(self.doing, style="dim"),
        )


class JobTable:
    def __init__(self) -> None:
        self._rows: dict[str, _Row] = {}

    def update(self, progress: Progress) -> None:
        if progress.kind in ("queued", "launched", "adopted", "event", "checking", "settled", "reused", "failed"):
            if progress.name not in self._rows:
                self._rows[progress.name] = _Row(progress.name, len(self._rows))
            self._rows[progress.name].update(progress)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not (rows := list(self._rows.values())):
            return
        table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
        table.add_column("job", no_wrap=True, max_width=max(console.width // 3, 10))
        table.add_column("state", no_wrap=True)
        for title in ("attempt", "time", "cost"):
            table.add_column(title, no_wrap=True, justify="right")
        table.add_column("doing", no_wrap=True, ratio=1)
        fitting = heapq.nsmallest(max(console.height - 4, 3), rows, key=lambda row: row.rank)
        for row in sorted(fitting, key=lambda row: row.place):
            table.add_row(*row.cells())
        yield table
        counts = Counter(row.state for row in rows)
        yield Text(", ".join(f"{count:,} {state}" for state, count in counts.items()), style="dim")
