"""Stopping processes: a list of identified ones, or the process group of a child."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress

from byre.model.process import Process
from byre.system import processes
from byre.system.clock import clock

_MOST_ATTEMPTS = 20


async def terminate(
    tree: list[Process],
    grace: float = 3.0,
    *,
    ask: signal.Signals = signal.SIGTERM,
    find_more: Callable[[], Awaitable[list[Process]]] | None = None,
) -> None:
    """Send `ask`, and kill those still alive after `grace` seconds. `find_more` finds what they fork meanwhile."""
    for attempt in range(_MOST_ATTEMPTS if find_more else 2):
        tree = list(dict.fromkeys([*filter(processes.is_alive, tree), *(await find_more() if find_more else ())]))
        if not tree:
            return
        for process in tree:
            send(process, signal.SIGKILL if attempt else ask)
        await gone(tree, grace)


def send(process: Process, number: signal.Signals) -> None:
    processes.send_signal(process, number)
    processes.send_signal(process, signal.SIGCONT)  # A stopped process would not act on it.


async def gone(tree: list[Process], within: float) -> bool:
    deadline = clock.now() + within
    while tree := [process for process in tree if processes.is_alive(process)]:
        if clock.now() > deadline:
            return False
        await asyncio.sleep(0.02)
    return True


def kill_group(child: subprocess.Popen[bytes] | asyncio.subprocess.Process, number: int = signal.SIGKILL) -> None:
    """For a child that was started in a new session. Once it is reaped, its pid may be another process's."""
    if child.returncode is None:
        with suppress(OSError):
            os.killpg(child.pid, number)
