"""Whether this machine can make a sandbox, and if not, the cause and the cure."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from byre.model.errors import ByreError
from byre.sandbox.mounts import Mounts
from byre.sandbox.warden.policy import VARIABLE, Policy
from byre.system import own
from byre.system.commands import ask, locate
from byre.system.sandboxes import path_outside

_SEATBELT = "/usr/bin/sandbox-exec"
_APPARMOR = (
    "AppArmor keeps bubblewrap from making a user namespace. Put `abi <abi/4.0>, profile bwrap {program} "
    "flags=(unconfined) {{ userns, }}` into /etc/apparmor.d/bwrap, and run `sudo systemctl reload apparmor`"
)
_SWITCHES = {
    "kernel/apparmor_restrict_unprivileged_userns": ("1", _APPARMOR),
    "kernel/unprivileged_userns_clone": ("0", "Run `sudo sysctl kernel.unprivileged_userns_clone=1`"),
    "user/max_user_namespaces": ("0", "Run `sudo sysctl user.max_user_namespaces=10000`"),
}
_proven: set[tuple[str, int]] = set()


def find_program(env: Mapping[str, str], sandboxes: str | None) -> str:
    if sys.platform == "darwin":
        return _SEATBELT
    if found := locate("bwrap", {"PATH": path_outside(sandboxes, env.get("PATH", os.defpath))}):
        return os.path.abspath(found)
    raise ByreError(
        "missing",
        "a sandbox needs bubblewrap, and there is no bwrap on PATH; install it, as with `apt install bubblewrap`",
    )


def require_sandbox(env: Mapping[str, str], sandboxes: str) -> str:
    """Returns the program. A trial explains a failure before anything is stopped; each real start has its own proof."""
    program = find_program(env, sandboxes)
    if (build := (program, os.stat(program).st_ctime_ns)) not in _proven:
        if problem := _trial(program):
            raise ByreError("missing", f"no sandbox can be made here, so nothing was started: {problem}")
        _proven.add(build)
    return program


def _trial(program: str) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        place, policy = os.path.realpath(scratch), Policy()
        mounts = Mounts(place, [])
        mounts.show_toolchains({"PATH": ""})
        Path(secret := f"{place}/secret").touch()
        policy.program, policy.place, policy.folder, policy.hidden = program, place, place, [secret]
        policy.mounts, policy.passed = mounts.all(), ["HOME"]
        # Only a program that has run inside can give this answer.
        answer = ask(["/bin/sh", "-c", 'cd / && exec "$@"', "sh", *own.WARDEN, "/bin/sh", "-c", "echo $BYRE_SANDBOX"],
                     {VARIABLE: policy.encode(), "HOME": place})  # fmt: skip
    if answer.output == "1" and not answer.error:
        return None
    said = (answer.error or f"{program} ran nothing").removeprefix("byre: ")
    return f"{said}. {_cure(program, said)}"


def _cure(program: str, said: str) -> str:
    if sys.platform == "darwin":
        return "Seatbelt does not work inside another sandbox; start byre's daemon from a plain terminal"
    if "Unknown option" in said:
        return "Upgrade bubblewrap to 0.10 or newer"
    for name, (bad, cure) in _SWITCHES.items():
        with suppress(OSError):
            if Path("/proc/sys", name).read_text().strip() == bad:
                return cure.format(program=program)
    if re.search("uid map|RTM_NEWADDR", said):
        return f"Most likely {_APPARMOR.format(program=program)}"
    return "It needs user namespaces, which WSL 1 lacks and most containers forbid"
