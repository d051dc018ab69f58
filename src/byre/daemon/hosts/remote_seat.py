"""A seat at a session on a host. Its other half, on the host, is a `RemoteViewer`."""

import asyncio
import time
from contextlib import ExitStack

import msgspec
from msgspec import structs

from byre.api.results import Departure
from byre.daemon.hosts import protocol
from byre.daemon.hosts.calling import exported
from byre.daemon.hosts.link import WINDOW, Stream
from byre.daemon.hosts.naming import qualified, qualify_id, refusal
from byre.daemon.hosts.remote import Remote
from byre.model.errors import ByreError
from byre.model.session import Session as SessionInfo
from byre.runs.keyboard import STUCK_AFTER
from byre.runs.viewer import JoinRequest, Viewer
from byre.system.tasks import happens
from byre.terminal.colours import Colours
from byre.terminal.reset import RESET

_REPLIES: msgspec.json.Decoder[protocol.ToViewer] = msgspec.json.Decoder(protocol.ToViewer)
_LEAVES_WITHIN = 1.0


class RemoteSeat:
    def __init__(self, remote: Remote, session: SessionInfo, viewer: Viewer, agent: str | None) -> None:
        self.remote = remote
        self.title = ""
        self.is_driver = False
        self._session = session
        self._viewer = viewer
        self._agent = agent
        self._stream: Stream | None = None
        self._taken: asyncio.Future[Departure | ByreError | None] = asyncio.get_running_loop().create_future()
        self._leaving = False
        self._is_page = False
        self._watching = ExitStack()
        self._seated_at = 0.0
        self._in_order = asyncio.Event()  # The viewer's terminal is as it was.
        self._in_order.set()

    @property
    def session(self) -> SessionInfo:
        return self.remote.mirror.sessions.get(self._session.id, self._session)

    async def take(self, request: JoinRequest) -> Departure | None:
        """`leave` ends the wait for the host."""
        self._is_page = request.page
        asking = self.remote.tasks.spawn(self._ask(structs.replace(request, origin=exported(request.origin))))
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

    async def _ask(self, request: JoinRequest) -> None:
        try:
            link = await self.remote.reach()
        except ByreError as error:
            self._settle(error)
            return
        there = self._session.id.partition("/")[2]
        stream = self._stream = link.open(protocol.Join(there, request, self._viewer.size, qualify_id(self._agent)))
        stream.on_message, stream.on_bytes, stream.on_close = self._receive, self._show, self._cut
        self._watching.enter_context(self.remote.watched(self._check_link))

    def _receive(self, data: bytes) -> None:
        match _REPLIES.decode(data):
            case protocol.Answer(result):
                self._settle(qualified(self.remote.name, msgspec.convert(result, Departure | None)))
            case protocol.Refusal() as refused:
                self._settle(refusal(self.remote.name, refused))
            case protocol.Seated(role) if not self._leaving:
                self._in_order.clear()
                self.is_driver, self._seated_at = role == "driver", self._seated_at or time.monotonic()
                self._viewer.seated(role)
            case protocol.Titled(title):
                self.title = title
                self._viewer.retitled()
            case protocol.Sized(size):
                self._viewer.sized(size)
            case protocol.Unseated(ended):
                self._in_order.set()
                self._hang_up()
                if not self._leaving:
                    self._viewer.unseated(ended=ended)

    def _settle(self, outcome: Departure | ByreError | None) -> None:
        if not self._taken.done():
            self._taken.set_result(outcome)
        if outcome:
            self._hang_up()

    def _show(self, data: bytes) -> None:
        self._viewer.write(data)
        if self._stream and self._viewer.backlog > WINDOW:
            self._stream.hold()  # The host then skips this viewer ahead, as it would a slow one of its own.

    def _check_link(self) -> None:
        if not self.remote.is_up:
            self._cut()

    def _cut(self) -> None:
        if self._stream and self._taken.done() and not self._leaving:
            self._hang_up()
            self._viewer.unseated(ended=False)
        self._settle(ByreError("unavailable", self.remote.full_status))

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
            self._send(protocol.Motion(data))
        elif self._stream:
            self._announce_keys()
            self._stream.write(data)

    def _announce_keys(self) -> None:
        if self._is_page:
            self._send(protocol.Typed(time.monotonic() - self._seated_at))

    @property
    def is_congested(self) -> bool:
        return bool(self._stream and self._stream.backlog)

    async def drain(self) -> None:
        if self._stream:
            await self._stream.drain(STUCK_AFTER)

    def new_line(self) -> None:
        self._announce_keys()
        self._send(protocol.NewLine())

    def recolour(self, colours: Colours) -> None:
        self._send(protocol.Recolour(colours))

    def notify(self, notice: str) -> None:
        self._send(protocol.Notice(notice))

    def resized(self) -> None:
        self._send(protocol.Sized(self._viewer.size))

    def drained(self) -> None:
        if self._stream:
            self._stream.release()

    def leave(self) -> None:
        if not self._leaving:
            self._leaving, self.is_driver = True, False
            self._send(protocol.Leave())
            self.remote.tasks.later(_LEAVES_WITHIN, self._hang_up)
            if not self._taken.done():
                self._taken.set_result(Departure("detached", self.session))

    async def left(self) -> None:
        if self._stream:
            await happens(self._in_order, _LEAVES_WITHIN)
        self._hang_up()
        if not self._in_order.is_set():
            self._in_order.set()
            self._viewer.write(RESET)
