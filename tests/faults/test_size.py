"""What only grows is bounded by bytes, and the space goes back to the file system."""

import asyncio
import json
import os
import socket
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest

from byre.client import channel
from byre.core.events import Events
from byre.daemon import housekeeping
from byre.model.events import Event
from byre.model.turn import Turn
from byre.store import database, retention
from byre.store.journal import Journal
from byre.system import sockets
from rig import puppet
from rig.byre import PATIENCE, eventually

MEGABYTE = "x" * 1_000_000


def released_database(path, replies):
    """As the first release left it after so many long replies."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(f"{database.MIGRATIONS[0]}; PRAGMA user_version = 1")
        for number in range(1, replies + 1):
            turn = Turn(id=f"turn{number}", session="s", phase="ended", outcome="done", reply=MEGABYTE, created=0.0)
            event = Event(number, 0.0, "turn.ended", "s", turn.id, turn)
            connection.execute("INSERT INTO ended_turns VALUES (?, ?)", (turn.id, msgspec.json.encode(turn)))
            connection.execute("INSERT INTO events VALUES (?, ?)", (number, msgspec.json.encode(event)))


def on_disk(path):
    return sum(os.path.getsize(file) for file in (path, f"{path}-wal") if os.path.exists(file))


def test_a_big_database_of_the_first_release_shrinks_and_keeps_every_outcome_and_the_newest_replies(byre):
    byre.home.create()
    released_database(byre.home.database, 40)
    assert on_disk(byre.home.database) > 80e6
    byre.run("daemon", "start")
    eventually(lambda: on_disk(byre.home.database) < 36e6)
    oldest, newest = byre.outcome("turn1"), byre.outcome("turn40")
    assert (oldest.outcome, oldest.reply, oldest.error) == ("done", None, retention.REPLY_DROPPED)
    assert (newest.reply, newest.error) == (MEGABYTE, "")
    assert [next(byre.client.events(since=since)).type for since in (0, 39)] == ["reload", "turn.ended"]
    byre.run("daemon", "stop")
    assert os.path.getsize(f"{byre.home.database}.backup") < 5e6
    (sizes,) = (check["detail"] for check in byre.json("doctor", env={"PATH": "/nowhere"}) if check["name"] == "size")
    assert "database 34." in sizes
    assert "backup 4." in sizes


def test_the_last_reply_of_a_session_that_has_not_ended_is_never_dropped(tmp_path):
    released_database(tmp_path / "db", 20)
    sessions = {"a": {"last_turn": "turn1", "state": "asleep"}, "b": {"last_turn": "turn2", "state": "ended"}, "c": {}}
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        rows = [("damaged", b"{"), *((key, msgspec.json.encode(record)) for key, record in sessions.items())]
        connection.executemany("INSERT INTO sessions VALUES (?, ?)", rows)
        retention.prune(connection)
        first, second = connection.execute("SELECT body FROM ended_turns ORDER BY rowid LIMIT 2")
    assert [json.loads(body)["reply"] for (body,) in (first, second)] == [MEGABYTE, None]


@pytest.mark.parametrize(("count", "reply"), [(40, MEGABYTE), (25_000, "x" * 700)], ids=["long", "many"])
def test_a_busy_session_does_not_push_out_the_turns_of_a_quiet_one(tmp_path, count, reply):
    released_database(tmp_path / "db", 0)
    quiet = [Turn(id=f"quiet{n}", session="quiet", reply="q" * 5000, created=0.0) for n in range(3)]
    busy = [Turn(id=f"busy{n}", session="busy", reply=reply, created=0.0) for n in range(count)]
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        connection.execute("BEGIN")
        rows = [("damaged", b"{"), *((turn.id, msgspec.json.encode(turn)) for turn in quiet + busy)]
        for table in ("ended_turns", "turn_logs"):
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
        connection.execute("COMMIT")
        retention.prune(connection)
        for table, most in (("ended_turns", 19e6), ("turn_logs", 10e6)):
            kept = dict(connection.execute(f"SELECT id, body FROM {table}"))
            assert [msgspec.json.decode(kept[turn.id], type=Turn) for turn in (*quiet, busy[-1])] == [*quiet, busy[-1]]
            assert sum(map(len, kept.values())) < most


def test_a_flood_of_events_is_pruned_as_it_comes_but_for_the_text_of_an_open_turn(tmp_path):
    async def scenario():
        events = Events(journal := Journal(tmp_path / "db"))
        journal.put("open_turns", "open", {})
        events.emit("turn.text", "s", {"text": "the start"}, "open")
        await journal.committed()
        await asyncio.to_thread(eventually, (tmp_path / "db.backup").exists)  # The next upkeep is a minute away.
        for _ in range(40):
            events.emit("turn.text", "s", {"text": MEGABYTE}, "over")
        await journal.committed()
        await asyncio.to_thread(eventually, lambda: on_disk(tmp_path / "db") < 18e6)
        return [[event.seq if event.type != "reload" else None for event in await events.page(n)] for n in (0, 1, 30)]

    assert asyncio.run(scenario()) == [[1], [None], [31]]


def test_a_reader_is_given_a_page_of_bounded_size_and_misses_nothing(tmp_path):
    async def scenario():
        events = Events(journal := Journal(tmp_path / "db"))
        for number in range(60):
            events.emit("turn.text", "s", {"text": "x" * 100_000, "number": number})
        await journal.committed()
        pages = []
        async for page in events.follow(0):
            pages.append(json.loads(msgspec.json.encode(page)))
            if page[-1].seq == 60:
                break
        return pages

    pages = asyncio.run(scenario())
    assert [event["data"]["number"] for page in pages for event in page] == list(range(60))
    assert max(map(len, pages)) == 3


def test_a_client_that_asks_and_never_reads_is_hung_up_on(byre):
    byre.home.create()
    released_database(byre.home.database, 1)
    daemon = byre.call("daemon.status")["pid"]
    asking = channel.request("turns.wait", {"turn": "turn1"}, versioned=False)
    with socket.socket(socket.AF_UNIX) as sock:
        sockets.connect(sock, byre.home.socket)
        sock.settimeout(PATIENCE)
        sock.sendall(asking * 30)

        def is_hung_up():
            with suppress(ConnectionError):
                return not sock.send(b"\n")
            return True

        eventually(is_hung_up)
    assert byre.call("daemon.status")["pid"] == daemon


def test_surplus_uploads_and_screens_are_removed_oldest_first(byre):
    def fill(path, size, age):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.truncate(size)
        for made in (path, path.parent):
            os.utime(made, (time.time() - age,) * 2)

    older, newer = (byre.wait(byre.command("exit 0"), "ended")["id"] for _ in range(2))
    running = puppet.start(byre)
    eventually(lambda: len(os.listdir(byre.home.runs)) == 1)
    byre.run("daemon", "stop")
    uploads, screens = Path(byre.home.uploads), Path(byre.home.screen_snapshots)
    in_use, in_use_too, surplus, old = (digit * 12 for digit in "1234")
    for name, age in {in_use: 60, in_use_too: 120, surplus: 7200}.items():
        fill(uploads / name / "file", housekeeping.UPLOADS * 2 // 3, age)
    fill(uploads / old / "file", 1, 8 * 86400)
    for name, age in {newer: 60, older: 120, running: 180, "0123abcd": 0}.items():
        fill(screens / name, housekeeping.ENDED_SCREENS * 2 // 3, age)
    byre.run("daemon", "start")
    eventually(lambda: sorted(os.listdir(screens)) == sorted([newer, running]))
    assert sorted(os.listdir(uploads)) == [in_use, in_use_too]


def test_a_very_long_reply_is_stored_once_and_read_back_whole(byre):
    byre.patch_daemon("from byre.turns import long_replies; long_replies.LONGEST_WHOLE = 100_000")
    session = byre.new("pi", "--headless")
    first = byre.ask(session, "go @@size:1500000")
    assert len(first.reply) == 1_500_000
    byre.kill_daemon()
    assert byre.outcome(first.id) == first
    assert byre.client.last_reply(session) == first.reply
    (ended,) = (event.data for event in byre.events() if event.type == "turn.ended")
    assert (ended["outcome"], ended["reply"]) == ("done", None)
    assert "too long for an event" in ended["error"]
    byre.run("close", session)
    for transcript in (byre.world.home / ".pi").rglob("*.jsonl"):
        transcript.unlink()
    assert byre.call("sessions.transcript", session=session)[-1]["text"] == first.reply
    byre.run("forget", session)
    with closing(sqlite3.connect(byre.home.database)) as stored:
        assert stored.execute("SELECT count(*) FROM reply_parts").fetchone() == (0,)
