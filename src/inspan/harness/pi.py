"""The Pi coding agent."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator
from typing import ClassVar

from inspan.core.model.worker import Brief, Event, Native, Report
from inspan.harness.agent import AgentCli
from inspan.harness.reader import Json, JsonReader, text_of

_READ_TOOLS = ("read", "grep", "find", "ls")
_READ_ONLY = ("--tools", ",".join(_READ_TOOLS), "--no-mcp")  # `--tools` alone leaves MCP tools on.
_CHOOSE_TOOLS = frozenset({"--tools", "-t", "--no-tools", "-nt", "--no-builtin-tools", "-nbt"})


class Pi(AgentCli):
    """Pi: `pi -p`."""

    program = "pi"
    tested_version = "1.10.0"
    enforces_read = True
    _write_flags: ClassVar = {("--tools", "-t"): ()}

    def argv(self, brief: Brief) -> list[str]:
        argv = [self.program, "-p", "--mode", "json", *self.options(brief)]
        if brief.job.access == "read":
            argv += _READ_ONLY
        elif brief.fork and brief.fork.get("tools") == sorted(_READ_TOOLS) and _CHOOSE_TOOLS.isdisjoint(self.args):
            argv += ["--tools", "+bash,+edit,+write"]  # A fork keeps the tools of its session, here a read-only job's.
        if brief.fork is not None:
            argv += ["--fork", brief.fork["id"]]
        return argv

    def knows_price(self) -> bool:
        return True

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(fork or {})


class _Reader(JsonReader):
    login = "pi"  # Then /login. The stream names the provider only once it is asked something.
    _skipped = tuple(
        b'{"type":"%s"' % kind
        for kind in (b"message_update", b"message_start", b"tool_execution_update", b"turn_end", b"agent_end")
    )

    def __init__(self, fork: Native) -> None:
        super().__init__()
        self._tools: list[str] = fork.get("tools", [])
        self._latest = Report("crashed", reason="the prompt never reached the model")
        """How the latest request ended. Pi exits 0 whatever that was."""

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "session", "id": str(session)}:
                self.native = {"id": session, "tools": self._tools}
            case {"type": "message_end", "message": {"role": "system"} as message}:
                added, removed = ({it["name"] for it in message.get(key, ())} for key in ("toolsAdded", "toolsRemoved"))
                self._tools = sorted(set(self._tools) - removed | added)
                self.native = self.native and {**self.native, "tools": self._tools}
            case {"type": "agent_start"}:
                self.ending = None
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                yield from self._on_message(message)
            case {"type": "tool_execution_start"}:
                yield self.call(event["toolCallId"], event["toolName"], event["args"])
            case {"type": "tool_execution_end"}:
                output = text_of(event["result"]["content"])
                denied = event["isError"] and output == f"Tool {event['toolName']} not found"
                yield self.result(event["toolCallId"], output, denied=denied)
            case {"type": "auto_retry_start"}:
                yield self._retry(self.failure(event["errorMessage"]))
            case {"type": "compaction_end", "result": {"usage": usage}}:
                yield self._count(usage, None)
            case {"type": "agent_settled"}:
                self.ending = Report("crashed", reason="interrupted") if event.get("aborted") else self._latest

    def _on_message(self, message: Json) -> Iterator[Event]:
        stop = message["stopReason"]
        self._latest = Report("crashed", reason=f"the last answer ended with {stop!r}")
        self._retrying = None
        if stop == "error":
            self.login = shlex.join(["pi", "auth", "login", message["provider"]])
            self._latest = self._retrying = self.failure(message["errorMessage"], at=message["timestamp"] / 1000)
            yield Event("notice", self._latest.reason)
        elif (text := text_of(message["content"])) or stop == "stop":
            yield self.say(text)
        if stop == "stop":
            self._latest = Report("ok")
        if message["usage"]["totalTokens"]:
            yield self._count(message["usage"], message.get("model"))

    def _count(self, usage: Json, model: str | None) -> Event:
        read, written = usage["cacheRead"], usage["cacheWrite"]
        inputs, cost = usage["input"] + read + written, usage["cost"]["total"]
        return self.spend(inputs, usage["output"], cache_read=read, cache_write=written, model=model, cost=cost)
