"""The daemon's life: it accepts clients until told to stop, and then keeps what it can."""

import asyncio
import logging
import resource
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from byre.daemon.connection import Connection
from byre.daemon.wiring import wire
from byre.sessions.tasks import spawn
from byre.system.paths import Home

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240  # Two for each session and each viewer; macOS allows no more.
_LAST_CHECKPOINTS = 5.0
_THREADS = 32  # They mostly wait: for programs to start, and for folders that hang.


async def serve(home: Home, listener: socket.socket, ready: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES), hard)
        )
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stopping.set)

    dispatcher, web, registry, journal = await wire(home, stopping.set)

    def accept() -> None:
        try:
            Connection(listener.accept()[0], dispatcher.dispatch)
        except BlockingIOError:
            pass
        except OSError as error:  # Out of descriptors: let some close.
            log.error("cannot accept a client: %s", error)
            loop.remove_reader(listener)
            loop.call_later(0.1, loop.add_reader, listener, accept)

    listener.setblocking(False)
    loop.add_reader(listener, accept)
    ready()
    spawn(web.resume())
    await stopping.wait()
    loop.remove_reader(listener)
    # At shutdown this is the last chance to keep the screens. Otherwise the keepers hold what is missing.
    if suspending := [spawn(entry.run.suspend()) for entry in registry if entry.run]:
        await asyncio.wait(suspending, timeout=_LAST_CHECKPOINTS)
    await journal.flush()
    # Exiting closes sockets in no fixed order, and `daemon stop` must not return while this one still accepts.
    listener.close()
