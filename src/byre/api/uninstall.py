"""The daemon's part in `byre uninstall`."""

from msgspec import Struct

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.api.parameters import Nothing


class WindUp(Nothing, frozen=True, kw_only=True):
    shown: list[str] | None = None  # `Remains.running`, once the user has agreed. Until then nothing changes.
    origin: Origin | None = None


class Remains(Struct, frozen=True):
    running: dict[str, str]  # The names of the sessions that are stopped, by id.
    tasks: list[str]  # Those that are cancelled.
    resume: dict[str, str]  # By a session's name, the agent's own command.
    removed: list[str]
    kept: list[str]
    keeps_sandboxes: bool  # Some commits could not be brought out of one.


TABLE = [
    Operation("daemon.wind_up", WindUp, Remains, "Stop all work, and tidy up worktrees.", local=True, public=False)
]
