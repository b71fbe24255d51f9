"""Which flags are settings, for which commands, and which of them a file that comes with a clone may set."""

from __future__ import annotations

from collections.abc import Collection

MAKE_RUNS = ("run", "ask", "audit", "lane start", "lane adopt", "backlog", "memory distill")
READ_NONE = (
    "resume",
    "answer",
    "tell",
    "attach",
    "cancel",
    "rm",
    "gc",
    "lane allow",
    "lane amend",
    "init",
    "settings",
    "skill",
)
"""A run keeps what it was made with, whatever has become of the files."""
ONLY_LOOK = ("status", "wait", "logs", "lane show", "report", "cost", "doctor", "memory hook")
"""A mistake in a file must not keep anyone from seeing their runs, nor an agent's session from starting."""

SANDBOX = ("sandbox", "allow-write", "allow-read", "env", "allow-host")
LANES = ("lane start", "lane adopt", "backlog")
_CLUSTER = ("run", "memory distill", *LANES)
SHARED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("worker", "concurrency", "max-launches", "max-cost", "max-tokens"), MAKE_RUNS),
    **dict.fromkeys(("max-time", "no-wait", "notify"), MAKE_RUNS),
    **dict.fromkeys(SANDBOX, MAKE_RUNS),
    "verify": ("ask", "audit", *LANES),
    "reviewer": ("audit", *LANES),
    **dict.fromkeys(("setup", "copy", "base", "until", "github", "builder", "rounds", "repairs", "approve"), LANES),
    **dict.fromkeys(("timeout", "checks-timeout", "checks-settle", "all-comments"), LANES),
    **dict.fromkeys(("temporal", "queue"), (*_CLUSTER, "host")),
    **dict.fromkeys(("blobs", "lost-after"), _CLUSTER),
    "send": LANES,
    "store": ("memory", "ui", "mcp", "lane start", "backlog"),
    "semantic": ("memory", "ui", "mcp"),
    "daily-cost": ("backlog",),
    **dict.fromkeys(("focus", "top", "markdown", "sarif", "since", "fail-on"), ("audit",)),
    **dict.fromkeys(("max-iterations", "lm", "sub-lm", "include", "read-only", "quiet", "verbose"), ("ask",)),
    **dict.fromkeys(("port", "no-open"), ("ui",)),
    "no-workflows": ("mcp",),
    "slots": ("host",),
}
"""The keys that may stand outside a table, and the commands that take them from there. Others need a table."""

OF_ONE_CALL = frozenset(
    {"help", "id", "repo", "workspace", "issue", "pr", "handoff", "prompt", "resume", "undo", "list", "fresh"}
    | {"task", "label", "all", "digest", "as", "continue"}
)
"""These say what a call is about, so they are never settings."""

WORKERS = ("worker", "builder", "reviewer")
COMMANDS = ("setup", "verify")

LIMITS = (
    "max-launches",
    "max-cost",
    "max-tokens",
    "max-time",
    "max-iterations",
    "concurrency",
    "rounds",
    "repairs",
    "top",
)
"""A project may set these, but not above the user's own."""
GUARDS = ("sandbox", "approve", "read-only", "no-workflows")
"""A project may turn these on, and never off."""
PATHS = ("store", "workdir", "markdown", "sarif", "copy")
"""A project may name only what is inside it."""
HARMLESS = frozenset(
    {*COMMANDS, "base", "github", "part-of", "timeout", "checks-timeout", "no-wait"}
    | {"focus", "fail-on", "semantic", "limit", "max-chars", "quiet", "verbose"}
)
"""A project may set these freely. A flag that is named nowhere here is the user's alone."""


def is_among(command: str, commands: Collection[str]) -> bool:
    """Whether `commands` has it, or its group."""
    return command in commands or command.partition(" ")[0] in commands


def opposite(key: str) -> str:
    """The flag that leaves a setting out of one call."""
    return key.removeprefix("no-") if key.startswith("no-") else f"no-{key}"


def idle(command: str, typed: Collection[str], settings: Collection[str]) -> set[str]:
    """The keys that have no meaning beside the call's other flags. Typed, they would be a mistake."""
    present, keys = {*typed, *settings}, set()
    if command == "audit" and "fix" not in present:
        keys |= {"verify", "reviewer", "top", "commit"}
    if command == "audit fix":  # The run has the rest.
        keys |= {*settings} - {"verify", "reviewer", "commit"}
    if command in _CLUSTER and "temporal" not in present:
        keys |= {"blobs", "queue", "lost-after", "send"}
    if "daily-cost" in present:
        keys.add("max-cost")
    if "pr" in typed:
        keys.add("base")
    if command == "ask":
        if "read-only" in present:
            keys.add("verify")
        if {"worker", "resume", "continue"} & set(typed):
            keys |= {"lm", "sub-lm"}
        if "quiet" in typed or "verbose" in typed:
            keys |= {"quiet", "verbose"}
    return keys
