"""The operations on other machines."""

from typing import Annotated

from msgspec import Meta

from byre.api.operation import Operation
from byre.api.origin import Origin
from byre.api.parameters import Nothing
from byre.api.results import Upload
from byre.model.host import Host

LARGEST_UPLOAD = 25 << 20


class OneHost(Nothing, frozen=True, kw_only=True):
    name: str


class AddHost(OneHost, frozen=True, kw_only=True):
    command: tuple[str, ...] = ()  # Anything that runs `byre bridge` there. Empty: `ssh NAME byre bridge`.
    origin: Origin | None = None  # The command's environment. None of it goes to the host.


class Bridge(Nothing, frozen=True, kw_only=True):
    origin: Origin | None = None  # Its variables lead to the terminal programs to observe.


class Store(Nothing, frozen=True, kw_only=True):
    name: str
    content: Annotated[bytes, Meta(max_length=LARGEST_UPLOAD)]
    session: str | None = None  # Store it on the machine that this session is on.
    host: str | None = None


TABLE = [
    Operation("hosts.add", AddHost, Host, "Connect to another machine, and stay connected.", waits=True, local=True),
    Operation("hosts.list", Nothing, list[Host], "The other machines, and how each link is.", reads=True),
    Operation("hosts.remove", OneHost, Host, "Forget another machine. Its agents go on running.", local=True),
    Operation(
        "hosts.bridge",
        Bridge,
        None,
        "Serve another machine on the two descriptors that come with the call.",
        waits=True,
        local=True,
        public=False,
    ),
    Operation("uploads.store", Store, Upload, "Store a file where an agent can read it.", public=False),
]
