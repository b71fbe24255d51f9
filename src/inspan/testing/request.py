"""A request to the scripted model, read the same way whichever API it came by."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, Literal, TypeAlias

Api: TypeAlias = Literal["anthropic", "responses", "chat", "gemini"]
Json: TypeAlias = dict[str, Any]

_TEXT_KEYS = ("text", "content", "output", "parts", "functionResponse", "response", "error")


@dataclass(frozen=True)
class Request:
    api: Api
    harness: str | None
    """The CLI that sent it, if `agent_env` set that CLI up."""
    model: str
    body: Json = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    """By their names in lower case."""

    @property
    def text(self) -> str:
        """The whole conversation, earlier turns and tool results included."""
        return "\n".join(text for _, text in self._conversation)

    @property
    def prompt(self) -> str:
        """The latest prompt, with whatever context the CLI put beside it."""
        backwards = reversed(self._conversation[: self._after_prompt])
        return "\n".join(reversed([text for _, text in takewhile(lambda said: said[0] == "user", backwards)]))

    @property
    def results(self) -> list[str]:
        """What each tool call since the latest prompt returned."""
        return [text for role, text in self._conversation[self._after_prompt :] if role == "tool"]

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        groups = self.body.get("tools") or ()
        tools = [tool for group in groups for tool in group.get("functionDeclarations", [group])]
        return [tool.get("function", tool).get("name") or tool.get("type", "") for tool in tools]

    @property
    def _after_prompt(self) -> int:
        return max((index + 1 for index, (role, _) in enumerate(self._conversation) if role == "user"), default=0)

    @cached_property
    def _conversation(self) -> list[tuple[str, str]]:
        messages = self.body.get("messages") or self.body.get("input") or self.body.get("contents") or ()
        if isinstance(messages, str):
            return [("user", messages)]
        return [said for message in messages for said in _read_message(message)]


def _read_message(message: Json) -> Iterator[tuple[str, str]]:
    content = message.get("content") or message.get("parts")
    blocks = content if isinstance(content, list) else ()
    results = [block for block in blocks if block.get("type") == "tool_result" or "functionResponse" in block]
    if results:
        yield from (("tool", _text(block)) for block in results)
    elif message.get("type", "").endswith("_call_output"):
        yield "tool", _text(message)
    elif message.get("role") not in ("system", "developer"):
        yield message.get("role", "assistant"), _text(message)


def _text(value: object) -> str:
    if isinstance(value, dict):
        return _text([value[key] for key in _TEXT_KEYS if key in value])
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return value if isinstance(value, str) else ""
