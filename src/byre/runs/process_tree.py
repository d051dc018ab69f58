"""The processes of a run: finding them, and the one way to stop them."""

import asyncio
import signal
from collections.abc import Awaitable, Callable

from byre.agents import work
from byre.agents.catalog import Catalog
from byre.model.process import Process
from byre.model.records import RunRecord
from byre.system import processes
from byre.system.clock import clock
from byre.system.own import is_own

_MOST_ATTEMPTS = 20


def tree_of(run: RunRecord) -> work.Family:
    return work.Family(run.process, run.keeper, run.plain, run.jobs, run.residents or ())


def members(run: RunRecord, catalog: Catalog) -> list[Process]:
    """The program and all that it started, except what is not this run's to stop."""

    def spare(argv: list[str]) -> bool:
        return is_own(argv) or catalog.is_shared_server(argv)

    # The program counts even if it looks like one that is spared.
    own = [run.process] if run.process and processes.is_alive(run.process) else []
    roots = [run.keeper, *own] if run.keeper else own
    return list(dict.fromkeys(own + [found for root in roots for found in processes.descendants(root, spare)]))


async def terminate(
    tree: list[Process],
    patience: float = 3.0,
    *,
    ask: signal.Signals = signal.SIGTERM,
    find_more: Callable[[], Awaitable[list[Process]]] | None = None,
) -> None:
    """Ask them to leave, and kill those that outlast `patience`. `find_more` finds what they fork meanwhile."""
    for attempt in range(_MOST_ATTEMPTS if find_more else 2):
        tree = list(dict.fromkeys([*filter(processes.is_alive, tree), *(await find_more() if find_more else ())]))
        if not tree:
            return
        for process in tree:
            send(process, signal.SIGKILL if attempt else ask)
        await gone(tree, patience)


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
