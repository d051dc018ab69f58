"""Noticing that files under the state folder have been deleted, and recreating them from what is in memory."""

import asyncio
import logging
import os
from collections.abc import Callable

from msgspec import Struct

from byre.core.registry import Registry
from byre.daemon.claim import Claim
from byre.lifecycle.recovery import Recovery
from byre.runs import keeper_process
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.outer_lock import REPAIR_NOW
from byre.system.paths import Home
from byre.system.tasks import happens

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0


class Repair(Struct):
    home: Home
    claim: Claim
    registry: Registry
    runs: Runs
    journal: Journal
    recovery: Recovery
    _examined: set[str] = set()  # Run folders whose keepers have been asked.
    _failing: bool = False

    async def run(self, accept_clients: Callable[[], None]) -> None:
        """Returns only if this daemon must leave at once, and write nothing more.

        `accept_clients` is called when the claim may have a new listener.
        """
        asked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(REPAIR_NOW, asked.set)
        while True:
            await happens(asked, _LOOK_EVERY)
            asked.clear()
            if self._is_unwanted():
                return
            try:
                if self.claim.renew():
                    self._repair_own_files()
                    accept_clients()
                    await self._repair_runs()
                elif self.claim.is_superseded():
                    return
                self._failing = False
            except Exception as error:  # As on a full disk. It is tried again.
                if not self._failing:
                    log.error("cannot repair %s: %r", self.home.state, error)
                self._failing = True

    def _is_unwanted(self) -> bool:
        """With no session to keep, deleting the state folder is a way to start afresh, or to uninstall."""
        if self.claim.outer.is_gone:
            return True
        return self.claim.has_lost_folder and all(session.state == "ended" for session in self.registry)

    def _repair_own_files(self) -> None:
        if not os.path.exists(self.home.log):
            for handler in logging.getLogger().handlers:
                handler.close()  # It opens its file again when it next writes.
            log.warning("the log was deleted")
        self.journal.rewrite_if_deleted()

    async def _repair_runs(self) -> None:
        home, registry = self.home, self.registry
        await self.runs.repair()
        folders = set(await asyncio.to_thread(os.listdir, home.runs))
        self._examined &= folders
        for run_id in folders - self._examined - {session.record.run.id for session in registry}:
            if keeper_process.is_whole(home.run(run_id)):
                self._examined.add(run_id)
                await self.recovery.adopt_keeper(run_id)
