"""OpenCode."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Native, Report
from inspan.harness import payers
from inspan.harness.agent import AgentCli
from inspan.harness.failures import LONG_WAIT
from inspan.harness.reader import Json, JsonReader

_READER = "inspan-reader"
_REFUSED = ("Model tried to call unavailable tool", "The user rejected permission", "The user has specified a rule")
_PLUGIN_FILE = "opencode-plugin.js"


class OpenCode(AgentCli):
    """OpenCode: `opencode run`. A model is spelled `provider/model`."""

    program = "opencode"
    tested_version = "1.19.5"
    enforces_read = True
    interactive = True
    _write_flags: ClassVar = {("--auto", "--no-auto"): ("--auto",), ("--agent",): ()}

    def argv(self, brief: Brief) -> list[str]:
        # Without --dir it believes $PWD. Without --title it spends a request on making one up.
        headless = ["run", "--format", "json", "--dir", ".", f"--title={brief.folder.id}"]
        argv = [self.program, *(() if brief.by_hand else headless), *self.options(brief)]
        if brief.job.access == "read":
            argv += ["--agent", _READER]
        if brief.fork is not None:
            argv += ["--session", brief.fork["id"], *["--fork"] * (brief.by_hand != "resume")]
        return argv

    def _launch_files(self, brief: Brief) -> dict[str, str]:
        restored = {name: brief.env.get(name) for name in self.env(brief)}
        plugin = f"const restored = {json.dumps(restored)}\n{Path(__file__).with_name(_PLUGIN_FILE).read_text()}"
        return {_PLUGIN_FILE: plugin, "opencode.json": self._settings(brief)}

    def env(self, brief: Brief) -> dict[str, str]:
        # Either variable adds a layer of settings; take one that the user has not.
        if "OPENCODE_CONFIG_CONTENT" in brief.env:
            return {"OPENCODE_CONFIG": str(brief.folder.path / "opencode.json")}
        return {"OPENCODE_CONFIG_CONTENT": self._settings(brief)}

    def payer(self, env: Mapping[str, str]) -> str | None:
        return payers.opencode(env, self.model)

    def _settings(self, brief: Brief) -> str:
        settings: Json = {} if brief.by_hand else {"plugin": [(brief.folder.path / _PLUGIN_FILE).as_uri()]}
        if brief.job.access == "read":
            # The plan agent writes through its shell, and permissions outside an agent lose to the user's own.
            permission: Json = {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow"}
            permission["external_directory"] = {f"{folder}/*": "allow" for folder in self.folders(brief)}
            settings["agent"] = {_READER: {"mode": "primary", "permission": permission}}
        return json.dumps(settings)

    def knows_price(self) -> bool:
        return True

    def can_fork(self, session: Session, workdir: Path) -> bool:
        return super().can_fork(session, workdir) and session["workdir"] == str(workdir)

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(self.model)


class _Reader(JsonReader):
    """The stream has no closing event, so an ending holds only until something follows it."""

    login = "opencode auth login"
    subagent_tools = ("task",)
    _shows_every_tool = True

    def __init__(self, model: str | None) -> None:
        super().__init__()
        self._model = model
        self._message: str | None = None
        self._compacting = False
        self._called_in: str | None = None
        """The latest message that called a tool. Another request follows it, whatever its step's reason."""
        self._closing_a_step = False

    @property
    def busy(self) -> bool:
        """It states a request's tokens only after that request's tools have ended, so a stop waits for those too."""
        return super().busy or self._closing_a_step

    @property
    def done(self) -> bool:
        return self.ending is not None and not self._compacting

    def on_event(self, event: Json) -> Iterable[Event]:
        if isinstance(event.get("sessionID"), str):
            self.native = self.native or {"id": event["sessionID"]}
        match event:
            case {"type": "step_start"}:
                self.ending = self._retrying = None
            case {"type": "text", "part": {"synthetic": True}}:
                self.ending, self._compacting = None, False
            case {"type": "text", "part": {"text": str(text), "messageID": message}}:
                earlier = f"{self._last_said}\n" if message == self._message else ""
                self._last_said, self._message = earlier + text, message
                yield Event("message", text)
            case {"type": "tool_use", "part": part}:
                state = part["state"]
                if not part.get("metadata", {}).get("providerExecuted"):
                    self._called_in = part["messageID"]
                yield self.call(part["callID"], part["tool"], state["input"])
                denied = state["status"] == "error" and state["error"].startswith(_REFUSED)
                yield self.result(part["callID"], state.get("output", state.get("error", "")), denied=denied)
            case {"type": "step_finish", "part": part}:
                self._closing_a_step = False
                yield from self._on_step(part)
            case {"type": "tool_started"}:
                call = self.call(event["id"], event["tool"], event["input"])
                yield from [call] if event["subagent"] else []  # The CLI tells of the main agent's, once they end.
            case {"type": "tool_ended"}:
                result = self.result(event["id"], event["output"])
                self._closing_a_step = not event["subagent"]
                yield from [result] if event["subagent"] else []
            case {"type": "subagent_step", "part": part}:
                self._retrying = None
                yield self._count(part, event.get("model"))
            case {"type": "retry"}:
                yield self._on_retry(event["message"], event["timestamp"] / 1000, event["next"] / 1000)
            case {"type": "error", "error": error}:
                yield self._on_error(error["name"], error.get("data", {}), event["timestamp"] / 1000)

    def _on_step(self, step: Json) -> Iterator[Event]:
        if step["reason"] == "stop" and not self._compacting and step["messageID"] != self._called_in:
            self.ending = Report("ok")
            if step["messageID"] != self._message:
                self._last_said = ""
        yield self._count(step, self._model)

    def _count(self, step: Json, model: str | None) -> Event:
        used = step["tokens"]
        read, written = used["cache"]["read"], used["cache"]["write"]
        inputs, outputs = used["input"] + read + written, used["output"] + used["reasoning"]
        return self.spend(inputs, outputs, cache_read=read, cache_write=written, model=model, cost=step["cost"])

    def _on_retry(self, error: str, now: float, next_try: float) -> Event:
        failure = self.failure(error, at=now)
        if next_try - now > LONG_WAIT:
            self.ending = replace(failure, status="blocked", resets_at=next_try)
        # OpenCode retries only what is the provider's fault, however that is worded.
        return self._retry(failure if failure.status == "blocked" else replace(failure, status="outage"))

    def _on_error(self, name: str, details: Json, now: float) -> Event:
        error = f"{details.get('message', name)}\n{details.get('responseBody', '')}"
        status = 401 if name == "ProviderAuthError" else details.get("statusCode")
        # After an overflow it summarises the conversation and goes on, unless the summary overflows too.
        self._compacting = name == "ContextOverflowError" and not self._compacting
        self.ending = self.failure(error, status=status, at=now)
        return Event("notice", self.ending.reason)
