"""An MCP server on standard input and output. Its tools come from the table of operations."""

import asyncio
import json
import os
from typing import Any

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from byre import __version__
from byre.api.operation import Operation
from byre.api.operations import OPERATIONS
from byre.api.tasks import ANY_HOST, TaskOptions
from byre.client import async_channel, channel
from byre.model.errors import ByreError

_TOOLS = {operation.tool: operation for operation in OPERATIONS.values() if operation.tool}
_WITHHELD = ("origin", "key", "env", "create", "stamp", "raw", "colour", "like")
# What suits an agent better than the operation's own default. Hosts give up on a tool after a minute or so.
_DEFAULTS: dict[str, Any] = {"headless": True, "wait": True, "timeout": 50}
_INSTRUCTIONS = """\
Start other coding agents and work with them: start_session, then send, which returns the turn with its reply.
A turn with no outcome is still running: call wait_for_turn with its id. One with a request waits for the user,
who settles it with `byre inbox`; you cannot. Close the sessions that you no longer need.
For work that should go on unattended, in a worktree and with a check, use add_task. Only the user merges its result."""


def _defaults(operation: Operation) -> dict[str, Any]:
    """A task's `timeout` limits its work, not the call."""
    return {} if issubclass(operation.takes, TaskOptions) else _DEFAULTS


def _tool(name: str, operation: Operation) -> types.Tool:
    defaults = _defaults(operation)
    whole = msgspec.json.schema(operation.takes)["$defs"][operation.takes.__name__]
    properties = {
        key: schema | ({"default": defaults[key]} if key in defaults else {})
        for key, schema in whole["properties"].items()
        if key not in _WITHHELD
    }
    schema = {"type": "object", "properties": properties, "required": whole["required"], "additionalProperties": False}
    hints = types.ToolAnnotations(read_only_hint=operation.reads)
    return types.Tool(name=name, description=operation.does, input_schema=schema, annotations=hints)


async def _list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_tool(name, operation) for name, operation in _TOOLS.items()])


def _params(operation: Operation, given: dict[str, Any]) -> dict[str, Any]:
    if withheld := [key for key in given if key in _WITHHELD]:
        raise ByreError("invalid", f"{operation.tool} takes no {withheld[0]}")
    # Hosts trim the environment of their servers, so a child inherits from the session that asks, if there is one.
    added: dict[str, Any] = _defaults(operation) | {
        "key": channel.new_key(),
        "origin": channel.origin() | {"inherit": True},
        "cwd": ".",
    }
    params = {key: value for key, value in added.items() if key in operation.takes.__struct_fields__} | given
    if isinstance(cwd := params.get("cwd"), str) and params.get("host") is None:
        params["cwd"] = os.path.realpath(cwd)
    elif (
        issubclass(operation.takes, TaskOptions) and isinstance(cwd, str) and (cwd == "." or params["host"] == ANY_HOST)
    ):
        params |= {"cwd": None, "like": os.path.realpath(cwd)}
    return params


async def _call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
    try:
        if (operation := _TOOLS.get(call.name)) is None:
            raise ByreError("invalid", f"there is no tool {call.name!r}; there are {', '.join(_TOOLS)}")
        result = await async_channel.call(operation.name, _params(operation, call.arguments or {}))
    except ByreError as error:
        return types.CallToolResult(content=[types.TextContent(type="text", text=str(error))], is_error=True)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=json.dumps(result, ensure_ascii=False))],
        structured_content=result if isinstance(result, dict) else {"result": result},
    )


async def _serve() -> None:
    server = Server(
        "byre", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=_list_tools, on_call_tool=_call_tool
    )
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def serve() -> None:
    asyncio.run(_serve())
