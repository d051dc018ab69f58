"""The keeper's frames, its backlog, and the daemon's reading of what a keeper has left."""

import asyncio
import re
import tempfile
from pathlib import Path

from byre.keeper import wire
from byre.keeper.backlog import Backlog
from byre.runs.link import Link
from fuzz.target import Target, chance_of, made_by, pieces, splicing

_REPORT = re.compile(rb"\x1b\]7501;state=[a-z]+\x07")


def _frame(chance):
    kind = chance.choice([*sorted(wire.RECORDS), wire.OUTPUT, wire.CURRENT, wire.REAPED, b"\0"])
    payload = chance.randbytes(chance.choice([0, 1, 8, 30]))
    return wire.record(kind, chance.randrange(100), 1.0, payload) if kind in wire.RECORDS else wire.frame(kind, payload)


def _frames(parts):
    reader = wire.Frames()
    try:
        return [frame for part in parts for frame in reader.feed(part)]
    except ValueError:
        return None


class _Follower:
    must_yield = False

    def __init__(self):
        self.output, self.done = b"", asyncio.Event()

    is_held = False

    def first_slice(self, output):
        return output[:7]

    def take(self, kind, end, at, payload):
        self.output += payload * (kind == wire.OUTPUT)

    def hung_up(self):
        self.done.set()


async def _played_back(folder):
    link, welcome = await Link.open(folder)
    assert welcome is None
    link.follow(0, follower := _Follower())
    await follower.done.wait()
    return follower.output


def check_frames(data):
    parts = pieces(data, chance_of(data))
    frames = _frames([data])
    assert _frames(parts) == frames
    assert data.startswith(b"".join(wire.frame(*frame) for frame in frames or ()))
    writes = list(enumerate(parts))
    assert wire.unpack_parts(wire.pack_parts(writes)) == writes
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, wire.TAIL).write_bytes(data)
        output = b"".join(body[wire.STAMP.size :] for kind, body in frames or () if kind == wire.OUTPUT)
        assert asyncio.run(_played_back(folder)) == output


def _printed(chance):
    reports = [b"\x1b]7501;state=idle\x07", b"\x1b]7501;state=working\x07", b"\x1b]7577;pid=1:id=2\x1b\\"]
    return chance.choice([*reports, b"text\r\n", b"x" * 100, b"\x1b]7501;?\x07"])


def check_backlog(data):
    """The input is output. Whatever is acknowledged or dropped, a follower gets the rest once, and in order."""
    chance, backlog, made, taken = chance_of(data), Backlog(), [], 0
    for piece in pieces(data, chance)[:40]:
        for kind, payload in [(wire.OUTPUT, piece), (wire.HOOK, b"{}")][: chance.choice([1, 1, 2])]:
            backlog.append(kind, 0.0, payload)
            made.append((kind, backlog.end, payload))
        if chance.random() < 0.1:
            backlog.acknowledge(taken := max(taken, chance.choice(made)[1]))
        if chance.random() < 0.3:
            backlog.shrink(chance.choice([0, 600]))
    size = wire.STAMP.size
    given = [(kind, wire.STAMP.unpack(body[:size])[0], body[size:]) for kind, body in _frames([backlog.since(taken)])]
    assert [end for _, end, _ in given] == sorted({end for _, end, _ in given})
    gap, rescued = next(((end, payload) for kind, end, payload in given if kind == wire.GAP), (0, b""))
    owed = [record for record in made if record[1] > taken]
    dropped = [record for record in owed if record[0] == wire.OUTPUT and record[1] <= gap]
    assert [record for record in given if record[0] != wire.GAP] == [r for r in owed if r not in dropped]
    if _REPORT.search(b"".join(payload for _, _, payload in dropped)):
        assert b"\x1b]7501;" in rescued, "the last report went with the output"
    backlog.acknowledge(backlog.end)
    assert (backlog.held, backlog.since(0)) == (0, b"")


TARGETS = {
    "frames": Target(check_frames, lambda: made_by(_frame, 6, 20), ("keeper/wire.py",), splicing(_frame), 512),
    "backlog": Target(check_backlog, lambda: made_by(_printed, 20), ("keeper/backlog.py",), splicing(_printed)),
}
