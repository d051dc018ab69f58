"""`python -m byre.local.register AGENT LIKE HOME enter|withdraw PID`: what an integrated agent calls.

Standard input is a JSON object with `session_id`. The agent waits for this, so little is imported and `enter` only
makes an empty draft. A detached process fills that and renames it into place. As `withdraw` removes the draft first,
a registration that is still being written cannot outlive the quit that follows it.
"""

import json
import os
import sys
from contextlib import suppress

from byre.system.paths import Home


def _withdraw(home: Home, key: str) -> None:
    drafts = [name for name in os.listdir(home.outside) if name.startswith(f"{key}.") and name.endswith(".draft")]
    for name in (*drafts, f"{key}.json"):
        with suppress(FileNotFoundError):
            os.unlink(f"{home.outside}/{name}")
    folder = os.open(home.outside, os.O_RDONLY)
    os.fsync(folder)  # Otherwise a power cut could bring the registration back.


def _detach() -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)


def main(agent: str, like: str, default_home: str, verb: str, pid: str) -> None:
    message = json.loads(sys.stdin.buffer.read())
    home = Home.locate({"BYRE_HOME": default_home, **os.environ})
    # Not the pid alone: after a reboot another agent may have it, while the lost one's file is still there.
    key = f"{int(pid)}-{message['session_id'].encode().hex()[:200]}"
    if verb == "withdraw":
        return _withdraw(home, key)
    umask = os.umask(0o077)
    for folder in (home.state, home.outside):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    draft = f"{home.outside}/{key}.{os.getpid()}.draft"
    with open(draft, "wb") as file:
        _detach()
        try:
            from byre.agents import outside
            from byre.agents.configuration import Configuration

            catalog = Configuration(home).catalog
            if found := outside.describe(catalog, catalog.running(agent, like), int(pid), message):
                found.spec.umask = umask
                file.write(outside.encode(found))
                file.flush()
                os.fsync(file.fileno())
                os.rename(draft, f"{home.outside}/{key}.json")
                outside.drop_superseded(home, found)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        os._exit(0)
