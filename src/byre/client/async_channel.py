"""`channel`, for asyncio. Cancelling a call hangs up, which makes the daemon give up a wait."""

import asyncio
import json
import socket
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from typing import Any

from byre.client import channel
from byre.client.channel import Severed

_LONGEST_LINE = 1 << 30


async def exchange(line: bytes, env: Mapping[str, str] | None) -> AsyncGenerator[dict[str, Any], None]:
    sock = socket.socket(fileno=(await asyncio.to_thread(channel.connect, env)).detach())
    reader, writer = await asyncio.open_unix_connection(sock=sock, limit=_LONGEST_LINE)
    try:
        writer.write(line)
        with suppress(ConnectionError):
            while (received := await reader.readline()).endswith(b"\n"):
                yield json.loads(received)
        raise Severed
    finally:
        writer.close()


async def call(
    method: str,
    params: Mapping[str, Any],
    env: Mapping[str, str] | None = None,
    hear: Callable[[str, Any], None] = lambda method, params: None,
) -> Any:
    for line in channel.attempts(method, params):
        try:
            async with aclosing(exchange(line, env)) as messages:
                async for message in messages:
                    if "id" in message:
                        return channel.result_of(message)
                    hear(message["method"], message["params"])
        except Severed as severed:
            channel.raise_unless_retryable(method, severed)
            await asyncio.sleep(0.02)
    raise AssertionError("`attempts` raises when it runs out")


async def ask(method: str, /, **params: Any) -> Any:
    return await call(method, params)


async def follow(params: dict[str, Any], env: Mapping[str, str] | None = None) -> AsyncGenerator[dict[str, Any], None]:
    while True:
        try:
            async with aclosing(exchange(channel.request("events.follow", params), env)) as messages:
                async for message in messages:
                    if event := channel.event_in(message, params):
                        yield event
        except Severed:
            await asyncio.sleep(0.02)
