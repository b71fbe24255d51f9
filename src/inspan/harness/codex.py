"""OpenAI's Codex CLI."""

from __future__ import annotations

import glob
import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from inspan.core.model.budget import Usage
from inspan.core.model.worker import Brief, Event, Native, Report
from inspan.harness import payers
from inspan.harness.agent import AgentCli
from inspan.harness.environment import folder_of, restoring, setting, table
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader, measure, remember

# Stdout gives tokens only after a turn that succeeds, and never the model, a subagent's work or a command that the
# sandbox refused. This log has them all, and holds no prompt, tool output or account name.
_TRACE = "codex_otel.trace_safe"
_TRACE_FIELD = re.compile(r' ([\w.]+)="?([^\s"]*)')
_TRACE_TOKENS = ("input_token_count", "output_token_count", "cached_token_count")
_TURN_TOKENS = ("input_tokens", "output_tokens", "cached_input_tokens")
_OTHER_TOOLS = ("mcp_tool_call", "web_search", "collab_tool_call")
_ENV_FILE = "commands.sh"
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)", re.IGNORECASE)


class Codex(AgentCli):
    """Codex CLI: `codex exec`."""

    program = "codex"
    tested_version = "0.177.3"
    enforces_read = True
    interactive = True
    _max_prompt_chars = 2**20
    _write_flags: ClassVar = {
        ("--sandbox", "-s", "--dangerously-bypass-approvals-and-sandbox", "--yolo"): ("--sandbox", "workspace-write"),
        ("--add-dir", "--approve-for-me"): (),
    }

    def argv(self, brief: Brief) -> list[str]:
        if brief.by_hand:
            return self._own_interface(brief)
        # With no network, Codex would otherwise reconnect until the job's timeout.
        argv = [self.program, "exec", "--json", "-c", "features.unbounded_connection_retries=false"]
        for name, value in _command_variables(brief).items():
            argv += ["-c", f"shell_environment_policy.set.{name}={json.dumps(value, ensure_ascii=False)}"]
        argv += [*self._sandboxed_once(brief), "-c", 'approval_policy="never"', "--skip-git-repo-check"]
        if brief.job.access == "read":
            argv += ["--sandbox", "read-only", "--ignore-rules"]  # A command that a rule allows leaves the sandbox.
        else:
            argv += [word for folder in self.folders(brief) for word in ("--add-dir", str(folder))]
        if brief.fork is not None:
            argv += ["--cd", ".", "fork", brief.fork["id"]]  # Else it returns to the old directory.
        return [*argv, "-"]

    def _own_interface(self, brief: Brief) -> list[str]:
        session = [str(brief.by_hand), brief.fork["id"]] if brief.fork else []
        # A daemon would do the work outside the launch. It asks for trust in any folder that its settings do not name.
        argv = [self.program, *session, "--no-daemon", "--cd", ".", *self._sandboxed_once(brief)]
        if setting(_config(brief), "projects", str(brief.workdir), "trust_level") is None:
            argv += [
                "-c",
                f'projects={{{json.dumps(str(brief.workdir), ensure_ascii=False)}={{trust_level="untrusted"}}}}',
            ]
        argv += ["--ask-for-approval", "never"]
        if brief.job.access == "read":
            return [*argv, "--sandbox", "read-only"]
        return argv + [word for folder in self.folders(brief) for word in ("--add-dir", str(folder))]

    def _sandboxed_once(self, brief: Brief) -> list[str]:
        """Inside inspan's sandbox, Codex's own would only keep commands from the network and the caches."""
        options = self.options(brief)
        if brief.confined and not self._has_flag("--sandbox", "-s"):
            return ["danger-full-access" if word == "workspace-write" else word for word in options]
        return options

    def env(self, brief: Brief) -> dict[str, str]:
        return {} if brief.by_hand else {"RUST_LOG": f"error,{_TRACE}=info"}

    def _launch_files(self, brief: Brief) -> dict[str, str]:
        unset_if_empty = '[ -n "${RUST_LOG-}" ] || unset RUST_LOG\n'
        return {_ENV_FILE: unset_if_empty + restoring((), "BASH_ENV", _users_variables(brief))}

    def _session_files(self, session: str, env: Mapping[str, str]) -> list[Path]:
        return list(folder_of(env, "CODEX_HOME", ".codex").glob(f"sessions/*/*/*/*-{glob.escape(session)}.jsonl"))

    def payer(self, env: Mapping[str, str]) -> str | None:
        chosen_by_args = self._has_flag("--profile", "-p", "--oss") or any("model_provider" in it for it in self.args)
        return None if chosen_by_args else payers.codex(env)

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(self.model, fork or {})


def _config(brief: Brief) -> Path:
    return folder_of(brief.env, "CODEX_HOME", ".codex") / "config.toml"


def _users_variables(brief: Brief) -> dict[str, str]:
    """What commands would get without inspan."""
    chosen = table(_config(brief), "shell_environment_policy", "set")
    return {**brief.env, **{name: str(value) for name, value in chosen.items()}}


def _command_variables(brief: Brief) -> dict[str, str]:
    """Gives commands the user's RUST_LOG.

    Codex can exclude a variable, but a rule on the command line displaces the user's own list, which guards secrets.
    So one that the user lacks is set empty, and bash unsets it.
    """
    users = _users_variables(brief)
    if users.get("RUST_LOG"):
        return {"RUST_LOG": users["RUST_LOG"]}
    # In the sandbox, a bash with no shell above it believes that sshd started it, and skips BASH_ENV.
    level = max(users.get("SHLVL", ""), "1")
    script = re.sub(r"([$`\\])", r"\\\1", str(brief.folder.path / _ENV_FILE))  # Bash expands the name.
    return {"RUST_LOG": "", "BASH_ENV": script, "SHLVL": level}


class _Reader(JsonReader):
    login = "codex login"
    _shows_every_tool = True

    def __init__(self, model: str | None, fork: Native) -> None:
        super().__init__()
        self._model = model
        self._fork = fork
        self._traced = Usage()
        self._stated = Usage()
        self._saved: Json = {}
        self._clock = 0.0
        """The latest time that the output shows."""
        self._subagents: dict[str, None] = {}
        self._running: dict[str, None] = {}
        """The calls that some agent waits for. An item on stdout stays open while its command is in the background."""

    @property
    def busy(self) -> bool:
        return bool(self._running)

    @property
    def may_write(self) -> bool:
        return super().may_write or self.busy

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.native = {"id": thread}
                if thread[14] == "7":  # A version 7 UUID starts with its time, in milliseconds.
                    self._clock = max(self._clock, int(thread[:8] + thread[9:13], 16) / 1000)
            case {"type": "error", "message": str(message)}:
                self._retrying = self.failure(message)
                yield Event("notice", message)
            case {"type": "item.started" | "item.completed", "item": item}:
                self._retrying = None
                yield from self._on_item(item, finished=event["type"] == "item.completed")
            case {"type": "turn.failed"}:
                self.ending = self.failure(event["error"]["message"])
            case {"type": "turn.completed"}:
                self.ending = Report("ok")
                totals = {key: event["usage"].get(key, 0) for key in _TURN_TOKENS}
                self.native = self.native and {**self.native, **totals}
                if not self._fork or "input_tokens" in self._fork:  # A turn that was cut short has stated no totals.
                    new = Tokens(*(total - self._fork.get(key, 0) for key, total in totals.items()))
                    self._stated = measure(new, self._model, None, 0)
                    yield from self._update_usage()
            case {"payload": dict(payload)}:
                yield from self._on_saved(event["type"], payload)

    def _on_saved(self, kind: str, payload: Json) -> Iterator[Event]:
        """A line of the session's file."""
        self.native = {"id": self._fork["id"]}
        if kind == "turn_context":
            self._model = payload["model"]
        elif payload["type"] == "task_complete":
            yield self.say(payload["last_agent_message"])
        elif payload["type"] == "token_count" and (totals := payload["info"]["total_token_usage"]) != self._saved:
            self._saved, used = totals, payload["info"]["last_token_usage"]  # It repeats them with new rate limits.
            self._traced += measure(Tokens(*(used[key] for key in _TURN_TOKENS)), self._model, None, 1)
            yield from self._update_usage()

    def _on_item(self, item: Json, *, finished: bool) -> Iterator[Event]:
        kind = item["type"]
        if kind == "agent_message" and finished:
            yield self.say(item["text"])
        elif kind == "error":
            yield Event("notice", str(item["message"]))
        elif kind in ("command_execution", "file_change", *_OTHER_TOOLS) and finished:
            output = item.get("aggregated_output", item.get("result") or item.get("error") or item.get("status", ""))
            # A patch that does not apply makes no item, so one that failed was refused.
            refused = item.get("status") == "declined" or (kind, item.get("status")) == ("file_change", "failed")
            yield self.result(item["id"], output, denied=refused)
        elif kind == "command_execution":
            yield self.call(item["id"], "exec_command", item)
        elif kind == "file_change":
            yield self.call(item["id"], "apply_patch", {"path": " ".join(change["path"] for change in item["changes"])})
        elif kind in _OTHER_TOOLS:
            yield self.call(item["id"], str(item.get("tool", kind)), item.get("arguments") or item)

    def _on_stderr(self, line: str) -> Iterable[Event]:
        stamp, traced, rest = line.partition(f"  INFO {_TRACE}:")
        if not traced:
            if "error=patch rejected: " in line:
                yield self._deny("apply_patch", line.partition("error=")[2])
            yield from super()._on_stderr(line)
            return
        fields = dict(_TRACE_FIELD.findall(rest))
        self._clock = max(self._clock, datetime.fromisoformat(stamp).timestamp())
        name = fields["event.name"]
        if name == "codex.sandbox_outcome" and fields["outcome"] == "denied":
            yield self._deny(fields["tool_name"], "the sandbox stopped the command")
        elif name == "codex.multi_agent.spawned":
            remember(self._subagents, fields["child_thread_id"], None)
        elif name in ("codex.tool_call_received", "codex.tool_result_ready"):
            yield from self._on_traced_call(fields, finished=name == "codex.tool_result_ready")
        elif fields.get("event.kind") == "response.completed":
            self._traced += measure(Tokens(*(int(fields[key]) for key in _TRACE_TOKENS)), fields["model"], None, 1)
            yield from self._update_usage()

    def _on_traced_call(self, fields: dict[str, str], *, finished: bool) -> Iterator[Event]:
        if finished:
            self._running.pop(fields["call_id"], None)
        elif fields["tool_name"] != "wait_agent":
            remember(self._running, fields["call_id"], None)
        if fields["conversation.id"] in self._subagents:
            yield Event("tool_result" if finished else "tool_call", "by a subagent", tool=fields["tool_name"])

    def _update_usage(self) -> Iterator[Event]:
        """The two streams tell of the same requests, in no set order."""
        usage = self._traced if self._traced.tokens >= self._stated.tokens else self._stated
        if usage != self.usage:
            self.usage = usage
            yield Event("usage", usage=usage)

    def report(self, code: int | None) -> Report:
        report = super().report(code)
        if report.status == "blocked" and (reset := _RESET.search(report.reason)):
            return replace(report, resets_at=_local_time(*reset.groups(), today=self._clock or time.time()))
        return report


def _local_time(day: str | None, year: str | None, hour: str, *, today: float) -> float | None:
    """Codex gives a reset in local time, with no date if it falls on the same day."""
    try:
        date = f"{day} {year}" if day else datetime.fromtimestamp(today).strftime("%b %d %Y")
        return datetime.strptime(f"{date} {hour}", "%b %d %Y %I:%M %p").timestamp()
    except ValueError:
        return None
