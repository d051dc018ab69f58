"""What a client tells about itself when it may cause a run to start."""

from typing import Annotated

from msgspec import Meta, Struct

Cells = Annotated[int, Meta(ge=1, le=65535)]


class Origin(Struct, frozen=True):
    env: dict[str, str] | None = None  # None: the user's log-in environment.
    size: tuple[Cells, Cells] | None = None  # Columns and rows of its terminal.
    umask: Annotated[int, Meta(ge=0, le=0o777)] | None = None
    inherit: bool = False  # If the client is inside a session, use that one's environment instead.
    colours: str = ""  # What its terminal answered when asked for its colours.
