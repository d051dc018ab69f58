"""Where an observed agent runs."""

from msgspec import Struct


class Endpoint(Struct, frozen=True):
    """How to reach one instance of a terminal program. It comes from a client's environment."""

    program: str
    address: str  # Its socket, or a folder of them.
    executable: str = ""


class Place(Struct, frozen=True, rename={"endpoint": "lead"}):
    endpoint: Endpoint
    pane: str  # The terminal program's own id.

    @property
    def label(self) -> str:
        return f"{self.endpoint.program}:{self.pane}"
