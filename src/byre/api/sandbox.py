"""The operations of a sandbox's warden."""

from typing import Annotated

from msgspec import Meta

from byre.api.operation import Operation
from byre.api.parameters import Nothing, OneSession


class Reach(Nothing, frozen=True, kw_only=True):
    address: Annotated[str, Meta(max_length=300)]


TABLE = [
    Operation(
        "sandbox.enter",
        OneSession,
        None,
        "Limit this connection, for good, to what the session's sandbox may do.",
        reads=True,
        local=True,
        public=False,
    ),
    Operation(
        "sandbox.reach", Reach, bool, "Whether the sandbox may reach a host.", waits=True, local=True, public=False
    ),
    Operation("sandbox.sync", Nothing, None, "Bring the sandbox's commits out.", local=True, public=False),
]
