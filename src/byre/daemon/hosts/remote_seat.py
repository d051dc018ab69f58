"""A seat at a session on a host. Its other half, on the host, is a `RemoteViewer`."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack

import msgspec
from msgspec import structs

from byre.api.results import Departure
from byre.daemon.hosts import protocol as say
from byre.daemon.hosts.calling import exported
from byre.daemon.hosts.link import WINDOW, Stream
from byre.daemon.hosts.naming import abroad, qualified, refusal
from byre.daemon.hosts.remote import Remote
from byre.daemon.seat import Occupant, Visit
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.runs.keyboard import STUCK_AFTER
from byre.system.tasks import TaskGroup, happens
from byre.terminal.colours import Colours
from byre.terminal.reset import RESET

_Heard = say.Answer | say.Refusal | say.Seated | say.Titled | say.Sized | say.Unseated
_HEARD: msgspec.json.Decoder[_Heard] = msgspec.json.Decoder(_Heard)
_LEAVES_WITHIN = 1.0


class RemoteSeat:
    def __init__(self, remote: Remote, session: SessionInfo, occupant: Occupant, agent: str | None) -> None:
        self.remote = remote
        self.title = ""
        self.is_driver = False
        self._session = session
        self._occupant = occupant
        self._agent = agent
        self._stream: Stream | None = None
        self._taken: asyncio.Future[Departure | ByreError | None] = asyncio.get_running_loop().create_future()
        self._leaving = False
        self._is_page = False
        self._watching = ExitStack()
        self._seated_at = 0.0
        self._in_order = asyncio.Event()  # The occupant's terminal is as it was.
        self._in_order.set()

    @property
    def session(self) -> SessionInfo:
        return self.remote.mirror.sessions.get(self._session.id, self._session)

    async def take(self, visit: Visit) -> Departure | None:
        """`leave` ends the wait for the host."""
        self._is_page = visit.page
        (asking := TaskGroup()).spawn(self._ask(structs.replace(visit, origin=exported(visit.origin))))
        try:
            taken = await self._taken
        except asyncio.CancelledError:
            self._hang_up()
            raise
        finally:
            asking.cancel()
        if isinstance(taken, ByreError):
            raise taken
        return taken

    async def _ask(self, visit: Visit) -> None:
        try:
            link = await self.remote.reach()
        except ByreError as error:
            self._settle(error)
            return
        there = self._session.id.partition("/")[2]
        stream = self._stream = link.open(say.Sit(there, visit, self._occupant.size, abroad(self._agent)))
        stream.on_message, stream.on_bytes, stream.on_close = self._hear, self._show, self._cut
        self._watching.enter_context(self.remote.watched(self._check_link))

    def _hear(self, data: bytes) -> None:
        match _HEARD.decode(data):
            case say.Answer(result):
                self._settle(qualified(self.remote.name, msgspec.convert(result, Departure | None)))
            case say.Refusal(code, message):
                self._settle(refusal(self.remote.name, code, message))
            case say.Seated(role) if not self._leaving:
                self._in_order.clear()
                self.is_driver, self._seated_at = role == "driver", self._seated_at or time.monotonic()
                self._occupant.seated(role)
            case say.Titled(title):
                self.title = title
                self._occupant.retitled()
            case say.Sized(size):
                self._occupant.sized(size)
            case say.Unseated(ended):
                self._in_order.set()
                self._hang_up()
                if not self._leaving:
                    self._occupant.unseated(ended=ended)

    def _settle(self, outcome: Departure | ByreError | None) -> None:
        if not self._taken.done():
            self._taken.set_result(outcome)
        if outcome:
            self._hang_up()

    def _show(self, data: bytes) -> None:
        self._occupant.write(data)
        if self._stream and self._occupant.backlog > WINDOW:
            self._stream.hold()  # The host then skips this viewer ahead, as it would a slow one of its own.

    def _check_link(self) -> None:
        if not self.remote.is_up:
            self._cut()

    def _cut(self) -> None:
        if self._stream and self._taken.done() and not self._leaving:
            self._hang_up()
            self._occupant.unseated(ended=False)
        self._settle(ByreError("unavailable", self.remote.trouble))

    def _hang_up(self) -> None:
        if stream := self._stream:
            self._stream, self.is_driver = None, False
            self._watching.close()
            stream.abort()

    def _send(self, message: object) -> None:
        if self._stream:
            self._stream.send(message)

    def type(self, data: bytes, *, deliberate: bool) -> None:
        if not deliberate:
            self._send(say.Stirred(data))
        elif self._stream:
            self._announce_keys()
            self._stream.write(data)

    def _announce_keys(self) -> None:
        if self._is_page:
            self._send(say.Typed(time.monotonic() - self._seated_at))

    def is_congested(self, relieved: Callable[[], None]) -> bool:
        if not (self._stream and self._stream.backlog):
            return False
        self._stream.on_drained = relieved
        asyncio.get_running_loop().call_later(STUCK_AFTER, relieved)
        return True

    def new_line(self) -> None:
        self._announce_keys()
        self._send(say.NewLine())

    def recolour(self, colours: Colours) -> None:
        self._send(say.Recolour(colours))

    def notify(self, notice: str) -> None:
        self._send(say.Notice(notice))

    def resized(self) -> None:
        self._send(say.Sized(self._occupant.size))

    def drained(self) -> None:
        if self._stream:
            self._stream.release()

    def leave(self) -> None:
        if not self._leaving:
            self._leaving, self.is_driver = True, False
            self._send(say.Leave())
            asyncio.get_running_loop().call_later(_LEAVES_WITHIN, self._hang_up)
            if not self._taken.done():
                self._taken.set_result(Departure("detached", self.session))

    async def left(self) -> None:
        if self._stream:
            await happens(self._in_order, _LEAVES_WITHIN)
        self._hang_up()
        if not self._in_order.is_set():
            self._in_order.set()
            self._occupant.write(RESET)
