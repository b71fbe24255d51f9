"""The Pi coding agent."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import ClassVar

from inspan.core.model.budget import Usage
from inspan.core.model.worker import Brief, Event, Native, Report, Stream
from inspan.harness import payers
from inspan.harness.agent import AgentCli
from inspan.harness.environment import folder_of
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader, measure, remember, text_of

_READ_TOOLS = ("read", "grep", "find", "ls")
_READ_ONLY = ("--tools", ",".join(_READ_TOOLS), "--no-mcp")  # `--tools` alone leaves MCP tools on.
_CHOOSE_TOOLS = frozenset({"--tools", "-t", "--no-tools", "-nt", "--no-builtin-tools", "-nbt"})
_SUBAGENT_COUNTS = ("input", "output", "cacheRead", "cacheWrite", "cost", "turns")


class Pi(AgentCli):
    """Pi: `pi -p`."""

    program = "pi"
    tested_version = "1.10.0"
    enforces_read = True
    interactive = True
    _write_flags: ClassVar = {("--tools", "-t"): ()}

    def argv(self, brief: Brief) -> list[str]:
        argv = [self.program, *(() if brief.by_hand else ("-p", "--mode", "json")), *self.options(brief)]
        if brief.job.access == "read":
            argv += _READ_ONLY
        elif brief.fork and brief.fork.get("tools") == sorted(_READ_TOOLS) and _CHOOSE_TOOLS.isdisjoint(self.args):
            argv += ["--tools", "+bash,+edit,+write"]  # A fork keeps the tools of its session, here a read-only job's.
        if brief.fork is not None:
            argv += ["--session" if brief.by_hand == "resume" else "--fork", brief.fork["id"]]
        return argv

    def _session_files(self, session: str, env: Mapping[str, str]) -> list[Path]:
        usual = folder_of(env, "PI_CODING_AGENT_DIR", ".pi/agent") / "sessions"
        return list(Path(env.get("PI_CODING_AGENT_SESSION_DIR") or usual).rglob(f"*_{glob.escape(session)}.jsonl"))

    def _as_event(self, entry: Json) -> Json:
        return entry | {"type": "message_end"}

    def payer(self, env: Mapping[str, str]) -> str | None:
        if self._has_flag("--api-key"):
            return "the key in its --api-key"
        return None if self._has_flag("--provider") else payers.pi(env, self.model)

    def knows_price(self) -> bool:
        return True

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(fork or {})


class _Reader(JsonReader):
    login = "pi"  # Then /login. The stream names the provider only once it is asked something.
    _shows_every_tool = True
    _skipped = tuple(b'{"type":"%s"' % it for it in (b"message_update", b"message_start", b"turn_end", b"agent_end"))

    def __init__(self, fork: Native) -> None:
        super().__init__()
        self._tools: list[str] = fork.get("tools", [])
        self._latest = Report("crashed", reason="the prompt never reached the model")
        """How the latest request ended. Pi exits 0 whatever that was."""
        self._own = self._declared = self._shown = Usage()
        """Pi's own requests; what extensions declare to it; what its subagent extension shows as it runs."""
        self._subagents: dict[str, Json] = {}

    def feed(self, line: bytes, stream: Stream) -> list[Event]:
        # Most updates only repeat a command's output so far.
        if line.startswith(b'{"type":"tool_execution_update"') and b'"usage":' not in line:
            return []
        return super().feed(line, stream)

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
            case {"type": "tool_execution_update", "partialResult": {"details": {"results": list(subagents)}}}:
                yield from self._on_subagents(event["toolCallId"], subagents)
            case {"type": "entry_appended", "entry": {"type": "usage", "usage": usage} as entry}:
                self._declared += _measure(usage, entry.get("model"))
                yield self._total()
            case {"type": "message_end", "message": {"role": "toolResult", "usage": usage}}:
                self._declared += _measure(usage, None)
                yield self._total()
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

    def _on_subagents(self, call: str, subagents: list[Json]) -> Iterator[Event]:
        for index, subagent in enumerate(subagents):
            totals, counted = subagent["usage"], self._subagents.get(f"{call}/{index}", {})
            new = {key: totals[key] - counted.get(key, 0) for key in _SUBAGENT_COUNTS}
            if new["turns"] > 0:
                self._shown += _measure(new | {"cost": {"total": new["cost"]}}, subagent.get("model"), new["turns"])
                remember(self._subagents, f"{call}/{index}", totals)
                yield self._total()
                for block in subagent["messages"][-1]["content"]:
                    if block["type"] == "toolCall":
                        yield Event("tool_call", "by a subagent", tool=str(block["name"]))

    def _count(self, usage: Json, model: str | None) -> Event:
        self._own += _measure(usage, model)
        return self._total()

    def _total(self) -> Event:
        # An extension that shows its subagents' spending may declare it too.
        self.usage = max(self._declared, self._shown, key=lambda usage: usage.tokens) + self._own
        return Event("usage", usage=self.usage)


def _measure(usage: Json, model: str | None, requests: int = 1) -> Usage:
    read, written = usage["cacheRead"], usage["cacheWrite"]
    tokens = Tokens(usage["input"] + read + written, usage["output"], read, written)
    return measure(tokens, model, usage["cost"]["total"], requests)
