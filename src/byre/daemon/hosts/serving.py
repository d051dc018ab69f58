"""This machine as a host. It serves only its own sessions, so two machines may list each other."""

import asyncio
import os
import secrets
from collections.abc import Coroutine
from typing import Any

import msgspec
from msgspec import structs

from byre import __version__
from byre.api import parameters as p
from byre.api.hosts import Bridge
from byre.api.operations import OPERATIONS
from byre.api.tasks import ListTasks
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed
from byre.daemon.dispatch import Caller, Dispatcher, decode
from byre.daemon.guard_rail import GuardRail
from byre.daemon.hosts import protocol
from byre.daemon.hosts.link import Link, Stream
from byre.daemon.hosts.remote_viewer import RemoteViewer
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.store.journal import Journal

_OPENINGS: msgspec.json.Decoder[protocol.Opening] = msgspec.json.Decoder(protocol.Opening)
_LONGEST_START = 3600.0


class Serving:
    def __init__(self, registry: Registry, journal: Journal, events: Events, guard: GuardRail, own: Dispatcher) -> None:
        """`own` has the handlers that know nothing of hosts."""
        # After damage, the numbers of events are no longer those that another machine has seen.
        home = None if journal.replaced else msgspec.convert(journal.meta.get("home"), str | None)
        self.greeting = protocol.Greeting(__version__, home or secrets.token_hex(8), secrets.token_hex(8))
        self._registry = registry
        self._journal = journal
        self._events = events
        self._guard = guard
        self._dispatcher = own
        self._own = own.table
        self._parents: dict[str, str] = {}  # By the key of each recent call, the agent that made it.

    async def hosts_bridge(self, params: Bridge, caller: Caller) -> None:
        if not caller.connection or (incoming := caller.connection.take_descriptor()) is None:
            raise ByreError("invalid", "a bridge needs descriptors, passed with the request; use `byre bridge`")
        if (outgoing := caller.connection.take_descriptor()) is None:  # One socket serves both ways.
            outgoing = os.dup(incoming)
        self._journal.put("meta", "home", self.greeting.home)

        def accept(stream: Stream) -> None:
            stream.on_message = lambda data: self._open(stream, _OPENINGS.decode(data), caller.pid)

        link = Link(incoming, outgoing, accept)
        try:
            link.write(self.greeting.encode())
            await self._own["sessions.list"](p.List(origin=params.origin), caller)
            await asyncio.shield(link.ended)
        finally:
            link.close()

    def _open(self, stream: Stream, opening: protocol.Opening, bridge: int) -> None:
        def notify(method: str, params: object) -> None:
            stream.send(protocol.Notification(method, params))

        caller = Caller(bridge, notify, agent=getattr(opening, "agent", None))
        stream.on_message = lambda data: None
        match opening:
            case protocol.Follow(since):
                stream.on_close = self._answering(stream, self._follow(stream, since)).cancel
            case protocol.Join():
                self._answering(stream, self._join(stream, opening, caller))
            case protocol.Call(method):
                task = self._answering(stream, self._call(stream, opening, caller))
                if method in OPERATIONS and OPERATIONS[method].waits:
                    stream.on_close = task.cancel

    def _answering(self, stream: Stream, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def conclude(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                if isinstance(error, ByreError):
                    stream.send(protocol.Refusal(**error.to_json()))
                stream.close()

        task = self._dispatcher.tasks.spawn(work)
        task.add_done_callback(conclude)
        return task

    async def _join(self, stream: Stream, join: protocol.Join, caller: Caller) -> None:
        tasks = self._dispatcher.tasks
        viewer = RemoteViewer(stream, join.size, lambda viewer: self._own.seat(join.session, viewer, caller), tasks)
        await viewer.join(structs.replace(join.request, wish="watch") if self._guard.is_agent(caller) else join.request)

    async def _call(self, stream: Stream, call: protocol.Call, caller: Caller) -> None:
        if (operation := OPERATIONS.get(call.method)) is None:
            raise ByreError("unsupported", f"byre {__version__} has no operation {call.method!r}; upgrade it there")
        if operation.local or operation.streams or call.method.startswith("hosts."):
            raise ByreError("forbidden", f"{call.method} works only on its own machine")
        launch = call.params.get("create") or call.params
        if isinstance(launch, dict) and isinstance(cwd := launch.get("cwd"), str) and "\0" not in cwd:
            launch["cwd"] = await asyncio.to_thread(_folder, cwd)
        params = decode(operation, call.params)
        if caller.agent and (key := launch.get("key")):
            self._parents[key] = caller.agent
            # Not at the call's end: one that is given up may still be making its session.
            self._dispatcher.tasks.later(_LONGEST_START, lambda: self._parents.pop(key, None))
        result = await self._dispatcher.perform(operation, params, caller)
        stream.send(protocol.Answer(result, 0 if operation.reads else self._events.published))
        stream.close()

    def on_changed(self, signal: Changed) -> None:
        """Before its program starts: a shell that an agent has started here acts for that agent."""
        record = signal.session.record
        if record.key in self._parents and record.parent is None:
            signal.session.set_parent(self._parents[record.key])

    async def _follow(self, stream: Stream, since: int | None) -> None:
        events = self._events
        requests: Any = await self._own["requests.list"](p.Nothing(), Caller())
        tasks: Any = await self._own["tasks.list"](ListTasks(all=True), Caller())
        sessions, now = [session.shown for session in self._registry], events.last
        snapshot = msgspec.Raw(msgspec.json.encode(protocol.Snapshot(sessions, requests, now, tasks)))
        await self._journal.committed()
        while since is not None and since < now and (page := await events.page(since)):
            since = min(page[-1].seq, now)
            await self._send_news(stream, [event for event in page if event.seq <= now], since)
        stream.send(snapshot)
        async for page in events.follow(now):
            if page[0].type == "reload":  # It fell behind all that is kept, and must begin again.
                break
            await self._send_news(stream, page, page[-1].seq)
        stream.close()

    async def _send_news(self, stream: Stream, events: list[Event], seq: int) -> None:
        stream.send(protocol.News(list(filter(_is_own, events)), seq))
        await stream.drain()


def _is_own(event: Event) -> bool:
    if event.session is None and event.type.startswith(("task.", "notice")):
        return msgspec.json.decode(event.data)["host"] is None
    return bool(event.session) and "/" not in (event.session or "")


def _folder(typed: str) -> str:
    return os.path.realpath(os.path.join(os.path.expanduser("~"), os.path.expanduser(typed)))
