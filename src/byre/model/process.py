"""The identity of a process."""

from msgspec import Struct


class Process(Struct, frozen=True):
    """Pids are reused, so a process is the same one only if all three match."""

    pid: int
    started: int  # In the platform's own unit. It does not move with the clock.
    boot: str
