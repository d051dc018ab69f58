"""A backup is older than the truth, and nothing may be done twice on its word."""

import os
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from byre.model.errors import ByreError
from byre.store import database
from rig import puppet
from rig.byre import eventually, kill


def take_backup(byre):
    byre.run("daemon", "stop")
    return Path(f"{byre.home.database}.backup").read_bytes()


def ruin(byre, backup):
    Path(f"{byre.home.database}-wal").unlink(missing_ok=True)
    Path(byre.home.database).write_bytes(b"not a database" * 500)
    Path(f"{byre.home.database}.backup").write_bytes(backup)


def test_after_the_backup_is_loaded_a_headless_agent_resumes_its_conversation_in_a_new_run(byre):
    session = byre.new("pi", "--headless")
    byre.ask(session, "CODEWORD-early")
    backup = take_backup(byre)
    byre.ask(session, "CODEWORD-late")
    before = byre.show(session)
    byre.kill_daemon()
    ruin(byre, backup)
    assert byre.ask(session, "go @@recall").reply.count("CODEWORD") == 2
    after = byre.show(session)
    assert (after["conversation"], after["pid"] == before["pid"]) == (before["conversation"], False)


def test_a_turn_queued_in_the_backup_is_not_sent_again_though_the_daemon_that_loaded_it_died(byre):
    session = puppet.start(byre)
    turns = [byre.client.send(session, text, wait=False) for text in ("hold", "once")]
    backup = take_backup(byre)
    (byre.world.project / "go").touch()
    byre.outcome(turns[1].id)
    byre.kill_daemon()
    ruin(byre, backup)
    database.open_database(Path(byre.home.database))[0].close()  # As far as that daemon got.
    assert "unknown" in byre.outcome(turns[1].id).error
    assert byre.ask(session, "next").outcome == "done"
    assert puppet.heard(byre) == ["hold", "once", "next"]
    byre.kill_daemon()
    assert byre.call("daemon.status")["problems"] == []


def test_a_waiting_caller_does_not_send_again_what_the_backup_has_forgotten(byre):
    session = puppet.start(byre)
    backup = take_backup(byre)
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(byre.ask, session, "hold")
        eventually(lambda: puppet.heard(byre))
        os.kill(daemon := byre.daemon_pid(), signal.SIGSTOP)
        ruin(byre, backup)
        kill(daemon)
        (byre.world.project / "go").touch()
        with pytest.raises(ByreError, match="may or may not"):
            asking.result()
    assert puppet.heard(byre) == ["hold"]


def test_a_write_that_was_pending_in_the_backup_holds_up_no_later_turn(byre):
    until_go = "while [ ! -e go ]; do sleep 0.05; done"
    session = byre.command(f"stty raw -echo; echo ready; {until_go}; head -c 200001 > got; echo read; cat")
    byre.sees(session, "ready")
    turn = byre.client.send(session, "x" * 200_000, wait=False)
    eventually(lambda: byre.client.wait_turn(turn.id, timeout=0).phase != "queued")
    backup = take_backup(byre)
    (byre.world.project / "go").touch()
    byre.keys(session, "first", "Enter")
    byre.sees(session, "first")
    byre.run("daemon", "stop")
    ruin(byre, backup)
    assert byre.ask(session, "second").outcome == "done"


@pytest.mark.parametrize("how", ["overwritten", "removed"])
def test_damage_under_a_running_daemon_costs_no_open_turn(byre, how):
    session = puppet.start(byre)
    stale = byre.client.send(session, "hold", wait=False), byre.client.send(session, "stale", wait=False)
    backup = take_backup(byre)
    byre.client.cancel(stale[1].id)
    fresh = byre.client.send(session, "fresh", wait=False)
    with closing(sqlite3.connect(byre.home.database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    Path(f"{byre.home.database}.backup").write_bytes(backup)
    if how == "removed":
        os.unlink(byre.home.database)
    else:
        with open(byre.home.database, "r+b") as file:
            file.write(bytes(os.path.getsize(byre.home.database)))
    byre.run("daemon", "stop")  # It makes a backup, as it would within a minute.
    assert "the database was" in byre.log()
    (byre.world.project / "go").touch()
    assert byre.outcome(fresh.id).outcome == "done"
    assert puppet.heard(byre) == ["hold", "fresh"]


def test_a_young_database_that_has_lost_its_log_is_not_taken_for_a_new_one(tmp_path):
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        connection.execute("INSERT INTO meta VALUES ('kept', '1')")
        database.back_up(connection, tmp_path / "db")
        shutil.copy(tmp_path / "db", tmp_path / "without its log")
    (tmp_path / "without its log").replace(tmp_path / "db")
    connection, notice = database.open_database(tmp_path / "db")
    with closing(connection):
        assert "backup was loaded" in notice
        assert connection.execute("SELECT id FROM meta").fetchall() == [("kept",)]


@pytest.mark.parametrize("has_backup", [False, True])
def test_a_database_opens_after_a_kill_before_it_had_its_write_ahead_log(tmp_path, has_backup):
    with closing(database.open_database(tmp_path / "earlier")[0]) as connection:
        connection.execute("INSERT INTO meta VALUES ('kept', '1')")
        if has_backup:
            database.back_up(connection, tmp_path / "db")
    with closing(sqlite3.connect(tmp_path / "killed", isolation_level=None)) as killed:
        killed.executescript("PRAGMA cache_size = 1; BEGIN; CREATE TABLE half AS SELECT zeroblob(1000000)")
        for suffix in ("", "-journal"):
            (tmp_path / f"db{suffix}").write_bytes((tmp_path / f"killed{suffix}").read_bytes())
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        assert connection.execute("SELECT id FROM meta").fetchall() == [("kept",)] * has_backup
