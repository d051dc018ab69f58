"""The registry and its events, with no daemon."""

import asyncio

from byre.model.records import Recipe
from byre.sessions.events import Events
from byre.sessions.planning import blank_run
from byre.sessions.registry import Registry
from byre.store.journal import Journal


def test_nothing_is_announced_of_a_session_after_its_removal(tmp_path):
    """A page or a host's mirror would list it again."""

    async def announced():
        events = Events(journal := Journal(tmp_path / "db"))
        registry = Registry(journal, events, [])
        entry = registry.add(registry.new_record(Recipe("shell", "terminal", "/"), blank_run()))
        registry.remove(entry)
        entry.record.branch = "found a moment too late"
        registry.changed(entry)
        await journal.committed()
        return [event.type for event in await events.page(0)]

    assert asyncio.run(announced()) == ["session.created", "session.removed"]
