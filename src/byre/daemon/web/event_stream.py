"""Events as server-sent events, or over a WebSocket: a browser allows only six HTTP streams among all its tabs."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web
from msgspec import structs

from byre.api.operations import OPERATIONS
from byre.api.parameters import Follow
from byre.daemon.dispatch import Caller, Dispatcher
from byre.daemon.web.gate import PROTOCOL
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.system.tasks import TaskGroup

_BEAT_EVERY = 10.0  # Silence for longer tells a client that the link is dead, and makes a proxy close it.


async def serve(request: web.Request, dispatcher: Dispatcher, follow: Follow) -> web.StreamResponse:
    if (last := request.headers.get("Last-Event-ID")) is not None:
        if not (last.isascii() and last.isdecimal() and len(last) < 19):
            raise ByreError("invalid", "Last-Event-ID must be the number of an event")
        follow = structs.replace(follow, since=int(last))
    stream = _Socket() if request.headers.get("Upgrade", "").lower() == "websocket" else _Stream()
    news: list[Event] = []
    following, opened = asyncio.Event(), asyncio.Event()

    def notify(method: str, params: object) -> None:
        following.set()
        if isinstance(params, Event):
            news.append(params)

    async def drain() -> None:
        await opened.wait()
        with suppress(ConnectionError):
            await stream.send(news)
        news.clear()

    async def keep_open() -> None:
        await following.wait()  # Until then it may be refused, with a status of its own.
        with suppress(ConnectionError):
            await stream.response.prepare(request)
            opened.set()
            while await stream.beat():
                pass

    caller = Caller(notify=notify, drain=drain)
    tasks = TaskGroup(dispatcher.tasks)
    try:
        work = tasks.spawn(dispatcher.perform(OPERATIONS["events.follow"], follow, caller)), tasks.spawn(keep_open())
        done, _ = await asyncio.wait(work, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        tasks.cancel()
    return stream.response


class _Stream:
    def __init__(self) -> None:
        self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})

    async def send(self, events: list[Event]) -> None:
        lines = (b"id: %d\ndata: %s\n\n" % (event.seq, msgspec.json.encode(event)) for event in events)
        await self.response.write(b"".join(lines))

    async def beat(self) -> bool:
        await self.response.write(b":\n\n")
        await asyncio.sleep(_BEAT_EVERY)
        return True


class _Socket:
    def __init__(self) -> None:
        self.response = web.WebSocketResponse(protocols=[PROTOCOL], compress=False, max_msg_size=1024)

    async def send(self, events: list[Event]) -> None:
        await self.response.send_str(msgspec.json.encode(events).decode())

    async def beat(self) -> bool:
        await self.response.send_str("[]")
        with suppress(TimeoutError):
            await self.response.receive(_BEAT_EVERY)
        return not self.response.closed
