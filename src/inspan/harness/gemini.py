"""Google's Gemini CLI."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Native, Report
from inspan.harness import payers
from inspan.harness.agent import AgentCli
from inspan.harness.environment import folder_of, setting, table
from inspan.harness.pieces import TOO_LONG, Pieces
from inspan.harness.prices import Tokens
from inspan.harness.reader import Json, JsonReader, remember

_ALIASES = (None, "auto", "pro", "flash", "flash-lite")
_MENTION = re.compile(r"(?<!\\)@(?=\S)")
_RETRY = re.compile(r"Attempt \d+ failed(?: with (?:status )?(\d{3}))?")
_REFUSED = ("tool_not_registered", "policy_violation", "path_not_in_workspace")
_PRELOAD_FILE = "gemini-preload.cjs"
_ENDINGS = {
    "FatalTurnLimitedError": Report("capped", cap="turns"),
    "FatalCancellationError": Report("crashed"),
    "FatalToolExecutionError": Report("crashed"),
}

# Neither plan mode nor the default mode is read-only: the model can leave plan mode, and is then allowed everything.
_POLICY_FILE = "read-only.toml"
_POLICY = """\
[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 999

[[rule]]
toolName = "*"
decision = "deny"
priority = 998
"""


class Gemini(AgentCli):
    """Gemini CLI: `gemini`."""

    program = "gemini"
    tested_version = "0.72.0"
    enforces_read = True
    interactive = True
    _max_prompt_chars = 2**20  # It drops a prompt that it thinks too long for the model, and still reports success.
    _write_flags: ClassVar = {
        ("--approval-mode", "--yolo", "-y"): ("--approval-mode", "yolo"),
        ("--policy", "--allowed-tools"): (),
    }

    def argv(self, brief: Brief) -> list[str]:
        headless = () if brief.by_hand else ("--output-format", "stream-json")
        argv = [self.program, "--skip-trust", *headless, *self.options(brief)]
        if not brief.by_hand:  # Its own interface would first ask whether to trust them.
            argv += [word for folder in self.folders(brief) for word in ("--include-directories", str(folder))]
        if brief.job.access == "read":
            argv += ["--policy", str(brief.folder.path / _POLICY_FILE)]
        if brief.fork is not None and brief.by_hand == "resume":
            argv += ["--resume", brief.fork["id"]]
        elif brief.fork is not None:
            argv += ["--session-file", str(_transcript(brief.fork["id"]))]
        return argv

    def env(self, brief: Brief) -> dict[str, str]:
        preload = json.dumps(str(brief.folder.path / _PRELOAD_FILE), ensure_ascii=False)
        return {"NODE_OPTIONS": f"{brief.env.get('NODE_OPTIONS', '')} --require {preload}".lstrip()}

    def _launch_files(self, brief: Brief) -> dict[str, str]:
        restored = json.dumps(brief.env.get("NODE_OPTIONS"))
        constants = f"const restored = {restored}, trusted = {json.dumps(_is_trusted(brief))}\n"
        files = {_PRELOAD_FILE: constants + Path(__file__).with_name(_PRELOAD_FILE).read_text()}
        return files | ({_POLICY_FILE: _POLICY} if brief.job.access == "read" else {})

    def payer(self, env: Mapping[str, str]) -> str | None:
        return payers.gemini(env)

    def _quote(self, prompt: str) -> str:
        # Any `@word` pastes in the first file whose name holds that word. There is no switch, and the escape stays.
        prompt, escaped = _MENTION.subn(r"\\@", super()._quote(prompt))
        return (
            f"{prompt}\nAbove, read each `\\@` as a plain at sign: the backslash was added in transit."
            if escaped
            else prompt
        )

    def knows_price(self) -> bool:
        return self.model in _ALIASES or super().knows_price()

    def can_fork(self, session: Session, workdir: Path) -> bool:
        return super().can_fork(session, workdir) and _transcript(session["native"]["id"]) is not None

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader()


def _is_trusted(brief: Brief) -> bool:
    """Whether the user has told Gemini CLI to trust the work directory. The most specific rule holds."""
    if chosen := brief.env.get("GEMINI_CLI_TRUST_WORKSPACE"):
        return chosen == "true"
    home = folder_of(brief.env, "GEMINI_CLI_HOME", "") / ".gemini"
    if setting(home / "settings.json", "security", "folderTrust", "enabled") is False:
        return True
    rules = table(Path(brief.env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or home / "trustedFolders.json"))
    for path in sorted(rules, key=len, reverse=True):
        folder = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if brief.workdir.resolve().is_relative_to(folder.resolve()):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _transcript(session: str) -> Path | None:
    """`--resume` would add to the session itself. A fork needs its file, which the output never names."""
    home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home())
    found = home.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl") if session[:8].isalnum() else ()
    return max(found, key=lambda path: path.stat().st_size, default=None)


class _Reader(JsonReader):
    login = "gemini"
    subagent_tools = ("invoke_agent",)
    _shows_every_tool = True

    def __init__(self) -> None:
        super().__init__()
        self._message = Pieces()
        self._requests = 0
        self._waiting = True
        """Whether the model is due to speak."""
        self._api_error: tuple[str, float] | None = None
        self._status: int | None = None
        self._complaint: str | None = None
        self._counted: dict[str, Tokens] = {}

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.native = {"id": session}
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self._on_model()
                self._message.add(text)
            case {"type": "tool_use"}:
                self._on_model()
                yield from map(self.say, self._message.take())
                yield self.call(event["tool_id"], event["tool_name"], event["parameters"])
            case {"type": "tool_result"}:
                self._waiting = True
                error = event.get("error") or {}
                output = event.get("output") or error.get("message", "")
                yield self.result(event["tool_id"], output, denied=error.get("type") in _REFUSED)
            case {"type": "subagent_call"}:
                self._retrying = None
                yield self.call(event["id"], event["tool"], event["arguments"])
            case {"type": "subagent_result"}:
                yield self.result(event["id"], event["status"])
            case {"type": "tokens"}:
                yield from self._count(event["models"])
            case {"type": "error", "message": str(message)}:
                self._complaint = message
                yield Event("notice", message)
            case {"type": "result"}:
                self.ending = self._judge(event)
                if self.ending.status == "ok":
                    self._last_said = ""
                yield from map(self.say, self._message.take())
                yield from self._count(event["stats"]["models"])

    def _on_model(self) -> None:
        self._has_started = True
        self._requests += self._waiting
        self._waiting, self._retrying, self._complaint = False, None, None

    def _judge(self, result: Json) -> Report:
        if result["status"] != "success":
            error = result.get("error") or {"type": "", "message": self._complaint or "the CLI gave no reason"}
            if error["type"] in _ENDINGS:
                return replace(_ENDINGS[error["type"]], reason=str(error["message"]))
            at = datetime.fromisoformat(result["timestamp"]).timestamp()
            failure = self.failure(error["message"], at=at)
            self._api_error = (failure.reason, at)
            return failure
        # It also reports success after giving up on a loop, or on a request that would overflow the context.
        if self._complaint or not self._requests:
            return Report("crashed", reason=self._complaint or "the prompt never reached the model")
        if self._message.is_too_long:
            return TOO_LONG
        return Report("ok")

    def _count(self, models: Json) -> Iterator[Event]:
        """Each model's totals for the launch, after each request and again in the result."""
        for model, used in models.items():
            # Thinking is billed as output, and shows only in the total.
            output = max(used["output_tokens"], used["total_tokens"] - used["input_tokens"])
            total = Tokens(used["input_tokens"], output, used["cached"])
            new = Tokens(*(now - then for now, then in zip(total, self._counted.get(model, Tokens()), strict=True)))
            if any(new):
                requests = max(1, self._requests - self.usage.turns)
                spent = self.spend(new.input, new.output, cache_read=new.cache_read, model=model, requests=requests)
                remember(self._counted, model, total)
                yield spent

    def _on_stderr(self, line: str) -> Iterable[Event]:
        if status := re.fullmatch(r"  status: (\d{3}),?", line):
            self._status = int(status[1])
        elif attempt := _RETRY.match(line):
            yield self._retry(self.failure(line, status=int(attempt[1] or 503)))
        else:
            yield from super()._on_stderr(line)

    def report(self, code: int | None) -> Report:
        if self._api_error is not None:
            # The result lacks the HTTP status. It is on stderr, and it is the exit code, modulo 256.
            error, at = self._api_error
            status = code + 256 if code and code >= 400 - 256 else self._status
            self.ending = self.failure(error, status=status, at=at)
        if not self._waiting:
            self._retrying = None  # Stderr has no times, so a retry that is read late may be one that succeeded.
        report = super().report(code)
        return replace(report, text=str(self._message) or report.text)
