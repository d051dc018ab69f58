"""Another machine, as every interface shows it."""

import re
from typing import Literal

from msgspec import Struct

from byre.model.errors import ByreError

# "slow": the link is open, but nothing has arrived for some seconds.
HostState = Literal["connecting", "up", "slow", "down"]


class Host(Struct, frozen=True, kw_only=True):
    name: str
    state: HostState  # Unless it is "up", its sessions and requests are the last that were known.
    reason: str
    since: float  # When it came up, or else when it went down.
    version: str | None  # byre's version there, once it has answered.
    command: tuple[str, ...]


def check_host_name(name: str) -> None:
    # No leading dash, which ssh would take for an option, and no slash, which ends the name in HOST/SESSION.
    if not re.fullmatch(r"\w[\w.@:%+-]{0,99}", name):
        raise ByreError(
            "invalid",
            f"{name[:120]!r} cannot name a host; use up to 100 letters, digits, dots, dashes and @, such as me@devbox",
        )
