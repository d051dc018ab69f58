"""What is accepted on a full disk, and what waits for room. A limit on the size of files stands in for the disk."""

import asyncio
import resource
import sqlite3

import psutil
import pytest

from byre.model.errors import ByreError
from byre.store.journal import Journal
from rig import puppet
from rig.byre import eventually


def limit_files(byre, size):
    psutil.Process(byre.daemon_pid()).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def send_as_the_disk_fills(byre):
    session = puppet.start(byre)
    byre.run("daemon", "restart")
    byre.call("sessions.rename", session=session, name="quiet")  # No commit is left that could fail first.
    limit_files(byre, 1)
    for _ in range(2):
        with pytest.raises(ByreError, match="not on disk"):
            byre.client.send(session, "first", key="same", wait=False)
    return session


def test_a_stored_write_waits_for_room_and_then_happens_once(byre):
    session = send_as_the_disk_fills(byre)
    assert puppet.heard(byre) == []
    limit_files(byre, resource.RLIM_INFINITY)
    eventually(lambda: puppet.heard(byre))
    byre.kill_daemon()
    assert byre.ask(session, "first", key="same").outcome == byre.ask(session, "second").outcome == "done"
    assert puppet.heard(byre) == ["first", "second"]


def test_a_turn_that_never_reached_the_disk_was_neither_accepted_nor_sent(byre):
    session = send_as_the_disk_fills(byre)
    byre.kill_daemon()
    assert byre.ask(session, "second").outcome == "done"
    assert puppet.heard(byre) == ["second"]


def test_a_headless_run_that_was_paused_by_a_full_disk_goes_on_once_there_is_room(byre):
    session = puppet.start(byre)
    turn = byre.client.send(session, "flood 140", wait=False)
    eventually(lambda: puppet.heard(byre))
    limit_files(byre, 1)
    (byre.world.project / "go").touch()
    next(event for event in byre.client.events(since=0) if event.type == "turn.text" and event.data["text"] == "127 ")
    limit_files(byre, resource.RLIM_INFINITY)
    assert byre.outcome(turn.id).reply.split() == [str(number) for number in range(140)]


def test_a_row_is_found_while_its_commit_is_failing(tmp_path, monkeypatch):
    def refuse(*_):
        raise sqlite3.OperationalError("database or disk is full")

    async def look():
        journal = Journal(tmp_path / "db")
        journal.put("ended_turns", "turn", "done")
        await asyncio.sleep(0)  # The batch is cut.
        return await journal.get("ended_turns", "turn", str)

    monkeypatch.setattr(Journal, "_commit", refuse)
    assert asyncio.run(look()) == "done"


def test_refused_commits_share_one_retry_which_still_waits_for_the_disk(tmp_path, monkeypatch):
    durabilities, retries = [], []

    def refuse(_, rows, durable):
        durabilities.append(durable)
        raise sqlite3.OperationalError("database or disk is full")

    async def fail():
        journal = Journal(tmp_path / "db")
        asyncio.get_running_loop().call_later = lambda *timer: retries.append(timer) or timer
        for number in range(3):
            journal.put("ended_turns", str(number), "done", durable=number == 0)
            assert not await journal.committed()

    monkeypatch.setattr(Journal, "_commit", refuse)
    asyncio.run(fail())
    assert (len(retries), durabilities) == (1, [True] * 3)
