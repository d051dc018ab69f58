"""Who is sent what, when seats change in the middle of a drawing."""

import asyncio
from unittest.mock import MagicMock, Mock

from byre.runs.viewer import JoinRequest
from byre.runs.viewers import Viewers
from byre.system.tasks import TaskGroup


def test_a_watcher_that_takes_over_while_another_is_drawn_gets_no_frame():
    async def watch():
        first, second, last = (Mock(size=(80, 24), backlog=0) for _ in range(3))
        screen, tasks, done = MagicMock(), TaskGroup(), asyncio.Event()
        viewers = Viewers(Mock(tasks=tasks), screen, Mock(), Mock())

        async def draw(begin):
            if not viewers.driver:
                viewers.part(second)
                viewers.join(second, JoinRequest("take"))
            return b"FRAME"

        screen.draw = draw
        for viewer in (first, second, last):
            viewers.join(viewer, JoinRequest("watch"))
        last.write = lambda data: done.set()
        viewers.refresh(ready=True)
        await done.wait()
        tasks.cancel()
        return [b"FRAME" in b"".join(call.args[0] for call in each.write.call_args_list) for each in (first, second)]

    assert asyncio.run(watch()) == [True, False]
