"""One answer of the scripted model."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from inspan.core.model.errors import BadCall

# Each CLI's own name for a tool, and for that tool's one argument. Codex reads files through its shell.
_SHELL_TOOLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "pi": ("bash", "command"),
    "opencode": ("bash", "command"),
    "gemini": ("run_shell_command", "command"),
}
_READ_TOOLS = {
    "claude": ("Read", "file_path"),
    "pi": ("read", "path"),
    "opencode": ("read", "filePath"),
    "gemini": ("read_file", "file_path"),
}


@dataclass(frozen=True)
class Turn:
    """What the scripted model does with one request: it says `text`, calls one tool, or fails."""

    text: str | None = None
    _: KW_ONLY
    shell: str | None = None
    """Run this command in the shell tool of whichever CLI is asking."""
    read: str | None = None
    """Read this file with the read tool of whichever CLI is asking."""
    tool: str | None = None
    """Call the tool of this name with `arguments`. For Codex, `namespace.name` names one in a namespace."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    input_tokens: int = 100
    output_tokens: int = 20
    finish_reason: str | None = None
    """End a chat completion with this, as some providers send "stop" after a tool call."""
    status: int | None = None
    """Fail with this HTTP status, and with `text` as the error's message."""
    headers: Mapping[str, str] = field(default_factory=dict)
    limit_until: float | None = None
    """Fail as the provider does at a usage limit that ends at this time, in seconds since the epoch."""
    hang: bool = False
    """Send nothing until the server closes."""
    cut: bool = False
    """Drop the connection before the answer is complete."""

    def __post_init__(self) -> None:
        actions = [self.shell, self.read, self.tool, self.status, self.limit_until, self.hang or None]
        given = sum(action is not None for action in actions)
        if given > 1 or (not given and self.text is None):
            raise BadCall("a Turn takes text, or one of shell, read, tool, status, limit_until and hang")


def tool_call(turn: Turn, harness: str | None) -> tuple[str, Mapping[str, Any]] | None:
    """The tool call as that CLI spells it."""
    if turn.tool is not None:
        return turn.tool, turn.arguments
    if turn.shell is None and turn.read is None:
        return None
    if harness not in _SHELL_TOOLS:
        raise BadCall("`shell` and `read` need a CLI that was set up by agent_env; name the `tool` instead")
    if turn.read is not None and harness in _READ_TOOLS:
        name, argument = _READ_TOOLS[harness]
        return name, {argument: turn.read}
    name, argument = _SHELL_TOOLS[harness]
    return name, {argument: turn.shell if turn.read is None else shlex.join(["cat", turn.read])}
