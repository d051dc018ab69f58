"""What a warden is told. It holds no secret, and travels in a variable, so that no file has to outlive a start."""

import binascii
import marshal
import zlib
from collections.abc import Sequence

VARIABLE = "BYRE_SANDBOX_POLICY"
REFUSED = 125  # The exit status if no sandbox could be made.
PORTS = 10

Mount = tuple[str, str, str]  # "read", "write", "link" or "empty"; the source; and where it appears inside.
Address = tuple[str, int]  # A name, which may begin with "*.", and a port. 0 stands for 80 and 443.


class Policy:
    program = ""  # bwrap, or sandbox-exec.
    place = ""  # byre's own folder for this sandbox.
    folder = ""  # The workspace.
    daemon = ""  # Its socket. Empty if the sandbox may not call it.
    keeper = ""  # The run's folder, if a keeper holds the warden.
    mounts: Sequence[Mount] = ()
    kept: Sequence[str] = ()  # Paths in the workspace that may not be changed, if they exist.
    reserved: Sequence[str] = ()  # Those that may not be made either.
    hidden: Sequence[str] = ()  # If one of these can be seen from inside, nothing runs.
    passed: Sequence[str] = ()  # The variables that go in as they are.
    variables: Sequence[tuple[str, str]] = ()
    hosts: Sequence[Address] = ()
    unneeded: Sequence[Address] = ()  # Refused with no question.
    unneeded_at_start: Sequence[str] = ()
    logins: Sequence[tuple[str, str]] = ()  # The user's file, and its copy under `place`.
    shares_network = False  # With the other sandboxes of the workspace, and its ports with the machine.
    time_limit = 0

    def encode(self) -> str:
        return binascii.b2a_base64(zlib.compress(marshal.dumps(vars(self))), newline=False).decode()

    @classmethod
    def decode(cls, text: str) -> "Policy":
        policy = cls()
        vars(policy).update(marshal.loads(zlib.decompress(binascii.a2b_base64(text))))
        return policy


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def matches(rules: Sequence[Address], host: str, port: int) -> bool:
    return any(
        (host == name or (name.startswith("*.") and host.endswith(name[1:])))
        and port in ((allowed,) if allowed else (80, 443))
        for name, allowed in rules
    )


def spell(host: str, port: int) -> str:
    name = f"[{host}]" if ":" in host else host
    return name if port in (0, 80, 443) else f"{name}:{port}"
