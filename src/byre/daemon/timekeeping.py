"""Keeps the steady clock ticking, and hands it on from one daemon to the next."""

import asyncio

import msgspec

from byre.store.journal import Journal
from byre.system import processes
from byre.system.clock import TICK, Setting, clock
from byre.system.tasks import TaskGroup


def keep_time(journal: Journal, tasks: TaskGroup) -> None:
    loop, boot = asyncio.get_running_loop(), processes.boot_id()

    def store() -> None:
        journal.put("meta", "clock", clock.setting(boot))

    def tick() -> None:
        clock.tick()
        tasks.later(TICK, tick)

    if stored := journal.meta.get("clock"):
        clock.resume(msgspec.convert(stored, Setting), boot)
    clock.on_jump = lambda: loop.call_soon_threadsafe(store)
    store()
    tick()
