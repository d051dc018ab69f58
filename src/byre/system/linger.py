"""At a user's last log-out systemd stops their service manager, with all that runs under it, unless they linger."""

import getpass
import os
from collections.abc import Mapping

from byre.model.errors import ByreError
from byre.system import commands
from byre.system.platform import PLATFORM


def is_enabled(env: Mapping[str, str]) -> bool | None:
    """None where there is no log-in manager, and so no log-out."""
    output = commands.ask(["loginctl", "show-user", str(os.getuid()), "--property=Linger"], env).output
    return {"Linger=yes": True, "Linger=no": False}.get(output)


def require(env: Mapping[str, str]) -> bool:
    """Turn it on, as a user normally may for themselves. True if it was off."""
    if is_enabled(env) is not False:
        return False
    if error := commands.ask(["loginctl", "--no-ask-password", "enable-linger", str(os.getuid())], env).error:
        raise ByreError(
            "forbidden",
            f"as a service, byre would lose every agent at your last log-out, and systemd refuses to change that "
            f"({error}). Run `sudo loginctl enable-linger {getpass.getuser()}`, or use byre without the service",
        )
    return True


def own_unit() -> str | None:
    """The unit that this process is in, if it runs under the user's service manager."""
    group = PLATFORM.control_group()
    return os.path.basename(group) if f"/user@{os.getuid()}.service/" in group else None
