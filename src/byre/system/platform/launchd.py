"""Starting a program in a Mac's desktop session.

A process inherits its starter's security session, and only the desktop's has the unlocked Keychain, where agents keep
their log-ins. So what ssh starts cannot reach it, and what launchd starts in the user's `gui` domain can.
"""

import hashlib
import os
import plistlib
from collections.abc import Mapping, Sequence

from byre.system import commands

_DESKTOP = f"gui/{os.getuid()}"


def is_in_desktop(env: Mapping[str, str]) -> bool:
    """True also where launchd does not answer, since nothing could be done about it."""
    manager, error = commands.ask(["launchctl", "managername"], env)
    return bool(error) or manager == "Aqua"


def has_desktop(env: Mapping[str, str]) -> bool:
    return not commands.ask(["launchctl", "print", _DESKTOP], env).error


def start_in_desktop(argv: Sequence[str], env: Mapping[str, str], folder: str) -> bool:
    """False if nobody is logged in there. The job's file goes in `folder`, where no log-in finds it."""
    if not has_desktop(env):
        return False
    # launchd keeps a job as it was loaded, so another command or environment needs another name.
    label = "byre." + hashlib.sha256(ascii((argv, sorted(env.items()))).encode()).hexdigest()[:12]
    if commands.ask(["launchctl", "print", f"{_DESKTOP}/{label}"], env).error:
        path = f"{folder}/daemon.plist"
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            draft = f"{path}.{os.getpid()}"  # Another client may be starting it too.
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(job_file(label, argv, env))
            os.replace(draft, path)
        except (OSError, UnicodeError):
            return False
        commands.ask(["launchctl", "bootstrap", _DESKTOP, path], env)
    return not commands.ask(["launchctl", "kickstart", f"{_DESKTOP}/{label}"], env).error


def job_file(label: str, argv: Sequence[str], env: Mapping[str, str], **rules: object) -> bytes:
    content = {
        "Label": label,
        "ProgramArguments": list(argv),
        "EnvironmentVariables": dict(env),
        "AbandonProcessGroup": True,
        "ProcessType": "Interactive",  # Otherwise it is throttled, and so is every agent that it starts.
        **rules,
    }
    fits_xml = "".join([*argv, *env.values()]).isprintable()
    return plistlib.dumps(content, fmt=plistlib.FMT_XML if fits_xml else plistlib.FMT_BINARY)
