"""Streams over a link, with both ends in this process."""

import asyncio
import json
import os

from byre.daemon.hosts.link import BYTES, HEADER, MESSAGE, OPEN, PART, WINDOW, Link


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
        far.feed((HEADER.pack(BYTES, 1, 1024) + bytes(1024)) * (WINDOW // 1024))
        assert "more than it may" in await far.ended
        await near.ended

    asyncio.run(scenario())
