"""Progress on a terminal: a live table of jobs, and decisions asked in place."""

from __future__ import annotations

import os
import queue
import select
import sys
import threading
from typing import Any, Self, TextIO, cast

from rich.console import Console
from rich.live import Live
from rich.text import Text

from inspan import BadCall
from inspan.cli.decisions import answer_hint, shown_parts
from inspan.cli.output import inert
from inspan.cli.progress import Steadfast, describe
from inspan.cli.table import JobTable
from inspan.runs import Progress, StoredRun


class Terminal:
    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._table = JobTable()
        self._console = Console(file=cast(TextIO, Steadfast(sys.stderr)), highlight=False, markup=False, emoji=False)
        self._live = Live(self._table, console=self._console, transient=True, redirect_stdout=False)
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
        self._console.print(self._table)

    def __call__(self, progress: Progress) -> None:
        self._table.update(progress)
        if progress.kind == "decision" and self.asks:
            self._questions.put(progress.name)
        elif _is_news(progress) and (line := describe(progress)):
            self._console.print(Text(line, style="" if progress.kind == "note" else "yellow"))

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
        for part in (f"decision {decision['name']}", *shown_parts(decision)):
            self._console.print(Text(inert(part)))
        prompt = Text(inert(f"{decision['question']} [{answer_hint(decision['schema'])}] "), "bold")
        while True:
            self._console.print(prompt, end="")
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
    if progress.event:
        return progress.event.kind == "denied"
    return progress.kind in ("warning", "waiting", "note", "decision")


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
