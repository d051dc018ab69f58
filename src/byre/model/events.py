"""What the event stream carries."""

from typing import Any

from msgspec import Struct


class Event(Struct, frozen=True):
    """`seq` rises by one. What `data` holds depends on `type`; the manual lists them."""

    seq: int
    at: float
    type: str
    session: str | None
    turn: str | None
    data: Any
