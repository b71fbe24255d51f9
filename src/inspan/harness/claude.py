"""Claude Code."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from inspan.core.model.budget import Usage
from inspan.core.model.worker import Brief, Event, Native, Report
from inspan.harness import payers
from inspan.harness.agent import AgentCli
from inspan.harness.environment import folder_of, restoring
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader, measure, remember, text_of

# Only partial messages carry a request's output tokens before the launch ends.
_HEADLESS = ("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages")
# Plan mode is not read-only: it still obeys the user's allow rules.
_READ_ONLY = ("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk", "--strict-mcp-config")
_CAPS = {"error_max_turns": Report("capped", cap="turns"), "error_max_budget_usd": Report("capped", cap="cost")}
_STATUS_OF_ERROR = {"authentication_failed": 401, "billing_error": 402, "rate_limit": 429, "server_error": 500}
_REFUSED = re.compile(r"<tool_use_error>Error: No such tool available|Permission to use .* has been denied")
_ENV_FILE = "commands.sh"
_GAVE_UP = {
    "Budget limit reached": Report("capped", cap="cost"),
    "Background tasks still running": Report("crashed"),
}
"""It says one of these on stderr, ends its background agents, and calls the answer that waited for them a success."""


class Claude(AgentCli):
    """Claude Code: `claude -p`."""

    program = "claude"
    tested_version = "2.1.358"
    enforces_read = True
    caps_turns = True
    interactive = True
    _max_prompt_chars = 600_000  # Past the context window, 200,000 tokens for many models, it refuses to start.
    _write_flags: ClassVar = {
        # bypassPermissions would be simpler, but it refuses to run as root.
        ("--permission-mode", "--dangerously-skip-permissions"): ("--permission-mode", "acceptEdits"),
        ("--allowedTools", "--allowed-tools"): ("--allowedTools", "Bash"),
        ("--tools", "--mcp-config"): (),
    }

    def argv(self, brief: Brief) -> list[str]:
        argv = [self.program, *_HEADLESS, *self.options(brief), "--add-dir", *map(str, self.folders(brief))]
        if brief.by_hand:  # It would ask about each added folder before it showed anything. Now it asks on first use.
            argv = [self.program, *self.options(brief)]
        if brief.job.access == "read":
            argv += _READ_ONLY
        if brief.fork is not None:
            argv += ["--resume", brief.fork["id"], *["--fork-session"] * (brief.by_hand != "resume")]
        if brief.by_hand:
            return argv
        if brief.job.max_turns is not None:
            argv += ["--max-turns", str(brief.job.max_turns)]
        if brief.max_cost is not None:
            argv += ["--max-budget-usd", f"{max(brief.max_cost, 1e-10):.10f}"]
        return argv

    def env(self, brief: Brief) -> dict[str, str]:
        return {} if brief.by_hand else _switches(brief) | {"CLAUDE_ENV_FILE": str(brief.folder.path / _ENV_FILE)}

    def _launch_files(self, brief: Brief) -> dict[str, str]:
        return {_ENV_FILE: restoring(_switches(brief), "CLAUDE_ENV_FILE", brief.env)}

    def _session_files(self, session: str, env: Mapping[str, str]) -> list[Path]:
        projects, name = folder_of(env, "CLAUDE_CONFIG_DIR", ".claude") / "projects", glob.escape(session)
        return [*projects.glob(f"*/{name}/subagents/*.jsonl"), *projects.glob(f"*/{name}.jsonl")]

    def payer(self, env: Mapping[str, str]) -> str | None:
        return None if self._has_flag("--settings", "--setting-sources", "--bare") else payers.claude(env)

    def knows_price(self) -> bool:
        return True

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(fork or {})


def _switches(brief: Brief) -> dict[str, str]:
    switches = {
        "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS": "1",
        "CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS": "0",  # Else it ends background agents after ten minutes.
    }
    # `@path` would paste that file into the prompt. The switch also drops other reminders, so it is not always on.
    if re.search(r"(?<![\x21-\x7e])@\S", brief.prompt):
        switches["CLAUDE_CODE_DISABLE_ATTACHMENTS"] = "1"
    return switches


class _Reader(JsonReader):
    login = "claude auth login"
    subagent_tools = ("Agent", "Task")
    _shows_every_tool = True
    _skipped = (b'{"type":"stream_event","event":{"type":"content_block_',)

    def __init__(self, fork: Native) -> None:
        super().__init__()
        self._totals: Native = fork
        """The session's totals at its last result. They run on across forks."""
        self._stated = Usage()
        self._requests: dict[str, tuple[str, int]] = {}
        """Model and output tokens counted so far, by message id: every block of a message repeats its usage."""
        self._error: str | None = None
        self._resets_at: float | None = None
        self._refused: dict[str, None] = {}
        self._running = False
        """Whether the session is not yet idle. Until it is, background work or a timer can add a turn."""
        self._tasks: set[str] = set()
        """The types of the background tasks."""
        self._between_turns = False
        self._gave_up: Report | None = None

    @property
    def done(self) -> bool:
        return self.ending is not None and not self._waits

    @property
    def busy(self) -> bool:
        # A background agent shows its own work. Other tasks and timers show nothing until they end.
        waits_in_silence = self._tasks != {"local_agent"} if self._tasks else self._waits
        return super().busy or (self._between_turns and waits_in_silence)

    @property
    def may_write(self) -> bool:
        return super().may_write or bool(self._tasks)

    @property
    def _waits(self) -> bool:
        """Whether the latest answer is not the last."""
        return self.ending is not None and self.ending.status == "ok" and (self._running or bool(self._tasks))

    def report(self, code: int | None) -> Report:
        if self._gave_up and (self.ending is None or self.ending.status == "ok"):
            self.ending = self._gave_up
        elif self._waits and code != 0:
            self.ending = self._retrying or Report("crashed", reason="it ended before its background work had")
        return super().report(code)

    def _on_stderr(self, line: str) -> Iterable[Event]:
        for opening, report in _GAVE_UP.items():
            if line.startswith(opening):
                self._gave_up = replace(report, reason=line[:500])
        return super()._on_stderr(line)

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "system", "subtype": "api_retry"}:
                status = event.get("error_status")
                error = f"{event['error']} ({status or 'no connection'})"
                yield self._retry(self.failure(error, status=status or 500))
            case {"type": "system", "subtype": "init"}:  # Each turn begins with one.
                self.ending, self._between_turns = None, False
                self.native = {**self._totals, "id": event["session_id"]}
            case {"type": "system", "subtype": "session_state_changed", "state": state}:
                self._running = state != "idle"
                self._tasks = self._tasks if self._running else set()
            case {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}:
                self._tasks = {task["task_type"] for task in tasks}
            case {"type": "system", "subtype": "permission_denied"}:
                remember(self._refused, event["tool_use_id"], None)
            case {"type": "rate_limit_event", "rate_limit_info": limit}:
                stopped = limit["status"] == "rejected" and not limit.get("isUsingOverage")
                self._resets_at = float(limit["resetsAt"]) if stopped else None
            case {"type": "stream_event", "event": {"type": "message_start", "message": message}}:
                self._retrying, self._between_turns = None, False
                yield from self._count(message["id"], message["model"], message["usage"])
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": usage, "delta": delta}}:
                self._between_turns = delta.get("stop_reason") == "end_turn"
                message_id = event["api_message_id"]
                yield from self._count(message_id, self._requests[message_id][0], usage)
            case {"type": "assistant", "error": str(error)}:
                self._error = error
                yield Event("notice", text_of(event["message"]["content"]))
            case {"type": "assistant", "message": message}:
                yield from self._on_assistant(message, by_subagent=bool(event.get("parent_tool_use_id")))
            case {"type": "user", "message": {"content": list(blocks)}}:
                yield from (self._on_tool_result(block) for block in blocks if block["type"] == "tool_result")
            case {"type": "result"}:
                yield from self._on_result(event)

    def _on_assistant(self, message: Json, *, by_subagent: bool) -> Iterator[Event]:
        self._retrying = self._error = None
        for block in message["content"]:
            if block["type"] == "text" and not by_subagent:
                yield self.say(block["text"])
            elif block["type"] == "tool_use":
                yield self.call(block["id"], block["name"], block["input"])
        yield from self._count(message["id"], message["model"], message["usage"])

    def _on_tool_result(self, block: Json) -> Event:
        call, output = block["tool_use_id"], text_of(block.get("content") or "")
        denied = call in self._refused or bool(block.get("is_error") and _REFUSED.match(output))
        return self.result(call, output, denied=denied)

    def _count(self, message_id: str, model: str, usage: Json) -> Iterator[Event]:
        output = usage["output_tokens"]
        if message_id not in self._requests:
            read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
            inputs = usage["input_tokens"] + read + written
            yield self.spend(inputs, output, cache_read=read, cache_write=written, model=model)
        elif (more := output - self._requests[message_id][1]) > 0:
            yield self.spend(0, more, model=model, requests=0)
        else:
            return
        remember(self._requests, message_id, (model, output))

    def _on_result(self, result: Json) -> Iterator[Event]:
        """There is one for each turn, and background work that ends adds a turn. The last one counts."""
        self.ending, self._between_turns = self._judge(result), True
        if self.ending.status == "ok" and result["result"] != self._last_said:
            yield self.say(result["result"])
        for denial in result.get("permission_denials", ()):
            if denial["tool_name"] not in self._denied_tools:
                yield self._deny(denial["tool_name"], denial.get("tool_input", ""))
        totals = _sum_models(result["modelUsage"]) | {"cost": result["total_cost_usd"]}
        if "model_usage_since_last_result" in result:
            new = _sum_models(result["model_usage_since_last_result"])
        else:
            new = {key: max(0, total - self._totals.get(key, 0)) for key, total in totals.items()}
        self._totals = self.native = {"id": result["session_id"], **totals}
        self._stated += measure(Tokens(new["input"], new["output"]), None, new["cost"], 0)
        # An interrupted launch can state less than the stream has already shown.
        if self._stated.tokens >= self.usage.tokens:
            self.usage = replace(self._stated, turns=self.usage.turns, context_tokens=self.usage.context_tokens)
            yield Event("usage", usage=self.usage)

    def _judge(self, result: Json) -> Report:
        subtype = result["subtype"]
        reason = "\n".join(result.get("errors") or [result.get("result") or subtype])
        if subtype in _CAPS:
            return replace(_CAPS[subtype], reason=reason)
        if subtype == "success" and not result["is_error"]:  # A failed API request has the subtype "success" too.
            if result.get("num_turns") == 0:
                return Report("crashed", reason=f"the prompt never reached the model: {reason}")
            return Report("ok") if isinstance(result["result"], str) else Report("crashed", reason=reason)
        status = _STATUS_OF_ERROR.get(self._error or "") or result.get("api_error_status")
        if subtype != "success":
            return self._retrying or Report("crashed", reason=reason)
        failure = self.failure(reason, status=status)
        at_limit = status == 429 and (self._resets_at is not None or failure.status == "blocked")
        if at_limit or result.get("api_error") == "usage_limit_reached":
            return Report("blocked", reason=reason, resets_at=self._resets_at or failure.resets_at)
        return failure


def _sum_models(models: Json) -> Json:
    inputs = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
    return {
        "input": sum(model.get(key, 0) for model in models.values() for key in inputs),
        "output": sum(model["outputTokens"] for model in models.values()),
        "cost": sum(model["costUSD"] for model in models.values()),
    }
