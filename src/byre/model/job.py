"""Background work: something that a session started, or declared, and that still runs."""

from msgspec import Struct

from byre.model.process import Process


class JobRecord(Struct, frozen=True, omit_defaults=True):
    process: Process
    description: str
    members: tuple[Process, ...] = ()  # Its descendants, recorded so that they can be found after it exits.
    leased: bool = False


class Job(Struct, frozen=True, kw_only=True):
    session: str
    pid: int
    description: str
    leased: bool  # It was declared with `lease`, and not found under the agent.
