"""The part of reading an agent CLI's JSON lines that is the same for every CLI."""

from __future__ import annotations

import json
import math
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeAlias

from inspan.core.model.budget import Usage
from inspan.core.model.text import clip
from inspan.core.model.worker import Event, Native, Report, Stream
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
    usage: Usage = Usage()
    native: Native | None = None
    """What `brief.fork` will be in a job that continues this one. It must have an `id`."""
    ending: Report | None = None
    """The CLI's last word. `report` fills in its text, session and denied tools."""
    login: str | None = None
    """The command that logs in."""
    subagent_tools: ClassVar[Collection[str]] = ()
    """Tools that only wait for a subagent whose own work shows in the output. Waiting in one is not being `busy`."""
    _shows_every_tool: ClassVar[bool] = False
    """Whether the CLI is known to tell of each tool as it starts."""
    _skipped: ClassVar[tuple[bytes, ...]] = ()
    """Lines that start with one of these are not worth parsing."""

    def __init__(self) -> None:
        self._retrying: Report | None = None
        """The error that the CLI is waiting to retry. It is the report, should the stream end here."""
        self._last_said = ""
        self._denied_tools: dict[str, None] = {}
        self._open_calls: dict[str, str] = {}
        self._stderr_tail: deque[str] = deque(maxlen=5)
        self._has_called = False
        self._has_started = False
        """Whether the agent has said or done anything."""

    @abstractmethod
    def on_event(self, event: Json) -> Iterable[Event]:
        """Take one object from stdout."""

    def say(self, text: str) -> Event:
        """The agent said this. The last thing that it says is its final message."""
        if not isinstance(text, str):
            raise TypeError("a message is text")
        self._last_said = text
        return Event("message", text)

    def call(self, call_id: str, tool: str, arguments: Json) -> Event:
        """The agent called a tool."""
        self._has_called = True
        remember(self._open_calls, call_id, tool := str(tool)[:_DETAIL_CHARS])
        main = next((arguments[name] for name in _MAIN_ARGUMENTS if name in arguments), arguments)
        return Event("tool_call", _detail(main), tool=tool)

    def result(self, call_id: str, output: object, *, denied: bool = False) -> Event:
        """A tool call returned, or the CLI refused to run it."""
        tool = self._open_calls.pop(call_id, None)
        return self._deny(tool or "unknown", output) if denied else Event("tool_result", _detail(output), tool=tool)

    def spend(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cache_read: int = 0,
        cache_write: int = 0,
        model: str | None = None,
        cost: float | None = None,
        requests: int = 1,
    ) -> Event:
        """Add what model requests used, cached input included. With no `cost`, the model's list price is used."""
        self.usage += measure(Tokens(input_tokens, output_tokens, cache_read, cache_write), model, cost, requests)
        return Event("usage", usage=self.usage)

    def failure(self, error: str, *, status: int | None = None, at: float | None = None) -> Report:
        """Blocked, outage or crashed. Give it the CLI's own error, never words that the model or a tool wrote.

        `status` is the HTTP status, if the CLI gives it apart from the text. `at` is when the error happened, for a
        limit that ends "in 2 hours"; by default, now.
        """
        return diagnose(error, status=status, login=self.login, at=at)

    @property
    def done(self) -> bool:
        return self.ending is not None

    @property
    def busy(self) -> bool:
        """Whether a tool is running, so that silence is no stall."""
        return any(tool not in self.subagent_tools for tool in self._open_calls.values())

    @property
    def may_write(self) -> bool:
        """False only while it is sure that no tool is running, in the background or in a subagent either."""
        return bool(self._open_calls) or not self._shows_every_tool

    def feed(self, line: bytes, stream: Stream) -> list[Event]:
        events: list[Event] = []
        try:
            if stream == "stderr":
                events.extend(self._on_stderr(line.decode(errors="replace")))
            elif line.lstrip().startswith(b"{") and not line.startswith(self._skipped):
                events.extend(self.on_event(json.loads(line.decode(errors="replace"))))
        except _MISSHAPEN:
            pass  # A line that was cut short, or an event of a shape that a later version brought.
        self._has_started = self._has_started or any(event.kind != "notice" for event in events)
        return events

    def report(self, code: int | None) -> Report:
        ending = self.ending or self._unfinished(code)
        if ending.status == "ok" and (problem := problem_in(self._last_said)):
            ending = Report("problem", reason=problem)
        denied, used_tools = tuple(self._denied_tools), self._has_called or self.busy
        return replace(ending, text=self._last_said, native=self.native, denied=denied, used_tools=used_tools)

    def _on_stderr(self, line: str) -> Iterable[Event]:
        """Take one line of stderr. The last few explain a stream with no ending."""
        if line.strip() and not line.startswith("    at "):
            self._stderr_tail.append(re.sub(r"\x1b\[[\d;]*m", "", clip(line, _DETAIL_CHARS)).strip())
        return ()

    def _deny(self, tool: str, reason: object) -> Event:
        remember(self._denied_tools, tool := str(tool)[:_DETAIL_CHARS], None)
        return Event("denied", _detail(reason), tool=tool)

    def _retry(self, failure: Report) -> Event:
        self._retrying = failure
        return Event("notice", f"retrying after: {failure.reason}")

    def _unfinished(self, code: int | None) -> Report:
        if self._retrying is not None and self._retrying.status != "crashed":
            return self._retrying
        stderr = "\n".join(self._stderr_tail)
        # Once the agent has started, stderr may quote its tools, so it is no evidence of a limit or a login.
        if 0 < (code or 0) < 128 and not self._has_started and (failure := self.failure(stderr)).status != "crashed":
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
