"""Follows an agent into a worktree of its own making, as with `claude -w`, and out of it again."""

import asyncio
import os
from contextlib import suppress

from byre.model.facts import Fact, Ready, WorksIn
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.tasks import spawn
from byre.system import processes
from byre.system.repository import branch_of, repository_of, top_of


class OwnWorktrees:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        registry.on_fact.append(self._heard)

    def _heard(self, entry: Entry, fact: Fact, at: float, channel: Channel) -> None:
        run = entry.record.run
        if isinstance(fact, Ready) and run.process:  # A protocol names the folder only with the first turn.
            fact = WorksIn(processes.folder(run.process.pid) or "")
        if isinstance(fact, WorksIn) and fact.folder not in ("", run.folder or entry.record.recipe.cwd):
            run.folder = fact.folder
            spawn(self._follow(entry, fact.folder))

    async def _follow(self, entry: Entry, folder: str) -> None:
        record, run = entry.record, entry.record.run
        recipe = record.guest_recipe or record.recipe
        moved, branch = await asyncio.to_thread(lambda: (_is_another_checkout(recipe.cwd, folder), branch_of(folder)))
        if moved and record.run is run and run.folder == folder:
            recipe.began_in = None if folder == recipe.began_in else recipe.began_in or recipe.cwd
            recipe.cwd = folder
            if recipe is record.recipe:
                record.branch = branch
            self._registry.changed(entry, durable=True)


def _is_another_checkout(before: str, now: str) -> bool:
    """Of the same repository. Anything else is only a `cd`."""
    with suppress(OSError, ValueError):
        if now.isprintable() and os.path.isabs(now) and os.path.isdir(now):
            old, new = top_of(os.path.realpath(before)), top_of(os.path.realpath(now))
            gone = not os.path.isdir(before)
            return bool(new and (gone or (old and old != new and repository_of(old) == repository_of(new))))
    return False
