"""The repositories whose hooks, servers and extensions the user lets headless agents run."""

import asyncio

from byre.agents.trust import root_of
from byre.store.journal import Journal


class FolderTrust:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._roots = set(journal.meta.get("trusted folders", ()))

    @property
    def roots(self) -> frozenset[str]:
        return frozenset(self._roots)

    async def decide(self, folder: str, *, trusted: bool) -> str:
        """Returns the folder that the decision is about."""
        root = await asyncio.to_thread(root_of, folder)
        self._roots = self._roots | {root} if trusted else self._roots - {root}
        self._journal.put("meta", "trusted folders", sorted(self._roots), durable=True)
        return root
