"""`python -m byre.daemon`: at most one for each home. Whoever starts it reads standard output until that closes."""

import fcntl
import gc
import logging
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from logging.handlers import RotatingFileHandler

from byre.model.errors import ByreError
from byre.system import sockets
from byre.system.own import REFUSAL
from byre.system.paths import Home

_WAIT_FOR_PREDECESSOR = 30.0


def _take_lock(home: Home) -> bool:
    """False if another daemon serves. One that is on its way out is waited for."""
    lock = os.open(home.lock, os.O_RDWR | os.O_CREAT, 0o600)
    deadline = time.monotonic() + _WAIT_FOR_PREDECESSOR
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        with suppress(OSError), socket.socket(socket.AF_UNIX) as probe:
            sockets.connect(probe, home.socket)
            return False
        time.sleep(0.02)
    raise ByreError("unavailable", f"a daemon holds {home.lock} but does not answer; end that process")


def _listen(home: Home) -> socket.socket:
    with suppress(FileNotFoundError):
        os.unlink(home.socket)
    listener = socket.socket(socket.AF_UNIX)
    sockets.bind(listener, home.socket)
    listener.listen(1024)
    return listener


def _ready() -> None:
    gc.freeze()  # What is loaded by now stays: a collection need not walk it between a key and its echo.
    gc.enable()
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
        os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _run() -> None:
    os.umask(0o077)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    home = Home.locate()
    home.create()
    if not _take_lock(home):
        return
    # Before the slow imports, so that other clients queue up here and start no daemon of their own.
    listener = _listen(home)
    handler = RotatingFileHandler(home.log, maxBytes=1 << 20, backupCount=1, errors="replace")
    logging.basicConfig(handlers=[handler], level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    logging.raiseExceptions = False
    sys.setswitchinterval(0.0005)  # A worker thread must not keep a key waiting.

    gc.disable()  # Until it is ready: importing makes many objects, and no garbage.
    from byre.daemon.loop import Loop
    from byre.daemon.service import serve

    # Not asyncio.run, which would cancel what is under way: leaving must be no different from being killed.
    Loop().run_until_complete(serve(home, listener, _ready))


def main() -> None:
    if "--detach" in sys.argv and os.fork():
        os._exit(0)
    status = 1
    try:
        _run()
        status = 0
    except ByreError as error:
        print(f"{REFUSAL}{error.code}: {error.message}", flush=True)
    except Exception as error:
        logging.getLogger(__name__).exception("cannot serve")
        print(f"{REFUSAL}unavailable: the daemon cannot start: {error}", flush=True)
    finally:
        os._exit(status)


if __name__ == "__main__":
    main()
