"""The repositories whose hooks, servers and extensions the user lets headless agents run."""

import asyncio

from byre.agents.trust import root_of
from byre.store.journal import Journal


class FolderTrust:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.roots = frozenset(journal.meta.get("trusted folders", ()))

    async def decide(self, folder: str, *, trusted: bool) -> str:
        """Returns the folder that the decision applies to."""
        root = await asyncio.to_thread(root_of, folder)
        self.roots = self.roots | {root} if trusted else self.roots - {root}
        self._journal.put("meta", "trusted folders", sorted(self.roots), durable=True)
        return root
