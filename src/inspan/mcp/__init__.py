"""A door for agents: the MCP server (`inspan.mcp.server`, which needs the extra `mcp`), and a skill."""

from pathlib import Path

__all__ = ["skill"]


def skill() -> str:
    """The text of `SKILL.md`."""
    return Path(__file__).with_name("SKILL.md").read_text("utf-8")
