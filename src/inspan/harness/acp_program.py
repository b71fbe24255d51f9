"""The program behind the `acp` worker: a client that gives an agent the prompt from stdin, and prints what it does."""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, Agent, Client, RequestError, schema, spawn_agent_process
from pydantic import BaseModel

LONGEST_LINE = 32 * 2**20
_CHANGING = ("edit", "delete", "move", "execute", "switch_mode")


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}, default=_plain), flush=True)


def _plain(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


class Onlooker:
    """It offers no files and no terminal, so the agent uses its own tools."""

    def __init__(self, *, read_only: bool) -> None:
        self._read_only = read_only
        self.has_prompted = False

    async def session_update(self, session_id: str, update: BaseModel, **_: object) -> None:
        if self.has_prompted:  # Before that, a session that is loaded replays its past.
            emit("update", update=update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        """Never for always: an agent would write that in the user's settings."""
        wanted = "reject_once" if self._read_only and tool_call.kind in _CHANGING else "allow_once"
        choice = next((option for option in options if option.kind == wanted), None)
        emit("permission", call=tool_call, granted=choice is not None and wanted == "allow_once")
        if choice is None:
            return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
        outcome = schema.AllowedOutcome(outcome="selected", option_id=choice.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)


async def open_session(agent: Agent, options: argparse.Namespace) -> str:
    greeting = await agent.initialize(PROTOCOL_VERSION, client_info=schema.Implementation(name="inspan", version="1"))
    able = greeting.agent_capabilities or schema.AgentCapabilities()
    sessions = able.session_capabilities or schema.SessionCapabilities()
    where: dict[str, Any] = {"cwd": str(Path.cwd()), "mcp_servers": []}
    if sessions.additional_directories is not None:
        where["additional_directories"] = options.folder

    way = "fork" if sessions.fork is not None else "load" if able.load_session else None
    if (session := options.session) is None:
        session = (await agent.new_session(**where)).session_id
    elif way == "fork":
        session = (await agent.fork_session(session_id=session, **where)).session_id
    else:
        await agent.load_session(session_id=session, **where)
    if way:
        emit("session", id=session, way=way, folder=str(Path(os.environ["INSPAN_PROMPT_FILE"]).parent))
    return str(session)


async def converse(options: argparse.Namespace, prompt: str) -> None:
    onlooker = Onlooker(read_only=os.environ["INSPAN_ACCESS"] == "read")
    connection = spawn_agent_process(
        cast(Client, onlooker),
        *options.command,
        env=os.environ,
        transport_kwargs={"limit": LONGEST_LINE},
        use_unstable_protocol=True,  # For forks.
    )
    async with connection as (agent, _):
        try:
            session = await open_session(agent, options)
            onlooker.has_prompted = True
            reply = await agent.prompt(session_id=session, prompt=[schema.TextContentBlock(type="text", text=prompt)])
        except RequestError as error:
            emit("error", code=error.code, message=str(error), data=error.data)
        else:
            emit("result", reply=reply)


async def serve(options: argparse.Namespace, prompt: str) -> None:
    talk = asyncio.create_task(converse(options, prompt))
    # The agent is signalled too. Were this process to end first, so would the sandbox, and the agent's grace with it.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, talk.cancel)
    try:
        await talk
    except (asyncio.CancelledError, ConnectionError):
        sys.exit(1)
    except OSError as error:
        emit("unstartable", reason=f"cannot start {options.command[0]}: {error.strerror}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--session")
    parser.add_argument("--folder", action="append", default=[])
    parser.add_argument("command", nargs="+")
    asyncio.run(serve(parser.parse_args(), sys.stdin.buffer.read().decode(errors="replace")))


if __name__ == "__main__":
    main()
