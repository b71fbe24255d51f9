"""A door for agents: the MCP server (`server`, which needs the extra `mcp`), and a skill (`SKILL.md`)."""
