"""Whatever shows a session's terminal: an attached terminal, a page, or a viewer on another machine."""

from typing import Protocol

from msgspec import Struct

from byre.api.origin import Origin
from byre.model.driver import Role, WantedRole


class JoinRequest(Struct, frozen=True):
    wish: WantedRole
    first: bool = False  # Wake the session if it sleeps, and show its last screen if it has stopped.
    again: bool = False  # The viewer shows it already, from before a link was lost.
    page: bool = False  # It can scale or pan, so it watches the whole screen. It neither wakes nor marks as read.
    tile: bool = False  # Far smaller than the screen, and never the driver.
    tab: str = ""  # A driver with the same one is this viewer's earlier connection, and is replaced.
    origin: Origin | None = None


class Viewer(Protocol):
    size: tuple[int, int]

    @property
    def backlog(self) -> int:
        """Bytes that it has not taken yet. It calls `Seat.drained` when that falls to 0."""

    def write(self, data: bytes) -> None: ...

    def seated(self, role: Role) -> None: ...

    def unseated(self, *, ended: bool) -> None:
        """The run has `ended`; or else the viewer was replaced, or the link to its host was lost."""

    def leave_if_gone(self) -> None:
        """Another viewer has come, which a disconnected driver must not keep from driving."""

    # A subclass may leave out the rest.

    def sized(self, size: tuple[int, int]) -> None:
        """To a page: what follows is drawn at this size."""
        return

    def retitled(self) -> None:
        return

    def outlet(self) -> tuple[int, bytes] | None:
        """The descriptor and the label of `wire.OUTLET`, if an echo written there now would overtake nothing."""
        return None

    def echoed(self, count: int) -> None:
        """The keeper has written so many bytes to the outlet."""
        return
