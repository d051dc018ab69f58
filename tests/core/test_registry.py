"""The registry and its events, with no daemon."""

import asyncio

from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.signals import Signals
from byre.model.records import LaunchSpec
from byre.runs.run import blank_run
from byre.store.journal import Journal
from byre.system.clock import clock
from byre.system.tasks import TaskGroup


def test_nothing_is_announced_of_a_session_after_its_removal(tmp_path):
    """A page or a host's mirror would list it again."""

    async def announced():
        events = Events(journal := Journal(tmp_path / "db"))
        registry = Registry([], journal, events, Signals(), clock, TaskGroup())
        session = registry.add(registry.new_record(LaunchSpec("shell", "terminal", "/"), blank_run(clock.now())))
        registry.remove(session)
        session.set_branch("found a moment too late")
        await journal.committed()
        return [event.type for event in await events.page(0)]

    assert asyncio.run(announced()) == ["session.created", "session.removed"]
