"""byre's own processes: how they are started, and so how they are recognised."""

import os
import sys

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

DAEMON = [sys.executable, "-P", "-m", "byre.daemon"]
DAEMON_UNIT, RESTORE_UNIT = "byre", "byre-restore"  # Their names in a service manager.
REFUSAL = "byre daemon refuses: "  # Then an error's code and message, on its standard output.
# Not the virtual environment's interpreter, which an upgrade may replace; and without `site`, which costs memory.
BARE_PYTHON = [os.path.realpath(sys.executable), "-I", "-S"]
KEEPER = [*BARE_PYTHON, os.path.join(_PACKAGE, "keeper", "__main__.py")]
WARDEN = [*BARE_PYTHON, os.path.join(_PACKAGE, "sandbox", "warden", "__main__.py")]
SANDBOX_INIT = [*BARE_PYTHON, os.path.join(_PACKAGE, "sandbox", "warden", "init.py")]
IN_SANDBOX = [sys.executable, "-I", "-m", "byre.sandbox.git_hooks"]  # For what git would run.
_SCRIPTS = ("byre/keeper/__main__.py", "byre/daemon/web/port_holder.py")


def is_own(argv: list[str]) -> bool:
    """A daemon, a keeper or the holder of the web port, of this installation or any other."""
    return argv[2:4] == DAEMON[2:] or (len(argv) > 3 and argv[3].endswith(_SCRIPTS))


def is_hook(argv: list[str]) -> bool:
    """Whether it is byre's hook script, which agents run."""
    return argv[1:3] == BARE_PYTHON[1:] and argv[3:4] != [] and argv[3].endswith("/hook.py")


def is_sandbox_init(argv: list[str]) -> bool:
    return argv[3:4] != [] and argv[3].endswith("byre/sandbox/warden/init.py")


def is_warden(argv: list[str]) -> bool:
    return argv[3:4] != [] and argv[3].endswith("byre/sandbox/warden/__main__.py")
