"""Streams over a link, with both ends in this process."""

import asyncio
import json
import os
import socket

from byre.daemon.hosts.link import BYTES, HEADER, MESSAGE, OPEN, PART, WINDOW, Link
from byre.keeper import wire
from byre.keeper.direct_echo import DirectEcho


def linked(accept):
    there, back = os.pipe(), os.pipe()
    return Link(back[0], there[1]), Link(there[0], back[1], accept)


def test_a_flood_that_nobody_reads_stops_at_a_window_and_holds_up_no_other_stream():
    async def scenario():
        flooded, heard, streams = bytearray(), asyncio.Queue(), []
        flood, long = os.urandom(20 * WINDOW), "é" * 3 * WINDOW

        def accept(stream):
            streams.append(stream)
            stream.on_message, stream.on_bytes = lambda data: heard.put_nowait(json.loads(data)), flooded.extend
            if len(streams) == 1:
                stream.hold()

        near, far = linked(accept)
        first = near.open("first")
        first.write(flood)
        first.send("after the flood")
        near.open(long)
        assert [await heard.get(), await heard.get()] == ["first", long]
        assert len(flooded) <= WINDOW
        streams[0].release()
        assert (await heard.get(), flooded) == ("after the flood", flood)
        near.close()
        await far.ended

    asyncio.run(scenario())


def test_frames_are_read_however_they_are_split_and_a_sender_must_keep_to_its_window():
    async def scenario():
        heard = []

        def accept(stream):
            stream.on_message = stream.on_bytes = heard.append
            stream.hold()

        near, far = linked(accept)
        frames = [(OPEN, b""), (PART, b'"a'), (MESSAGE, b'b"'), (BYTES, b"\0keys")]
        for byte in b"".join(HEADER.pack(kind, 1, len(data)) + data for kind, data in frames):
            far.feed(bytes([byte]))
        assert heard == [b'"ab"', b"\0keys"]
        far.feed((HEADER.pack(BYTES, 1, 1024) + bytes(1024)) * (2 * WINDOW // 1024))
        assert "more than it may" in await far.ended
        await near.ended

    asyncio.run(scenario())


def test_a_keepers_echoes_fall_between_the_frames_of_a_flood():
    async def scenario():
        streams, flooded, echoed, done = asyncio.Queue(), bytearray(), bytearray(), asyncio.Event()

        def accept(stream):
            stream.on_message = lambda data: streams.put_nowait(stream)

        near, far = linked(accept)
        first, second = near.open("flood"), near.open("echo")
        flooding, echoing = await streams.get(), await streams.get()
        giver, taker = socket.socketpair(type=socket.SOCK_DGRAM)
        outlet, shown = DirectEcho(), bytearray()
        descriptor, label = echoing.outlet()
        outlet.hold(os.dup(descriptor))
        outlet.handle(wire.OUTLET, label)
        outlet.hold(taker.detach())
        outlet.handle(wire.PERMITS, b"never")

        def echo(data):
            flooded.extend(data)
            giver.send(wire.PERMIT.pack(0, 0))
            if outlet.show(0, piece := b"%d " % len(flooded)):
                shown.extend(piece)

        first.on_bytes, second.on_bytes, second.on_close = echo, echoed.extend, done.set
        first.on_close = echoing.close
        assert echoing.outlet()
        flooding.write(flood := os.urandom(8 * WINDOW))
        assert not echoing.outlet()
        flooding.close()
        await done.wait()
        assert (flooded, echoed) == (flood, shown)
        assert shown
        giver.close()
        outlet.close()
        near.close()
        await far.ended

    asyncio.run(scenario())
