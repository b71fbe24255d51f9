"""Any agent that speaks the Agent Client Protocol, as a worker. What is launched is a client, `acp_program.py`."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from inspan._extras import install_command
from inspan.core.model.budget import Budget
from inspan.core.model.errors import BadCall
from inspan.core.model.job import Job
from inspan.core.model.session import Session
from inspan.core.model.worker import Brief, Event, Invocation, Native, Report
from inspan.harness.appendix import appendix, as_no_command
from inspan.harness.busy import busy_script
from inspan.harness.command import is_argv
from inspan.harness.pieces import TOO_LONG, Pieces
from inspan.harness.reader import Json, JsonReader, remember

_KNOWN_AGENT = re.compile(r"(gemini|opencode)(?:-cli|-ai)?(?:@.*)?|(claude|codex|pi)(?:-agent|-code)?-acp(?:@.*)?")
_CONTINUED = "continued"
"""A file in a launch's folder. To load a session adds to it, so only the first to continue that launch may."""
_LOGIN_NEEDED = -32000
_STOPS = {
    "end_turn": Report("ok"),
    "max_turn_requests": Report("capped", reason="the agent reached its own cap on requests", cap="turns"),
    "refusal": Report("problem", reason="the agent refused to go on"),
}


@dataclass(frozen=True)
class ACP:
    """`argv` starts the agent, as in `ACP(["gemini", "--acp"])`."""

    argv: Sequence[str | os.PathLike[str]]

    enforces_read = False
    may_omit_usage = True
    """The protocol leaves it to the agent whether to state tokens and cost."""

    def __post_init__(self) -> None:
        if not is_argv(self.argv):
            raise BadCall('ACP takes a list of a program and its arguments, as in ACP(["opencode", "acp"])')

    @property
    def name(self) -> str:
        return f"acp:{shlex.join(self._words)}"

    @property
    def footprint(self) -> str:
        """That of the CLI behind it, if inspan knows that one. `npx` may stand before its name."""
        named = next((word for word in self._words if word != "npx" and not word.startswith("-")), "")
        known = _KNOWN_AGENT.fullmatch(Path(named).name)
        return known[1] or known[2] if known else "acp"

    @property
    def identity(self) -> object:
        return ["acp", self._words]

    def refusal(self, job: Job, budget: Budget) -> str | None:
        if find_spec("acp") is None:
            return f"it needs the protocol's SDK; install it with: {install_command('acp')}"
        if job.max_turns is not None:
            return "the protocol has no turn cap; drop the cap and rely on `timeout`, or choose another worker"
        return None

    def can_fork(self, session: Session, workdir: Path) -> bool:
        match session["native"]:
            case {"id": str(), "way": way, "folder": str(folder)} if session["worker"] == self.name:
                is_untouched = Path(folder, "prompt.md").is_file() and not Path(folder, _CONTINUED).exists()
                return session["workdir"] == str(workdir) and (way == "fork" or is_untouched)
        return False

    def invoke(self, brief: Brief) -> Invocation:
        # -P: a `json.py` in the project must not stand in for the real module.
        argv = [sys.executable, "-P", "-m", "inspan.harness.acp_program", *(f"--folder={it}" for it in brief.folders)]
        if brief.fork:
            argv.append(f"--session={brief.fork['id']}")
            if brief.fork["way"] == "load":
                Path(brief.fork["folder"], _CONTINUED).touch()
        argv += ["--", *self._words]
        if self.footprint == "gemini":  # Its tools refuse other folders, and it takes none by the protocol.
            argv += [f"--include-directories={it}" for it in brief.folders]
        prompt = as_no_command(brief.prompt, "/", "$")
        return Invocation(argv, f"{prompt}\n\n{appendix(brief)}", files=busy_script(self, self._words))

    def reader(self, fork: Native | None) -> JsonReader:
        return _Reader(fork.get("cost", 0) if fork else 0)

    @property
    def _words(self) -> list[str]:
        return [os.fspath(word) for word in self.argv]


class _Reader(JsonReader):
    login = "log in with the agent itself; a key in a variable needs --env, and one in a file --allow-read"

    def __init__(self, earlier_cost: float) -> None:
        super().__init__()
        self._earlier_cost = earlier_cost
        self._message = Pieces()
        self._message_id: str | None = None
        self._calls: dict[str, Json] = {}
        """What is known so far of each open call. It comes in pieces."""

    @property
    def busy(self) -> bool:
        """Some agents call a tool pending until it has ended."""
        return not all(call.get("ended") for call in self._calls.values())

    def on_event(self, event: Json) -> Iterable[Event]:
        match event:
            case {"type": "session", "id": session, "way": way, "folder": folder}:
                self.native = {"id": session, "way": way, "folder": folder, "cost": self._earlier_cost}
            case {"type": "update", "update": update}:
                yield from self._on_update(update)
            case {"type": "permission", "call": call, "granted": granted}:
                yield from self._on_call({**call, "status": "in_progress" if granted else "refused"})
            case {"type": "result", "reply": reply}:
                yield from self._on_reply(reply)
            case {"type": "error", "code": code, "message": message, "data": data}:
                self.ending = self._judge(code, message, data)
            case {"type": "unstartable", "reason": reason}:
                self.ending = Report("blocked", reason=reason)

    def _on_update(self, update: Json) -> Iterator[Event]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                if update.get("messageId") != self._message_id:
                    yield from map(self.say, self._message.take())
                self._message_id = update.get("messageId")
                self._message.add(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                yield from self._on_call(update)
            case {"sessionUpdate": "usage_update", "cost": {"amount": total, "currency": "USD"}} if total > 0:
                # It is the whole session's. An agent that does not know its price says 0.
                own = total - self._earlier_cost if total >= self._earlier_cost else total
                self.usage = replace(self.usage, cost=own)
                self.native = self.native and {**self.native, "cost": total}
                yield Event("usage", usage=self.usage)
            case {"sessionUpdate": "token_usage", "usage": used}:
                inputs = used.get("inputTokens", used["totalTokens"] - used.get("outputTokens", 0))
                yield self.spend(inputs, used["totalTokens"] - inputs)

    def _on_call(self, update: Json) -> Iterator[Event]:
        yield from map(self.say, self._message.take())
        call = self._calls.get(call_id := update["toolCallId"], {}) | update
        if call.get("ended"):
            return
        status = call.get("status", "pending")
        if status != "pending" and not call.get("begun"):  # A pending one may still lack its arguments.
            call["begun"] = True
            arguments = call.get("rawInput")
            shown = arguments if arguments and isinstance(arguments, dict) else {"command": call.get("title", "")}
            yield self.call(call_id, call.get("name") or call.get("kind", "other"), shown)
        if status in ("completed", "failed", "refused"):
            blocks = (block.get("content", {}) for block in call.get("content", ()))
            output = "\n".join(block["text"] for block in blocks if "text" in block) or call.get("rawOutput", "")
            yield self.result(call_id, output, denied=status == "refused")
            call = {"ended": True}
        remember(self._calls, call_id, call)

    def _on_reply(self, reply: Json) -> Iterator[Event]:
        if self._message.is_too_long:
            self.ending = TOO_LONG
        elif not (self._has_started or self._message) and reply["stopReason"] == "end_turn":
            self.ending = Report("crashed", reason="the agent ended its turn, but had said and done nothing")
        else:
            stop = reply["stopReason"]
            self.ending = _STOPS.get(stop) or Report("crashed", reason=f"the agent stopped early: {stop}")
        if self.ending.status == "ok":
            self._last_said = ""
        yield from map(self.say, self._message.take())
        if (used := reply.get("_meta", {}).get("quota", {}).get("token_count")) and not self.usage.tokens:
            yield self.spend(used["input_tokens"], used["output_tokens"], requests=0)

    def _judge(self, code: int, message: str, data: object) -> Report:
        status = 401 if code == _LOGIN_NEEDED else code if 400 <= code < 600 else None
        said = message.removeprefix("Internal error").lstrip(": ")  # JSON-RPC's name for any failure is no outage.
        failure = self.failure(f"{said}\n{data or ''}".strip() or message, status=status)
        return replace(failure, reason=f"{failure.reason} ({failure.fix})", fix=None) if failure.fix else failure
