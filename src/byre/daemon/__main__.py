"""`python -m byre.daemon`: at most one for each home. Whoever starts it reads standard output until that closes."""

import gc
import logging
import os
import signal
import sys
from logging.handlers import RotatingFileHandler

from byre.daemon.claim import Claim
from byre.model.errors import ByreError
from byre.system import linger
from byre.system.own import DAEMON_UNIT, REFUSAL, RESTORE_UNIT
from byre.system.paths import Home


def _detach_from_starter() -> None:
    os.umask(0o077)
    os.chdir("/")
    os.environ.pop("TMPDIR", None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # While it is ignored, every child seems to have succeeded.


def _ready() -> None:
    gc.freeze()  # What is loaded by now stays: a collection need not walk it between a key and its echo.
    gc.enable()
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _run() -> None:
    home = Home.locate()
    _detach_from_starter()
    if linger.own_unit() in (f"{DAEMON_UNIT}.service", f"{RESTORE_UNIT}.service"):
        linger.require(os.environ)  # If it refuses, the next command starts a daemon in its own log-in.
    home.create()
    # Before the slow imports, so that other clients queue up here and start no daemon of their own.
    if not (claim := Claim(home)).take():
        return
    handler = RotatingFileHandler(home.log, maxBytes=1 << 20, backupCount=1, errors="replace")
    logging.basicConfig(handlers=[handler], level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    logging.raiseExceptions = False
    sys.setswitchinterval(0.0005)  # A worker thread must not keep a key waiting.

    gc.disable()  # Until it is ready: importing makes many objects, and no garbage.
    from byre.daemon.loop import Loop
    from byre.daemon.service import serve

    # Not asyncio.run, which would cancel what is under way: leaving must be no different from being killed.
    Loop().run_until_complete(serve(home, claim, _ready))


def main() -> None:
    if "--detach" in sys.argv and os.fork():
        os._exit(0)
    status = 1
    try:
        _run()
        status = 0
    except ByreError as error:
        print(f"{REFUSAL}{error.code}: {error.message}", flush=True)
        status = int(error.code != "forbidden")  # A service that fails is started again, which would not help.
    except Exception as error:
        logging.getLogger(__name__).exception("cannot serve")
        print(f"{REFUSAL}unavailable: the daemon cannot start: {error}", flush=True)
    finally:
        os._exit(status)


if __name__ == "__main__":
    main()
