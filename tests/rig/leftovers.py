"""`leftovers.py COMMAND…` runs it, and fails if it leaves a process behind. Only Linux can tell."""

import os
import signal
import sys
import time
from contextlib import suppress

from byre.system import processes
from byre.system.platform import PLATFORM

_LAST_ONES_LEAVE_WITHIN = 10.0


def run(command: list[str]) -> int:
    PLATFORM.adopt_orphans()
    child = os.posix_spawnp(command[0], command, os.environ)
    signal.signal(signal.SIGINT, lambda *_: None)  # The command gets Ctrl-C too, and tidies up.
    while (ended := os.wait())[0] != child:
        pass
    status, me = os.waitstatus_to_exitcode(ended[1]), processes.identify(os.getpid())
    deadline = time.monotonic() + float(os.environ.get("LEFTOVERS_WAIT", _LAST_ONES_LEAVE_WITHIN))
    while (left := list(filter(processes.is_alive, processes.descendants(me)))) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in left:
        folder = processes.folder(process.pid)
        print(f"Left behind, in {folder}: {' '.join(processes.argv(process.pid))[:300]}", file=sys.stderr)
    for process in left:
        with suppress(OSError):
            processes.send_signal(process, signal.SIGKILL)
    return status or int(bool(left))


if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
