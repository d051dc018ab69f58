"""Run as `python -I -S __main__.py LISTENER` in the run's folder, with the run's description marshalled as its input.

All that it depends on is imported here and now: the installed package may be replaced while the keeper runs.
"""

import _socket
import marshal
import os
import sys

sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))

from byre.keeper.folder import RunFolder
from byre.keeper.keeper import Keeper
from byre.keeper.lean import signal
from byre.keeper.program import Program
from byre.system.platform import PLATFORM


def main() -> None:
    spec = marshal.loads(sys.stdin.buffer.read())
    folder = RunFolder()
    if os.fork():  # So that it is no child of the daemon, which need not reap it.
        os._exit(0)
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nowhere, standard)
    os.close(nowhere)
    # Under the daemon's number for it, which may be too high for `select`. The keeper's own numbers stay low.
    listener = _socket.socket(fileno=os.dup(passed := int(sys.argv[1])))
    os.close(passed)
    listener.setblocking(False)
    PLATFORM.adopt_orphans()
    env = spec["env"] | spec["added"]
    program = Program(spec["argv"], spec["cwd"], env, spec["size"], spec["umask"], spec["open_files"])
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.write(wake, bytes([signal.SIGCHLD]))  # The program may have exited already.
    PLATFORM.return_memory()
    Keeper(listener, folder, program, spec, signals).serve()


if __name__ == "__main__":
    main()
