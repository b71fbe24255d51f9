"""The MCP server. It has no tool that answers a decision, keeps a note, or widens a budget or a lane's authority."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from inspan import InspanError
from inspan._secrets import masked
from inspan._threads import in_thread
from inspan.mcp import replies
from inspan.mcp.allowance import Allowance
from inspan.mcp.following import Following
from inspan.mcp.policy import Policy
from inspan.mcp.remembering import Remembering
from inspan.mcp.starting import Starting

_INSTRUCTIONS = """\
inspan runs durable workflows, audits, lanes and backlogs on headless coding agents, and keeps a project's notes. A \
run goes on in the background: start it, then call `wait` until it stops. Report its state as given; only `done` is \
success. Decisions, higher limits and keeping a note are the person's: give them the blocker's `next` command, and \
do not run it yourself. By default a run holds all that is left of the person's spending ceiling, and it keeps that \
share while it waits for a person. To leave some for other runs, start it with a smaller `max_launches`, `max_cost` \
or `max_tokens`. `inspan skill` prints how to write a workflow."""
_ERROR_CHARS = 4000


class _Server(MCPServer[Any]):
    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        """Errors are cut here, because the SDK's own repeat the caller's input at any length."""
        try:
            await self._refuse_unknown(name, arguments)
            return await super().call_tool(name, arguments, context)
        except ToolError as error:
            error.args = (masked(str(error))[:_ERROR_CHARS].encode(errors="replace").decode(),)
            raise

    async def _refuse_unknown(self, name: str, arguments: dict[str, Any]) -> None:
        """The SDK would drop them, and a misspelt limit would be no limit."""
        for tool in await self.list_tools():
            known = tool.input_schema["properties"]
            if tool.name == name and (unknown := [each for each in arguments if each not in known]):
                raise ToolError(f"{name} takes only {', '.join(known)}; it does not take {', '.join(unknown)}")


def serve(policy: Policy) -> None:
    """Serve on stdin and stdout until the client closes them. The runs go on."""
    allowance = Allowance(policy.project, policy.options)
    starting, following, memory = Starting(policy, allowance), Following(policy, allowance), Remembering(policy.store)
    reading: list[Callable[..., Any]] = [following.status, following.wait, following.logs]
    reading += [memory.memory_search, memory.memory_context]
    changing: list[Callable[..., Any]] = [starting.start_workflow] if policy.workflows else []
    changing += [starting.start_audit, starting.fix_findings]
    changing += [starting.start_lane, starting.start_backlog, starting.resume]
    changing += [starting.tell, following.cancel, memory.memory_propose]
    server = _Server("inspan", instructions=_INSTRUCTIONS, version=version("inspan"), log_level="WARNING")
    for tool in (*changing, *reading):
        server.add_tool(
            _bounded(tool),
            description=" ".join((tool.__doc__ or "").split()),
            annotations=ToolAnnotations(read_only_hint=tool in reading),
            structured_output=False,
        )
    server.run()


def _bounded(tool: Callable[..., Any]) -> Callable[..., Any]:
    """The tool, off the event loop, with a reply of compact JSON and errors that the agent gets to read."""

    def threaded(**arguments: Any) -> Awaitable[Any]:
        # Shielded, because the SDK cancels again and again until a call gives way, and a thread cannot.
        return asyncio.shield(in_thread(tool, **arguments))

    awaitable = tool if inspect.iscoroutinefunction(tool) else threaded

    @functools.wraps(tool)
    async def call(**arguments: Any) -> str:
        try:
            reply = await awaitable(**arguments)
        except (InspanError, OSError) as error:
            raise ToolError(str(error)) from None
        return await asyncio.shield(in_thread(replies.encoded, reply))

    return call
