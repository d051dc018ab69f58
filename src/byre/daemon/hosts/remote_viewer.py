"""A viewer on the machine that has connected to this one: the `Occupant` behind its `RemoteSeat`."""

from collections.abc import Callable

import msgspec

from byre.daemon.expiry import Lateness
from byre.daemon.hosts import protocol as say
from byre.daemon.hosts.link import Stream
from byre.daemon.seat import FEW_KEYS, Occupant, Seat, Visit
from byre.model.driver import Role
from byre.runs.direct_echo import Outlet

_Order = say.Sized | say.Stirred | say.Typed | say.Recolour | say.Notice | say.NewLine | say.Leave
_ORDERS: msgspec.json.Decoder[_Order] = msgspec.json.Decoder(_Order)


class RemoteViewer:
    def __init__(self, stream: Stream, size: tuple[int, int], seat_for: Callable[[Occupant], Seat]) -> None:
        self.size = size
        self.outlet: Outlet | None = stream
        self._stream = stream
        self._title = ""
        self._lateness = Lateness()
        self._seat = seat_for(self)

    async def sit(self, visit: Visit) -> None:
        stream = self._stream
        stream.on_message, stream.on_bytes = self._obey, self._type
        departure = await self._seat.take(visit)
        self._lateness = Lateness()
        stream.on_close, stream.on_drained = self._seat.leave, self._drained
        stream.send(say.Answer(departure))
        if departure or not stream.is_open:
            self._seat.leave()
            stream.close()

    def _drained(self) -> None:
        self._seat.drained()
        self.retitled()

    def _type(self, data: bytes) -> None:
        self._seat.type(data, deliberate=True)
        if len(data) >= FEW_KEYS and self._seat.is_congested(self._stream.release):
            self._stream.hold()

    def _obey(self, data: bytes) -> None:
        match _ORDERS.decode(data):
            case say.Sized(size):
                self.size = size
                self._seat.resized()
            case say.Stirred(keys):
                self._seat.type(keys, deliberate=False)
            case say.Recolour(colours):
                self._seat.recolour(colours)
            case say.Notice(text):
                self._seat.notify(text)
            case say.NewLine():
                self._seat.new_line()
            case say.Typed(at) if self._lateness.is_late(at):
                # So the keys behind these are dropped too, and the page comes back to the screen as it is now.
                self._seat.leave()
                self.unseated(ended=False)
            case say.Leave():
                self._seat.leave()
                self.unseated(ended=False)

    @property
    def backlog(self) -> int:
        return self._stream.backlog

    def write(self, data: bytes) -> None:
        self._stream.write(data)

    def seated(self, role: Role) -> None:
        self.retitled()
        self._stream.send(say.Seated(role))

    def sized(self, size: tuple[int, int]) -> None:
        self._stream.send(say.Sized(size))

    def retitled(self) -> None:
        if self._seat.title != self._title and not self.backlog:
            self._title = self._seat.title
            self._stream.send(say.Titled(self._title))

    def leave_if_gone(self) -> None:
        if self._stream.link.is_slow:
            self._seat.leave()
            self.unseated(ended=False)

    def unseated(self, *, ended: bool) -> None:
        self._stream.send(say.Unseated(ended))
        self._stream.close()
