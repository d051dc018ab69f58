"""What two daemons say over a link. The host greets; after that, each stream begins with one `Opening`."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from byre.api.origin import Cells
from byre.model.driver import Role
from byre.model.events import Event
from byre.model.request import Request
from byre.model.session import Session as SessionInfo
from byre.model.task import Task
from byre.runs.viewer import JoinRequest
from byre.terminal.colours import Colours

# The greeting's form never changes, so that any two versions can at least tell that they differ.
MARK = b"\0byre bridge "


class Greeting(Struct, frozen=True):
    version: str
    home: str = ""  # Random, and kept with the events: their numbers mean something only under the same one.
    daemon: str = ""  # Random for each daemon, by which one knows that it has dialled itself.

    def encode(self) -> bytes:
        return MARK + msgspec.json.encode(self) + b"\n"


def are_compatible(one: str, other: str) -> bool:
    """The operations and their types change only with the first two numbers of a version."""
    return re.split(r"\D", one)[:2] == re.split(r"\D", other)[:2]


class Call(Struct, tag=True):
    """Answered by any number of `Notification`, then an `Answer` or a `Refusal`."""

    method: str
    params: dict[str, Any]
    agent: str | None = None  # MACHINE/id, if the caller is an agent.


class Follow(Struct, tag=True):
    """Answered by the `News` after `since`, one `Snapshot`, and then `News` for ever."""

    since: int | None


class Join(Struct, tag="Sit"):
    """Answered by an `Answer` or a `Refusal`. Raw bytes are keys one way, and what the terminal shows the other."""

    session: str
    request: JoinRequest = msgspec.field(name="visit")
    size: tuple[Cells, Cells]
    agent: str | None = None


class Notification(Struct, tag="Told"):
    method: str
    params: Any


class Answer(Struct, tag=True):
    result: Any
    seq: int = 0  # The events up to this one describe what the call did.


class Refusal(Struct, tag=True):
    code: str
    message: str
    cause: str = ""  # Empty from a host of an earlier release.
    way_out: str = ""


class News(Struct, tag=True):
    events: list[Event]
    seq: int  # How far they go. The host leaves out what it has from hosts of its own.


class Snapshot(Struct, tag=True):
    sessions: list[SessionInfo]
    requests: list[Request]
    seq: int
    tasks: list[Task] = []


class Seated(Struct, tag=True):
    role: Role


class Titled(Struct, tag=True):
    title: str


class Sized(Struct, tag=True):
    """The viewer's terminal one way, and the session's screen the other."""

    size: tuple[Cells, Cells]


class Unseated(Struct, tag=True):
    ended: bool  # The run has. Otherwise the viewer has left, or was replaced.


class Motion(Struct, tag="Stirred"):
    """Input that is not a key: focus, or the mouse moving."""

    data: bytes


class Typed(Struct, tag=True):
    """Comes before a page's keys, so that the host can drop those that the link held up."""

    at: float  # Seconds since the first `Seated` came.


class Recolour(Struct, tag=True):
    colours: Colours


class Notice(Struct, tag=True):
    text: str


class NewLine(Struct, tag=True):
    pass


class Leave(Struct, tag=True):
    pass


Opening = Call | Follow | Join
FromViewer = Sized | Motion | Typed | Recolour | Notice | NewLine | Leave
ToViewer = Answer | Refusal | Seated | Titled | Sized | Unseated
