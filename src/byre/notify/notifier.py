"""Delivers each notice, from this machine or a host, to the channels that want it. Channels run independently."""

import asyncio
import importlib
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from urllib.parse import quote

import msgspec
from msgspec import structs

from byre.agents.environment import login_environment
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.signals import Alert, Signals
from byre.model.errors import ByreError
from byre.model.events import Event
from byre.model.names import one_line
from byre.model.notice import STALE_AFTER, ChannelRecord, Notice
from byre.notify import network, programs
from byre.notify.pauses import Pauses
from byre.store.journal import Journal
from byre.system import installation
from byre.system.tasks import TaskGroup

log = logging.getLogger(__name__)

_KEY = "channel "
_REPLAYED_EVENTS = 200  # The last daemon may have died between a notice and its delivery.
_LAPSED = "its subscription has lapsed; opening the page on that device renews it"
_MOST_WAITING = 50


class Notifier:
    def __init__(
        self,
        journal: Journal,
        events: Events,
        page: Callable[[], str | None],
        signals: Signals,
        registry: Registry,
        tasks: TaskGroup,
    ) -> None:
        """`page` gives the page's address, if any."""
        self._journal = journal
        self._events = events
        self._page = page
        self._signals = signals
        self._tasks = tasks
        meta = journal.meta
        records = (msgspec.convert(body, ChannelRecord) for key, body in meta.items() if key.startswith(_KEY))
        self.channels = {record.channel.name: record for record in records}
        self._pauses = Pauses()
        self._push_key: str | None = meta.get("push key")
        self._since = max(meta.get("notified", events.last), events.last - _REPLAYED_EVENTS)
        self._in_order: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._waiting: Counter[str] = Counter()
        self._registry = registry
        self._login: asyncio.Task[dict[str, str]] | None = None
        self._credentials: dict[str, dict[str, str]] = {}  # By channel: its variables, with a proxy's password.

    def learn_credentials(self, record: ChannelRecord, *environments: Mapping[str, str]) -> None:
        self._credentials[record.channel.name] = network.with_credentials(record.variables, environments)

    def keep(self, record: ChannelRecord) -> None:
        if not self.channels:
            self._journal.put("meta", "notified", self._events.last)
        self.channels[record.channel.name] = record
        self._journal.put("meta", _KEY + record.channel.name, record, durable=True)
        self._preload(record)

    def drop(self, name: str) -> None:
        self._credentials.pop(name, None)
        if self.channels.pop(name, None):
            self._journal.put("meta", _KEY + name, None, durable=True)

    async def push_key(self) -> str:
        """Generated once, since a new key would invalidate every subscription."""
        if self._push_key is None:
            key = await asyncio.to_thread(lambda: importlib.import_module("byre.notify.push").new_key())
            self._push_key = self._push_key or key
            self._journal.put("meta", "push key", self._push_key, durable=True)
        return self._push_key

    def _preload(self, record: ChannelRecord) -> None:
        """Import the channel's modules now: byre may be upgraded or removed before the first notice."""
        if record.channel.kind not in ("terminal", "desktop", "command"):
            self._tasks.spawn(_load("byre.notify.web", *["byre.notify.push"] * bool(record.subscription)))

    async def follow(self) -> None:
        for record in self.channels.values():
            self._preload(record)
        async for events in self._events.follow(min(self._since, self._events.published)):
            notices = [notice for event in events if self.channels and (notice := _notice_in(event))]
            if notices:
                # Committed before sending, so that no notice is sent twice if the daemon dies.
                self._journal.put("meta", "notified", events[-1].seq)
                await self._journal.committed()
            for notice in notices:
                for name, record in self.channels.items():
                    if notice.occasion in record.channel.on and self._waiting[name] < _MOST_WAITING:
                        self._waiting[name] += 1
                        self._tasks.spawn(self._send_in_order(record, notice))

    async def _send_in_order(self, record: ChannelRecord, notice: Notice) -> None:
        name = record.channel.name
        async with self._in_order[name]:
            self._waiting[name] -= 1
            if self.channels.get(name) is record:
                await self.send(record, notice, retry=True)

    async def send(self, record: ChannelRecord, notice: Notice, *, retry: bool) -> None:
        """A failure is stored as the channel's `problem`."""
        channel, before, subscription = record.channel, record.channel.problem, record.subscription
        try:
            await self._deliver(record, notice if channel.text else structs.replace(notice, text=""), retry)
            channel.problem = ""
        except ByreError as error:
            log.warning("channel %s: %s", channel.name, error)
            channel.problem = str(error)
            if subscription and error.code == "not_found" and record.subscription is subscription:
                record.subscription, channel.problem = None, _LAPSED
        if channel.problem != before and self.channels.get(channel.name) is record:
            self.keep(record)

    async def _deliver(self, record: ChannelRecord, notice: Notice, retry: bool) -> None:
        page, kind = self._page(), record.channel.kind
        place = "#/tasks" if notice.is_about_tasks else f"#/session/{quote(notice.session)}" * bool(notice.session)
        link = page and f"{page}/{place}"
        if kind == "terminal":
            text = f"{notice.title}: {notice.body}"
            self._events.emit("alert", None, {"text": text})  # For dashboards.
            self._signals.emit(Alert(text))
        elif kind == "desktop":
            await programs.desktop(record.variables, notice)
        elif kind == "command":
            await programs.command(record.command, await self._variables(record), notice, link)
        elif kind == "push" and not record.subscription:
            raise ByreError("missing", _LAPSED)
        else:
            await _load("byre.notify.web")
            from byre.notify import web

            options = web.Options(await self._variables(record), retry, self._pauses)
            if record.subscription:
                await web.push(record.subscription, await self.push_key(), notice, link, options)
            else:
                await (web.ntfy if kind == "ntfy" else web.webhook)(record.url, notice, link, options)

    async def _variables(self, record: ChannelRecord) -> Mapping[str, str]:
        """The variables of whoever added the channel. For one that has none stored, the log-in environment's."""
        if not record.variables:
            return network.usable(network.variables_in(await self._login_environment()))
        name = record.channel.name
        if network.lacking_credentials(self._credentials.get(name, record.variables)):
            known = self._credentials.get(name, {})
            run_environments = [session.env for session in self._registry if session.env]
            self.learn_credentials(record, known, await self._login_environment(), *run_environments)
        variables = self._credentials.get(name, record.variables)
        if not record.url:  # A command may not need the network, so missing credentials are no error.
            return {name: value.replace(network.HIDDEN, "") for name, value in variables.items()}
        if (variable := network.proxy_variable(record.url, variables)) in network.lacking_credentials(variables):
            raise ByreError(
                "missing",
                f"byre never stores the password in {variable}, and has not seen it since it started; "
                "export it in your shell's profile, or start any session from a shell that has it",
            )
        return variables

    async def _login_environment(self) -> Mapping[str, str]:
        self._login = self._login or self._tasks.spawn(asyncio.to_thread(login_environment))
        return await asyncio.shield(self._login)


async def _load(*modules: str) -> None:
    try:
        for module in modules:
            await asyncio.to_thread(importlib.import_module, module)  # In a thread, so that echo is not delayed.
    except ImportError as error:
        raise installation.missing(error) from None


def _notice_in(event: Event) -> Notice | None:
    if event.type != "notice" or time.time() - event.at > STALE_AFTER:
        return None
    try:
        notice = msgspec.json.decode(msgspec.json.encode(event.data), type=Notice)
    except msgspec.ValidationError:
        return None  # From a host of another version.
    return structs.replace(notice, text=one_line(notice.text, 200))
