"""Progress as plain lines, one for each event."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any, TextIO

from inspan._figures import money
from inspan.cli.output import one_line, silence, tell
from inspan.core.seams.readable import describe_event
from inspan.runs import Progress


@dataclass(frozen=True)
class Lines:
    quiet: bool = False
    verbose: bool = False

    def __call__(self, progress: Progress) -> None:
        if self.quiet and progress.kind != "warning":
            return
        is_detail = progress.event.kind != "denied" if progress.event else progress.kind == "step"
        if is_detail and not self.verbose:
            return
        if line := describe(progress):
            tell(f"{time.strftime('%H:%M:%S')} {line}")


def describe(progress: Progress) -> str | None:
    """The line for an event, or None if it needs none."""
    match progress.kind:
        case "launched" | "adopted":
            text = f"{progress.kind}, attempt {progress.attempt}, on {one_line(progress.text, 60)}"
        case "settled":
            cost = money(progress.usage.cost, progress.usage.estimated) if progress.usage else ""
            text = f"{progress.outcome}{cost and f' ({cost})'}{progress.text and ': '}{one_line(progress.text, 300)}"
        case "event" if progress.event and progress.event.kind != "usage":
            text = one_line(describe_event(progress.event))
        case "failed" | "warning" | "waiting" | "decision":
            text = f"{progress.kind}: {one_line(progress.text, 1000)}"
        case "note":
            text = one_line(progress.text, 1000)
        case "step":
            text = "step done"
        case _:
            return None
    return f"{one_line(progress.name)}: {text}" if progress.name else text


class Steadfast:
    """A stream whose reader may go away."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError:
            silence(self._stream)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
