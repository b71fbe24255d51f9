"""Who said what in one record. The three formats share no record type, so one table serves them all."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from inspan.memory.transcripts.records import Record

Role = Literal["user", "assistant", "tool call", "tool output"]

# Text that a harness sends in the user's name.
_INJECTED = re.compile(
    r"\s*(?:<(?:command-(?:name|message)|local-command-\w+|task-notification|environment_context|user_instructions"
    r"|turn_aborted|ide_\w+|skill|subagent_notification)>|\[Request interrupted|# AGENTS\.md instructions)"
)
_SHELL = re.compile(r"\s*<(?:bash-(?:input|stdout|stderr)|user_shell_command)>")
_REMINDER = re.compile(r"<system-reminder>.*?(?:</system-reminder>|\Z)", re.DOTALL)


class Said(NamedTuple):
    role: Role
    text: str


def said(record: Record) -> list[Said]:
    """Nothing for a record of an unknown type or shape."""
    try:
        read = _READERS.get(record["type"])
        return [each for each in read(record) if each.text.strip()] if read else []
    except (KeyError, TypeError, AttributeError, RecursionError):
        return []


def _claude_message(record: Record) -> Iterator[Said]:
    if not any(record.get(flag) for flag in ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")):
        yield from _content(record["type"], record["message"]["content"]) if _from_a_person(record) else ()


def _claude_attachment(record: Record) -> Iterator[Said]:
    attachment = record["attachment"]
    if attachment["type"] == "queued_command" and _from_a_person(attachment) and not record.get("isSidechain"):
        yield from _content("user", attachment["prompt"])


def _from_a_person(record: Record) -> bool:
    return (record.get("origin") or {}).get("kind") in ("human", None)


def _codex(record: Record) -> Iterator[Said]:
    """Codex repeats each message as an `event_msg`; only `response_item` is read."""
    item = record["payload"]
    if item["type"] == "message" and item["role"] in ("user", "assistant"):
        sources = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_metadata") or []
        injected = {n for n, each in enumerate(sources) if (each.get("provenance") or {}).get("type") == "harness"}
        content = item["content"]
        yield from _content(
            item["role"], [c for n, c in enumerate(content) if n not in injected] if injected else content
        )
    elif item["type"] in ("function_call", "custom_tool_call"):
        yield _call(item["name"], item.get("arguments", item.get("input")))
    elif item["type"] in ("function_call_output", "custom_tool_call_output"):
        yield Said("tool output", _text(item["output"]))


def _pi(record: Record) -> Iterator[Said]:
    message = record["message"]
    if message["role"] in ("user", "assistant"):
        yield from _content(message["role"], message["content"])
    elif message["role"] == "toolResult":
        yield Said("tool output", _text(message["content"]))
    elif message["role"] == "bashExecution":
        yield _call("bash", {"command": message["command"]})
        yield Said("tool output", _text(message.get("output")))


def _content(role: Role, content: Any) -> Iterator[Said]:
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
        if block["type"] in ("tool_use", "toolCall"):
            yield _call(block["name"], block.get("input", block.get("arguments")))
        elif block["type"] == "tool_result":
            yield Said("tool output", _text(block.get("content")))
        elif "text" in block and role == "assistant":
            yield Said(role, block["text"])
        elif "text" in block and not _INJECTED.match(text := _REMINDER.sub("", block["text"])):
            yield Said("tool output" if _SHELL.match(text) else role, text)


def _call(name: str, arguments: Any) -> Said:
    """Arguments as plain text: JSON's escapes would hide both quotes and secrets."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        try:
            arguments = json.loads(arguments)
        except ValueError:
            return Said("tool call", f"{name} {arguments}")
    if isinstance(arguments, dict):
        arguments = "\n".join(f"{key}: {value}" for key, value in arguments.items())
    return Said("tool call", f"{name} {arguments}")


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("output") or content.get("content"))
    return content if isinstance(content, str) else ""


_READERS: dict[str, Callable[[Record], Iterator[Said]]] = {
    "user": _claude_message,
    "assistant": _claude_message,
    "attachment": _claude_attachment,
    "response_item": _codex,
    "message": _pi,
}
