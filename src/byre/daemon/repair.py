"""Noticing that files under the state folder have been deleted, and making them again from what is in memory."""

import asyncio
import logging
import os
from collections.abc import Callable

from byre.daemon.claim import Claim
from byre.sessions import recovery, spawn
from byre.sessions.kept_run import KeptRun
from byre.sessions.run import Surroundings
from byre.sessions.tasks import happens
from byre.system.outer_lock import REPAIR_NOW

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0


class Repair:
    def __init__(self, claim: Claim, around: Surroundings, accept_clients: Callable[[], None]) -> None:
        """`accept_clients` is called when the claim may have a new listener."""
        self._claim = claim
        self._around = around
        self._accept_clients = accept_clients
        self._examined: set[str] = set()  # Run folders whose keepers have been asked.
        self._failing = False

    async def run(self) -> None:
        """Returns only if this daemon must leave at once, and write nothing more."""
        asked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(REPAIR_NOW, asked.set)
        while True:
            await happens(asked, _LOOK_EVERY)
            asked.clear()
            if self._is_unwanted():
                return
            try:
                if self._claim.renew():
                    self._repair_own_files()
                    await self._repair_runs()
                elif self._claim.is_superseded():
                    return
                self._failing = False
            except Exception as error:  # As on a full disk. It is tried again.
                if not self._failing:
                    log.error("cannot repair %s: %r", self._around.home.state, error)
                self._failing = True

    def _is_unwanted(self) -> bool:
        """With no session to keep, deleting the state folder is a way to start afresh, or to uninstall."""
        if self._claim.outer.is_gone:
            return True
        return self._claim.has_lost_folder and all(entry.record.state == "ended" for entry in self._around.registry)

    def _repair_own_files(self) -> None:
        if not os.path.exists(self._around.home.log):
            for handler in logging.getLogger().handlers:
                handler.close()  # It opens its file again when it next writes.
            log.warning("the log was deleted")
        self._around.journal.rewrite_if_deleted()
        self._accept_clients()

    async def _repair_runs(self) -> None:
        home, registry = self._around.home, self._around.registry
        runs = [entry.run for entry in registry if isinstance(entry.run, KeptRun) and entry.run.current]

        def look() -> tuple[list[KeptRun], set[str]]:
            return [run for run in runs if not spawn.is_whole(home.run(run.record.id))], set(os.listdir(home.runs))

        damaged, folders = await asyncio.to_thread(look)
        for run in damaged:
            run.mend()
        self._examined &= folders
        for run_id in folders - self._examined - {entry.record.run.id for entry in registry}:
            if spawn.is_whole(home.run(run_id)):
                self._examined.add(run_id)
                await recovery.adopt_keeper(self._around, run_id)
