"""The daemon accepts clients until it is told to stop, and then saves what it can."""

import asyncio
import logging
import os
import resource
import signal
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from byre.daemon.claim import Claim
from byre.daemon.connection import Connection
from byre.daemon.dispatch import Dispatcher
from byre.daemon.wiring import wire
from byre.system import own
from byre.system.paths import Home
from byre.system.platform import PLATFORM
from byre.system.tasks import Alarm, TaskGroup

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240  # Two for each session and each viewer; macOS allows no more.
_LAST_SNAPSHOTS_WITHIN = 5.0
_LOOK_FOR_DESKTOP = 5.0
_THREADS = 32  # They mostly wait: for programs to start, and for folders that hang.


async def serve(home: Home, claim: Claim, ready: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(_THREADS))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = min(hard, _OPEN_FILES) if hard > 0 else _OPEN_FILES
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        loop.add_signal_handler(number, stopping.set)

    tasks = TaskGroup()  # It ends with the process, so that stopping is no different from being killed.
    dispatcher, repair, runs, journal = await wire(home, claim, tasks, stopping.set)
    clients = _Acceptor(dispatcher, claim.listener)
    ready()
    journal.schedule_upkeep()
    repairing = tasks.spawn(repair.run(lambda: clients.accept_on(claim.listener)))
    moving = tasks.spawn(_until_a_desktop_appears())
    await asyncio.wait([repairing, moving, tasks.spawn(stopping.wait())], return_when=asyncio.FIRST_COMPLETED)
    if not repairing.cancel():
        return  # The home is gone, or is another daemon's.
    clients.pause()
    # At shutdown this is the last chance to keep the screens. Otherwise the keepers hold what is missing.
    if suspending := [tasks.spawn(run.suspend()) for run in runs]:
        await asyncio.wait(suspending, timeout=_LAST_SNAPSHOTS_WITHIN)
    await journal.flush()
    # Exiting closes sockets in no fixed order, and `daemon stop` must not return while this one still accepts.
    claim.listener.close()
    if moving.done():
        PLATFORM.start_in_desktop(own.DAEMON, os.environ, home.state)


async def _until_a_desktop_appears() -> None:
    """Returns only if this daemon began before its user had logged in at the desktop, whose rights it then lacks."""
    # If there is one already, starting there has just failed, and a successor would fail too.
    if await asyncio.to_thread(lambda: not PLATFORM.desktop_problem() or PLATFORM.has_desktop()):
        await asyncio.Event().wait()
    while not await asyncio.to_thread(PLATFORM.has_desktop):
        await asyncio.sleep(_LOOK_FOR_DESKTOP)


class _Acceptor:
    def __init__(self, dispatcher: Dispatcher, listener: socket.socket) -> None:
        self._dispatcher = dispatcher
        self._loop = asyncio.get_running_loop()
        self._listener = listener
        self._retry = Alarm(dispatcher.tasks, self._resume)
        self._resume()

    def accept_on(self, listener: socket.socket) -> None:
        """In place of the last one, which is closed."""
        if listener is not self._listener:
            self.pause()
            self._listener.close()
            self._listener = listener
            self._resume()

    def _resume(self) -> None:
        self._listener.setblocking(False)
        self._loop.add_reader(self._listener, self._accept)

    def pause(self) -> None:
        self._retry.cancel()
        self._loop.remove_reader(self._listener)

    def _accept(self) -> None:
        try:
            Connection(self._listener.accept()[0], self._dispatcher.dispatch)
        except BlockingIOError:
            pass
        except OSError as error:  # Out of descriptors: let some close.
            log.error("cannot accept a client: %s", error)
            self.pause()
            self._retry.within(0.1)
