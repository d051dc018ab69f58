"""Looking at a screen without being one of its viewers."""

from msgspec import Struct

from byre.api.operation import Operation
from byre.api.parameters import OneSession


class Look(OneSession, frozen=True, kw_only=True):
    after: str | None = None  # Wait until the picture is no longer the one with this `mark`.


class Span(Struct, frozen=True, omit_defaults=True):
    text: str
    foreground: int | tuple[int, int, int] | None = None  # A palette index, red-green-blue, or the default.
    background: int | tuple[int, int, int] | None = None
    effects: tuple[str, ...] = ()  # Of bold, faint, italic, underline, inverse, invisible and strikethrough.


class Picture(Struct, frozen=True):
    rows: list[list[Span]]  # Several blank rows are given as one.
    cols: int
    mark: str


TABLE = [
    Operation(
        "sessions.preview",
        Look,
        Picture,
        "A session's screen in colour, now or at its next change. It neither attaches nor marks anything as read.",
        reads=True,
        waits=True,
        public=False,
    )
]
