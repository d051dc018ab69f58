"""What another machine sends: the frames of the link, and the news that is mirrored here."""

import asyncio
import os
import re

import msgspec

from byre.daemon.hosts import link as frames
from byre.daemon.hosts.link import Link, ProtocolViolation
from byre.daemon.hosts.mirror import Mirror
from byre.daemon.hosts.protocol import News, Snapshot
from fuzz.agents import stored
from fuzz.json_lines import lines_of, mutation
from fuzz.target import Target, chance_of, made_by, pieces, splicing


def _frame(chance):
    kind = chance.choice([*range(7), frames.OPEN, frames.MESSAGE, frames.PART])
    body = chance.randbytes(chance.choice([0, 3, 20]))
    return frames.HEADER.pack(kind, chance.randint(1, 2), len(body)) + body


async def _heard(parts, serving):
    """Each stream answers at length, so that it runs out of credit."""
    heard = []

    def accept(stream):
        def hear(data):
            heard.append(data)
            stream.send("x" * 100_000) if len(heard) % 2 else stream.write(bytes(100_000))
            if len(heard) % 5 == 0:
                stream.hold()
            if len(heard) % 11 == 0:
                stream.close()

        stream.on_message = stream.on_bytes = hear
        stream.on_close = lambda: heard.append(None)

    incoming, unused = os.pipe()
    link = Link(incoming, os.open(os.devnull, os.O_WRONLY), accept if serving else None)
    if not serving:
        accept(link.open("hello"))
    for part in parts:
        link.feed(part)
    broken = link.ended.done()
    assert not broken or "cannot take" in link.ended.result()
    link.close()
    os.close(unused)
    assert not link.streams
    return heard, broken


def check_link(data):
    if chance_of(data).random() < 0.2:  # More than a window, which no input is long enough for.
        data += (frames.HEADER.pack(frames.BYTES, 1, 60_000) + bytes(60_000)) * 5

    async def compare():
        for serving in (True, False):
            assert await _heard([data], serving) == await _heard(pieces(data, chance_of(data)), serving)

    asyncio.run(compare())


class _Records:
    """Stands for the journal and the event log, and keeps what they would store."""

    last = 0

    def __init__(self):
        self.rows, self.events = {}, []

    def put(self, table, key, value):
        self.rows[key] = stored(value, object)

    def delete(self, table, key):
        self.rows.pop(key, None)

    def emit(self, kind, session, data, turn=None):
        self.events.append((session, turn, stored(data, object)))


def check_mirror(data):
    records = _Records()
    mirror = Mirror("far", records, records)
    for line in data.split(b"\n"):
        try:
            mirror.take(msgspec.json.decode(line, type=News | Snapshot))
        except (ProtocolViolation, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            continue  # The link is cut and made again.
    for session, turn, _ in records.events:
        assert all(re.fullmatch(r"far/[\w.-]+", name) for name in (session, turn) if name is not None)
    for session in mirror.sessions.values():
        assert session.host == "far"
        shown = (session.name, session.agent, session.title, session.reason, session.cwd, *session.background)
        assert not re.search("[\0-\x1f\x7f-\x9f\u202e]", "".join(shown))
    again = Mirror("far", _Records(), _Records())
    again.load(records.rows)
    assert (again.sessions, again.requests) == (mirror.sessions, mirror.requests)


def _news():
    session = dict.fromkeys(
        ["conversation", "pid", "parent", "inside", "pane", "branch", "exit_code", "resets_at", "colour"]
    )
    session |= dict.fromkeys(["id", "name", "agent", "reason", "cwd", "title"], "a1")
    session |= dict.fromkeys(["since", "created", "viewers", "queued", "order"], 1)
    session |= {"mode": "terminal", "state": "idle", "unread": False, "driven": False, "background": ["make"]}
    session["usage"] = {"model": "m", "quotas": [{"window": "5h", "used_percent": 1}]}
    request = {"id": "r1", "session": "a1", "kind": "approval", "summary": "ls", "detail": "ls", "questions": []}
    request |= {"always": False, "needs_attach": False, "turn": "t1", "created": 1}
    carried = {
        "session.state": session | {"state": "working", "parent": "near/b2"},
        "session.removed": session,
        "request.opened": request | {"id": "r2"},
        "request.closed": {"id": "r1", "how": "approved"},
        "turn.started": {"id": "t1", "session": "a1", "created": 1},
        "turn.text": {"text": "hello"},
        "notice": {"occasion": "finished", "session": "a1", "name": "a", "agent": "pi", "text": "done"},
    }
    snapshot = {"type": "Snapshot", "sessions": [session], "requests": [request], "seq": 1}
    event = {"seq": 2, "at": 1e11, "session": "a1", "turn": "t1"}
    news = ({"type": "News", "seq": 2, "events": [event | {"type": kind, "data": carried[kind]}]} for kind in carried)
    return [lines_of(snapshot, told) for told in news]


_MIRROR = ("daemon/hosts/naming.py", "daemon/hosts/mirror.py")
TARGETS = {
    "link": Target(check_link, lambda: made_by(_frame, 14, 20), ("daemon/hosts/link.py",), splicing(_frame), 512),
    "mirror": Target(check_mirror, _news, _MIRROR, mutation(_news, _MIRROR), 6000),
}
