"""A viewer on the machine that has connected to this one: the other half of its `RemoteSeat`."""

from collections.abc import Callable

import msgspec

from byre.daemon.expiry import Lateness
from byre.daemon.hosts import protocol
from byre.daemon.hosts.link import Stream
from byre.daemon.seat import Seat
from byre.model.driver import Role
from byre.runs.viewer import JoinRequest, Viewer
from byre.system.tasks import TaskGroup

_COMMANDS: msgspec.json.Decoder[protocol.FromViewer] = msgspec.json.Decoder(protocol.FromViewer)


class RemoteViewer(Viewer):
    def __init__(
        self, stream: Stream, size: tuple[int, int], seat_for: Callable[[Viewer], Seat], tasks: TaskGroup
    ) -> None:
        self.size = size
        self._tasks = tasks
        self._stream = stream
        self._title = ""
        self._lateness = Lateness()
        self._seat = seat_for(self)

    async def join(self, request: JoinRequest) -> None:
        stream = self._stream
        stream.on_message, stream.on_bytes = self._handle, self._type
        departure = await self._seat.take(request)
        self._lateness = Lateness()
        stream.on_close, stream.on_drained = self._seat.leave, self._drained
        stream.send(protocol.Answer(departure))
        if departure or not stream.is_open:
            self._seat.leave()
            stream.close()

    def _drained(self) -> None:
        self._seat.drained()
        self.retitled()

    def _type(self, data: bytes) -> None:
        self._seat.type(data, deliberate=True)
        if self._seat.is_congested:
            self._stream.hold()
            self._tasks.spawn(self._seat.drain()).add_done_callback(lambda _: self._stream.release())

    def _handle(self, data: bytes) -> None:
        match _COMMANDS.decode(data):
            case protocol.Sized(size):
                self.size = size
                self._seat.resized()
            case protocol.Motion(keys):
                self._seat.type(keys, deliberate=False)
            case protocol.Recolour(colours):
                self._seat.recolour(colours)
            case protocol.Notice(text):
                self._seat.notify(text)
            case protocol.NewLine():
                self._seat.new_line()
            case protocol.Typed(at) if self._lateness.is_late(at):
                # So the keys behind these are dropped too, and the page comes back to the screen as it is now.
                self._leave()
            case protocol.Leave():
                self._leave()

    def _leave(self) -> None:
        self._seat.leave()
        self.unseated(ended=False)

    @property
    def backlog(self) -> int:
        return self._stream.backlog

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def outlet(self) -> tuple[int, bytes] | None:
        return self._stream.outlet()

    def echoed(self, count: int) -> None:
        self._stream.echoed(count)

    def seated(self, role: Role) -> None:
        self.retitled()
        self._stream.send(protocol.Seated(role))

    def sized(self, size: tuple[int, int]) -> None:
        self._stream.send(protocol.Sized(size))

    def retitled(self) -> None:
        if self._seat.title != self._title and not self.backlog:
            self._title = self._seat.title
            self._stream.send(protocol.Titled(self._title))

    def leave_if_gone(self) -> None:
        if self._stream.link.is_slow:
            self._leave()

    def unseated(self, *, ended: bool) -> None:
        self._stream.send(protocol.Unseated(ended))
        self._stream.close()
