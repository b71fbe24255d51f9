"""Progress on a terminal: a live table of jobs, and decisions asked in place."""

from __future__ import annotations

import os
import queue
import select
import sys
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self, TextIO, cast

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from inspan.cli.decisions import answer_hint, shown_parts
from inspan.cli.output import duration, inert, money, one_line
from inspan.cli.progress import Steadfast, describe, describe_event
from inspan.core.errors import BadCall
from inspan.runs import Progress, StoredRun

_STYLES = {"running": "cyan", "checking": "cyan", "accepted": "green", "failed": "red", "queued": "dim"}
_STATES = {"queued": "queued", "launched": "running", "adopted": "running", "checking": "checking"}
_STATES |= {"reused": "accepted", "failed": "failed"}


@dataclass
class _Row:
    state: str = "queued"
    attempt: int = 0
    since: float | None = None
    seconds: float = 0
    settled_cost: float | None = None
    live_cost: float | None = None
    estimated: bool = False
    doing: str = ""

    @property
    def cost(self) -> float | None:
        return (
            None
            if self.settled_cost is None and self.live_cost is None
            else (self.settled_cost or 0) + (self.live_cost or 0)
        )

    def update(self, progress: Progress) -> None:
        self.state = _STATES.get(progress.kind, self.state)
        self.attempt = progress.attempt or self.attempt
        if progress.usage:
            self.live_cost, self.estimated = progress.usage.cost, progress.usage.estimated
        if progress.kind in ("launched", "adopted"):
            self.since, self.doing = time.monotonic(), ""
        elif progress.event and progress.event.kind != "usage":
            self.doing = one_line(describe_event(progress.event))
        elif progress.kind == "settled":
            self.state, self.doing = str(progress.outcome), one_line(progress.text)
            self.seconds, self.since = self.elapsed(), None
            self.settled_cost, self.live_cost = self.cost, None

    def elapsed(self) -> float:
        return self.seconds + (time.monotonic() - self.since if self.since else 0)


class Terminal:
    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._rows: dict[str, _Row] = {}
        self._console = Console(file=cast(TextIO, Steadfast(sys.stderr)), highlight=False, markup=False, emoji=False)
        self._live = Live(console=self._console, get_renderable=self._table, transient=True, redirect_stdout=False)
        self._questions: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._closed = False
        self.asks = _is_ours(sys.stdin)

    def __enter__(self) -> Self:
        self._live.start()
        if self.asks:
            threading.Thread(target=self._ask_each, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._live.stop()
        if self._rows:
            self._console.print(self._table())

    def __call__(self, progress: Progress) -> None:
        if progress.kind in (*_STATES, "event", "settled"):
            self._rows.setdefault(progress.name, _Row()).update(progress)
        if progress.kind == "decision" and self.asks:
            self._questions.put(progress.name)
        elif _is_news(progress) and (line := describe(progress)):
            self._console.print(Text(line, style="" if progress.kind == "note" else "yellow"))

    def _table(self) -> RenderableType:
        rows = list(self._rows.items())
        room = max(self._console.height - 4, 3)
        urgency = {"running": 0, "checking": 0, "failed": 1, "queued": 3}
        shown = sorted(
            sorted(
                range(len(rows)),
                key=lambda n: (urgency.get(rows[n][1].state, 2), -n if rows[n][1].state != "queued" else n),
            )[:room]
        )
        table = Table(box=None, pad_edge=False, header_style="bold", expand=True)
        table.add_column("job", no_wrap=True, max_width=max(self._console.width // 3, 10))
        for title in ("state", "attempt", "time", "cost"):
            table.add_column(title, no_wrap=True, justify="left" if title == "state" else "right")
        table.add_column("doing", no_wrap=True, ratio=1)
        for name, row in (rows[n] for n in shown):
            table.add_row(
                Text(one_line(name)),
                Text(row.state, style=_STYLES.get(row.state, "yellow")),
                str(row.attempt or ""),
                duration(row.elapsed()) if row.attempt else "",
                money(row.cost, row.estimated),
                Text(row.doing, style="dim"),
            )
        counts = ", ".join(f"{count:,} {state}" for state, count in Counter(row.state for _, row in rows).items())
        return Group(table, Text(counts, style="dim")) if rows else Text()

    def _ask_each(self) -> None:
        while name := self._questions.get():
            if self.asks and (decision := self._open_decision(name)):
                self._live.stop()
                self._ask(decision)
                if not self._closed:
                    self._live.start()

    def _open_decision(self, name: str) -> dict[str, Any] | None:
        return next((it for it in self._run.summary()["decisions"] if it["name"] == name), None)

    def _ask(self, decision: dict[str, Any]) -> None:
        for part in shown_parts(decision):
            self._console.print(Text(inert(part)))
        while True:
            self._console.print(
                Text(inert(f"{decision['question']} [{answer_hint(decision['schema'])}] "), "bold"), end=""
            )
            # Polled, because the answer may come from another terminal or from the page.
            while not select.select([sys.stdin], [], [], 0.3)[0]:
                if self._closed or self._open_decision(decision["name"]) != decision:
                    self._console.print()
                    return
            if not (line := _read_line()):
                self._console.print()
                self.asks = False
                return
            try:
                self._run.answer(decision["name"], line.rstrip("\r\n"), digest=decision["digest"])
                return
            except BadCall as error:
                self._console.print(Text(inert(str(error)), "red"))


def _is_news(progress: Progress) -> bool:
    """What the table would lose: it shows only each job's latest state."""
    if progress.kind == "settled":
        return progress.outcome != "accepted"
    return progress.kind in ("warning", "waiting", "note", "decision") or bool(
        progress.event and progress.event.kind == "denied"
    )


def _is_ours(stream: TextIO | None) -> bool:
    """Whether it is a terminal that this process may read: a background job that reads one is stopped."""
    try:
        return stream is not None and stream.isatty() and os.tcgetpgrp(stream.fileno()) == os.getpgrp()
    except OSError:
        return False


def _read_line() -> str:
    try:
        return os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")
    except OSError:  # The terminal has closed.
        return ""
