"""Why a host's command gave no link, from what it printed, and what to do about it."""

import re
import shlex
from collections.abc import Sequence

from byre.model.errors import ByreError
from byre.model.names import one_line

_PROMPT = re.compile(r"(password|passphrase|passcode|verification code)[^\n]{0,100}: ?\Z", re.IGNORECASE)
_NO_BYRE = re.compile(r"byre\b.*(not found|no such file)|(not found|unknown command): byre", re.IGNORECASE)
_NO_PASSWORD = "byre cannot type one. Log in by key (`ssh-copy-id`, `ssh-add`), or keep an ssh ControlMaster open"


class NotInstalled(ByreError):
    pass


def is_prompt(printed: str) -> bool:
    return bool(_PROMPT.search(printed[-200:]))


def last_lines(printed: str) -> str:
    return one_line(" ".join(printed.strip().splitlines()[-2:]), 300).removeprefix("byre: ").rstrip(".")


def cause(command: Sequence[str], status: int | None, out: str, errors: str) -> ByreError:
    """`status` is None if it still runs. The code is "missing" for what a retry will not fix."""
    printed, said = f"{out}\n{errors}", last_lines(errors) or last_lines(out)
    denied = re.search(r"Permission denied \(([\w,-]+)\)", errors)
    if is_prompt(out) or is_prompt(errors) or (denied and re.search("password|keyboard-interactive", denied[1])):
        return ByreError("missing", f"it asks for a password ({said}), and {_NO_PASSWORD}")
    if denied:
        return ByreError("missing", f"it takes none of your keys ({said}); check `ssh-add -l` and ~/.ssh/config")
    if "REMOTE HOST IDENTIFICATION HAS CHANGED" in errors:
        return ByreError("missing", "its host key has changed; run ssh to it by hand, which says more")
    if "Host key verification failed" in errors:
        return ByreError("missing", "its host key is not known yet; run ssh to it once by hand, and accept the key")
    if status == 127 or _NO_BYRE.search(printed):
        return NotInstalled(
            "missing",
            f"byre is not installed there, or not on its PATH ({said or 'status 127'}). Install it there, or give "
            "its place: `byre host add NAME -- ssh NAME /path/to/byre bridge`",
        )
    program = one_line(shlex.quote(command[0]))
    if status is None:
        return ByreError("unavailable", f"`byre bridge` does not answer through {program}" + f" ({said})" * bool(said))
    if said and status:
        return ByreError("unavailable", said)
    return ByreError(
        "unavailable",
        f"{program} exited with status {status}" + f" ({said})" * bool(said) + " before `byre bridge` answered; "
        "it must run that, with standard input kept open",
    )
