"""The part of reading an agent CLI's JSON lines that is the same for every CLI."""

from __future__ import annotations

import json
import math
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeAlias

from inspan.core.budget import Usage
from inspan.core.text import clip
from inspan.core.worker import Event, Native, Report, Stream
from inspan.harness.appendix import problem_in
from inspan.harness.failures import diagnose
from inspan.harness.prices import Tokens

Json: TypeAlias = dict[str, Any]

_DETAIL_CHARS = 2000
_REMEMBERED = 256
"""Bounds each thing that is kept by name or id, however long the stream is."""
_MAIN_ARGUMENTS = ("command", "cmd", "pattern", "file_path", "filePath", "path", "url", "query")
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class JsonReader(ABC):
    """A `Reader` for JSON lines. A subclass writes `on_event`, and sets `ending` when it sees the final result.

    An event that lacks a field, or has one of the wrong type, is dropped: `on_event` need not check.
    """

    streams: Sequence[Stream] = ("stdout", "stderr")
    login: str | None = None
    """The command that logs in."""
    skipped: ClassVar[tuple[bytes, ...]] = ()
    """Lines that start with one of these are not worth parsing."""

    def __init__(self) -> None:
        self.usage = Usage()
        self.native: Native | None = None
        """What `fork` will be in a job that continues this one. It must have an `id`."""
        self.ending: Report | None = None
        """The CLI's last word. `report` fills in its text, session and denied tools."""
        self.retrying: Report | None = None
        """The error that the CLI is waiting to retry. It is the report, should the stream end here."""
        self.text = ""
        """The agent's latest message."""
        self.denied: dict[str, None] = {}
        self._calls: dict[str, str] = {}
        self._stderr: deque[str] = deque(maxlen=5)
        self.started = False
        """Whether the agent has said or done anything."""

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Event]:
        """Take one object from stdout."""

    def on_stderr(self, line: str) -> Iterable[Event]:
        """Take one line of stderr. The last few explain a stream with no ending."""
        if line.strip() and not line.startswith("    at "):
            self._stderr.append(re.sub(r"\x1b\[[\d;]*m", "", clip(line, _DETAIL_CHARS)).strip())
        return ()

    def say(self, text: str) -> Event:
        """The agent said this. The last thing that it says is its final message."""
        if not isinstance(text, str):
            raise TypeError("a message is text")
        self.text = text
        return Event("message", text)

    def call(self, call_id: str, tool: str, arguments: Json) -> Event:
        remember(self._calls, call_id, tool := str(tool)[:_DETAIL_CHARS])
        main = next((arguments[name] for name in _MAIN_ARGUMENTS if name in arguments), arguments)
        return Event("tool_call", _detail(main), tool)

    def result(self, call_id: str, output: object, *, denied: bool = False) -> Event:
        tool = self._calls.pop(call_id, None)
        return self.deny(tool or "unknown", output) if denied else Event("tool_result", _detail(output), tool)

    def deny(self, tool: str, reason: object) -> Event:
        remember(self.denied, tool := str(tool)[:_DETAIL_CHARS], None)
        return Event("denied", _detail(reason), tool)

    def retry(self, failure: Report) -> Event:
        self.retrying = failure
        return Event("notice", f"retrying after: {failure.reason}")

    def spend(self, tokens: Tokens, model: str | None = None, cost: float | None = None, requests: int = 1) -> Event:
        """Add the spending of model requests. With no `cost` from the CLI, the price list gives an estimate."""
        self.usage += measure(tokens, model, cost, requests)
        return Event("usage", usage=self.usage)

    def failure(self, error: str, status: int | None = None, at: float | None = None) -> Report:
        return diagnose(error, status=status, login=self.login, at=at)

    @property
    def done(self) -> bool:
        return self.ending is not None

    def feed(self, line: bytes, stream: Stream) -> list[Event]:
        events: list[Event] = []
        try:
            if stream == "stderr":
                events.extend(self.on_stderr(line.decode(errors="replace")))
            elif line.lstrip().startswith(b"{") and not line.startswith(self.skipped):
                events.extend(self.on_event(json.loads(line.decode(errors="replace"))))
        except _MISSHAPEN:
            pass  # A line that was cut short, or an event of a shape that a later version brought.
        self.started = self.started or any(event.kind != "notice" for event in events)
        return events

    def report(self, code: int | None) -> Report:
        ending = self.ending or self._unfinished(code)
        if ending.status == "ok" and (problem := problem_in(self.text)):
            ending = Report("problem", reason=problem)
        return replace(ending, text=self.text, native=self.native, denied=tuple(self.denied))

    def _unfinished(self, code: int | None) -> Report:
        if self.retrying is not None and self.retrying.status != "crashed":
            return self.retrying
        stderr = "\n".join(self._stderr)
        # Once the agent has started, stderr may quote its tools, so it is no evidence of a limit or a login.
        if 0 < (code or 0) < 128 and not self.started and (failure := self.failure(stderr)).status != "crashed":
            return failure
        reason = "the output has no final result" + ("" if code is None else f" (exit code {code})")
        return Report("crashed", reason=f"{reason}\n{stderr}".strip())


def measure(tokens: Tokens, model: str | None, cost: float | None, requests: int) -> Usage:
    """The usage of that many requests; 0 for more tokens of a request that is already counted."""
    if not all(isinstance(count, int) and 0 <= count < 2**48 for count in tokens) or not 0 <= (cost or 0) < math.inf:
        raise ValueError("not a count")
    # A CLI that does not know a model's price says 0.
    estimate = None if cost or not any(tokens) else tokens.cost(model, requests or 1)
    return Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cost=cost or estimate,
        estimated=estimate is not None,
        turns=requests,
        context_tokens=tokens.input if requests == 1 else 0,
    )


def remember(table: dict[str, Any], key: str, value: object) -> None:
    table[key] = value
    if len(table) > _REMEMBERED:
        del table[next(iter(table))]


def text_of(content: str | list[Json]) -> str:
    """The text in a message's content, which is text or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def _detail(value: object) -> str:
    return clip(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), _DETAIL_CHARS)
