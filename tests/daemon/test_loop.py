"""The daemon's event loop keeps asyncio's rules, though it calls readers out of turn."""

import asyncio
import os
import socket

import pytest

from byre.daemon.loop import Loop


@pytest.fixture
def run():
    with asyncio.Runner(loop_factory=Loop) as runner:
        yield runner.run


def test_a_reader_that_always_has_more_starves_no_timer_and_one_that_fails_stops_nothing(run):
    async def scenario():
        loop, reads = asyncio.get_running_loop(), []
        ours, theirs = socket.socketpair()
        with ours, theirs:
            theirs.send(b"never read")
            loop.add_reader(ours, reads.append, None)
            await asyncio.sleep(0.01)
            loop.add_reader(ours, lambda: 1 / 0)
            await asyncio.sleep(0.001)
            loop.remove_reader(ours)
            count = len(reads)
            await asyncio.sleep(0.001)
        assert len(reads) == count > 0

    run(scenario())


@pytest.mark.parametrize("delay", [None, 0.001])
def test_what_a_reader_schedules_runs_with_no_further_event(run, delay):
    async def scenario():
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        source, sink = os.pipe()

        def read():
            os.read(source, 1)
            done.set() if delay is None else loop.call_later(delay, done.set)

        loop.add_reader(source, read)
        os.write(sink, b"x")
        assert await done.wait()
        assert loop.remove_reader(source)
        os.close(source)
        os.close(sink)

    run(scenario())
