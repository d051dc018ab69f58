"""One host inside the daemon: its link, which is reconnected whenever it is lost, and its mirror."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress

import msgspec
from msgspec import Struct, structs

from byre import __version__
from byre.core.events import Events
from byre.core.signals import Signal, Signals
from byre.daemon.hosts.line import Line, dial
from byre.daemon.hosts.link import Link
from byre.daemon.hosts.mirror import Mirror
from byre.daemon.hosts.protocol import Follow, News, Snapshot
from byre.model.errors import ByreError
from byre.model.host import Host, HostState
from byre.model.names import one_line
from byre.store.journal import Journal
from byre.system.tasks import TaskGroup, happens

OVERDUE_AFTER = 1.5  # For an answer that takes no work. A host that has only just frozen still counts as up.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 15.0
_LONGEST_PAUSE_IF_REFUSED = 300.0  # Servers ban clients that keep failing to log in.
_CONNECTS_WITHIN = 10.0
# Variables that a command needs to reach its host, and that are not secret. Those of a log-in go stale.
_PER_LOGIN = ("SSH_AUTH_SOCK", "KRB5CCNAME", "WSL_INTEROP")
_LASTING = ("PATH", "KUBECONFIG", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "AWS_PROFILE")
_FOLLOWED: msgspec.json.Decoder[News | Snapshot] = msgspec.json.Decoder(News | Snapshot)
_STATE_PHRASES = {"connecting": "is being connected to", "up": "is up", "slow": "is not answering", "down": "is down"}


class HostRecord(Struct):
    command: list[str]
    variables: dict[str, str] = {}
    away_since: float | None = None

    def remember(self, env: Mapping[str, str]) -> None:
        self.variables = {name: env[name] for name in (*_PER_LOGIN, *_LASTING) if env.get(name, "\0").isprintable()}


class HostChanged(Signal, frozen=True):
    """Its state, or its mirror."""


class Remote:
    def __init__(self, name: str, record: HostRecord, journal: Journal, events: Events, tasks: TaskGroup) -> None:
        self.name = name
        self.mirror = Mirror(name, journal, events)
        self.shown = Host(
            name=name,
            state="connecting",
            reason="",
            since=record.away_since or time.time(),
            version=None,
            command=tuple(record.command),
        )
        self.is_removed = False
        self._signals = Signals()
        self.tasks = tasks
        self._record = record
        self._journal = journal
        self._events = events
        self._env: Mapping[str, str] | None = None  # A client's. Only the record's few variables reach the disk.
        self._link: Link | None = None
        self._retry = asyncio.Event()
        self._connecting: asyncio.Task[None] | None = None

    @property
    def is_up(self) -> bool:
        return self.shown.state == "up"

    @property
    def status(self) -> str:
        return f"{self.name} {'was removed' if self.is_removed else _STATE_PHRASES[self.shown.state]}"

    @property
    def full_status(self) -> str:
        return self.status + f" ({self.shown.reason})" * bool(self.shown.reason and not self.is_removed)

    def start(self, line: Line | None = None, env: Mapping[str, str] | None = None) -> None:
        """A given `line` replaces the current link."""
        self._stop()
        if line and env is not None:
            self._env, self._record.command = env, list(line.command)
            self._record.remember(env)
            self._save(durable=True)
        self.shown = structs.replace(self.shown, command=tuple(self._record.command))
        self._set_state("connecting", announce=True)
        self._connecting = self.tasks.spawn(self._stay_connected(line))

    def remove(self) -> None:
        self._stop()
        self.is_removed = True
        self.mirror.clear()
        self._journal.delete("meta", f"host {self.name}")
        self._set_state("down", "removed")
        self._events.emit("host.removed", None, self.shown)

    def _stop(self) -> None:
        self._link = None
        if self._connecting:
            self._connecting.cancel()

    def _save(self, *, durable: bool = False) -> None:
        self._journal.put("meta", f"host {self.name}", self._record, durable=durable)

    def offer(self, env: Mapping[str, str]) -> None:
        """A client's environment may hold what the command lacks, such as the ssh agent of a new log-in."""
        known = self._record.variables
        if self.shown.state == "down" and (
            self._env is None or any(env.get(name, known.get(name)) != known.get(name) for name in _PER_LOGIN)
        ):
            self._env = {name: value for name, value in env.items() if name not in _LASTING}
            self._env |= {name: value for name, value in known.items() if name in _LASTING or name not in env}
            self._record.remember(self._env)
            self._save()
            self._retry.set()

    async def until(self, condition: Callable[[], object]) -> None:
        await self._signals.until(HostChanged, condition)

    def watched(self, on_change: Callable[[], object]) -> AbstractContextManager[None]:
        return self._signals.listening(HostChanged, lambda _: on_change())

    async def catch_up(self, seq: int) -> None:
        await self.until(lambda: not self.is_up or (self.mirror.seq or 0) >= seq)

    async def reach(self, *, patient: bool = False) -> Link:
        """The link. Unless `patient`, it waits only for a host that has not failed yet."""
        with suppress(TimeoutError):
            async with asyncio.timeout(None if patient else _CONNECTS_WITHIN):
                await self.until(lambda: self.is_up or self.is_removed if patient else self.shown.state != "connecting")
        if not (self.is_up and self._link):
            raise ByreError("unavailable", self.full_status + "; byre keeps trying" * (not self.is_removed))
        return self._link

    def _set_state(self, state: HostState, reason: str = "", *, announce: bool = False) -> None:
        before = self.shown
        since = before.since if (state == "up") == self.is_up else time.time()
        self.shown = structs.replace(before, state=state, reason=reason, since=since)
        if since != before.since and not self.is_removed:
            self._record.away_since = None if self.is_up else since
            self._save()
        if (announce or (state, reason) != (before.state, before.reason)) and not self.is_removed:
            self._events.emit("host.changed", None, self.shown)
        self.mirror.mark_stale("" if self.is_up else f"last known: {self.status}")
        self._signals.emit(HostChanged())

    async def _stay_connected(self, line: Line | None) -> None:
        pause = _FIRST_PAUSE
        while True:
            began, longest = time.monotonic(), _LONGEST_PAUSE
            self._retry.clear()
            try:
                line = line or await dial(self._record.command, self._env or {**os.environ, **self._record.variables})
                await self._follow(line)
                pause = _FIRST_PAUSE if time.monotonic() - began > _LONGEST_PAUSE else pause
            except ByreError as error:
                self._set_state("down", error.message)
                if error.code == "missing":
                    pause, longest = max(pause, 2.0), _LONGEST_PAUSE_IF_REFUSED
            except OSError as error:
                self._set_state("down", f"this machine cannot make the link: {error.strerror}")
            finally:
                if line:
                    line.hang_up()
            line, pause = None, min(2 * pause, longest)
            await happens(self._retry, pause)

    async def _follow(self, line: Line) -> None:
        """Until the link ends. The host is up only once the mirror has caught up with it."""
        link, mirror, caught_up = line.link, self.mirror, False
        if line.greeting.home != mirror.home:
            mirror.home, mirror.seq = line.greeting.home, None
        self._link, self.shown = link, structs.replace(self.shown, version=line.greeting.version)

        def update_state() -> None:
            if link is not self._link:
                return
            if link.ended.done():
                # A link that was healthy until now, as when the daemon there restarts, is likely to be back at once.
                why = one_line(link.ended.result(), 300)
                self._set_state("connecting" if self.is_up and not why else "down", why or "the link was cut")
            elif link.is_slow:
                self._set_state("slow")
            elif caught_up:
                self._set_state("up", _warnings(line))

        def take(data: bytes) -> None:
            nonlocal caught_up
            if link is self._link:
                mirror.take(message := _FOLLOWED.decode(data))
                self._signals.emit(HostChanged())
                stream.hold()  # A host must not send faster than this machine can store.
                self._journal.after(stream.release)
                if isinstance(message, Snapshot):
                    caught_up = True
                    update_state()

        stream = link.open(Follow(mirror.seq))
        stream.on_message, stream.on_close, link.on_pace = take, link.close, update_state
        update_state()
        if not await asyncio.shield(link.ended) and (said := await line.last_lines()):
            self._set_state(self.shown.state, said)


def _warnings(line: Line) -> str:
    warnings = [f"its log-in prints a banner on standard output ({line.banner}), which byre skips"] * bool(line.banner)
    if line.greeting.version != __version__:
        warnings.append(f"it has byre version {line.greeting.version}, and this machine {__version__}")
    return "; ".join(warnings)
