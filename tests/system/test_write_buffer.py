"""The write buffer, on real pipes."""

import asyncio
import os

import pytest

from byre.system.write_buffer import WriteBuffer


@pytest.fixture
def pipe():
    source, sink = os.pipe()
    os.set_blocking(sink, False)
    with open(source, "rb") as reader, open(sink, "wb") as writer:
        yield reader, writer.fileno()


@pytest.mark.parametrize("merge", [True, False])
def test_what_does_not_fit_arrives_later_and_in_order(pipe, merge):
    async def scenario():
        buffer, drained = WriteBuffer(pipe[1], merge=merge), []
        buffer.on_drained = lambda: drained.append(buffer.size)
        pieces = [os.urandom(size) for size in (1 << 20, 1, 0, 4096, 1 << 18)]
        for piece in pieces:
            buffer.write(piece)
        assert buffer.size > 0
        received, _ = await asyncio.gather(asyncio.to_thread(pipe[0].read, sum(map(len, pieces))), buffer.drain())
        assert (received, drained) == (b"".join(pieces), [0])

    asyncio.run(scenario())


def test_without_a_descriptor_it_holds_what_it_is_given(pipe):
    async def scenario():
        buffer = WriteBuffer(None)
        buffer.write(b"early ")
        buffer.write(b"keys")
        assert buffer.size == 10
        buffer.redirect(pipe[1])
        await buffer.drain()
        assert pipe[0].read(10) == b"early keys"

    asyncio.run(scenario())


def test_a_reader_that_has_gone_is_reported_and_keeps_nobody_waiting(pipe):
    async def scenario():
        buffer, failed = WriteBuffer(pipe[1]), asyncio.Event()
        buffer.on_error = failed.set
        buffer.write(bytes(1 << 20))
        pipe[0].close()
        await buffer.drain()
        await failed.wait()
        assert buffer.size == 0

    asyncio.run(scenario())
