"""Where an observed agent runs."""

from msgspec import Struct


class Lead(Struct, frozen=True):
    """How to reach one instance of a terminal program, as a client's environment told it."""

    program: str
    address: str  # Its socket, or a folder of them.
    executable: str = ""


class Place(Struct, frozen=True):
    lead: Lead
    pane: str  # The terminal program's own id.

    @property
    def label(self) -> str:
        return f"{self.lead.program}:{self.pane}"
