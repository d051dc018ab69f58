"""Damage, a full disk, and an emulator that fails."""

import os
import resource
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from byre.store import database
from rig.agents import long
from rig.byre import eventually


@pytest.mark.parametrize("backup", [True, False], ids=["with a backup", "with none"])
def test_a_damaged_database_is_set_aside_and_running_agents_are_found_again(byre, backup):
    early = byre.command("echo early; read", "-n", "early")
    byre.sees(early, "early")
    byre.run("daemon", "restart")
    path = Path(byre.home.database)
    old_backup = Path(f"{path}.backup").read_bytes()
    late = byre.command("echo late; read", "-n", "late")
    pids = {session["name"]: session["pid"] for session in byre.json("ls")}
    byre.kill_daemon()
    Path(f"{path}-wal").unlink()
    path.write_bytes(b"not a database" * 500)
    Path(f"{path}.backup").write_bytes(old_backup if backup else b"nor is this" * 500)
    told = byre.run("ls").stderr
    assert "damaged" in told
    assert ("backup was loaded" in told) == backup
    assert b"not a database" * 500 in [aside.read_bytes() for aside in path.parent.glob("byre.db.damaged-*")]
    assert {session["name"]: session["pid"] for session in byre.json("ls")} == pids
    assert (byre.sees(early, "early"), byre.sees(late, "late")) == ("early", "late")
    assert byre.json("new", "-d", "--", "cat")["name"] == "command-3"


def test_one_damaged_record_costs_no_other_session(byre):
    damaged, sound = byre.command("read"), byre.command("read")
    byre.kill_daemon()
    with closing(sqlite3.connect(byre.home.database, isolation_level=None)) as connection:
        connection.execute("UPDATE sessions SET body = '{\"id\": 5' WHERE id = ?", (damaged,))
    assert damaged in byre.run("ls").stderr
    assert [session["id"] for session in byre.json("ls") if session["pid"]] == [damaged, sound]


def test_a_newer_format_is_refused_untouched(byre):
    byre.run("ls")
    byre.run("daemon", "stop")
    with closing(sqlite3.connect(byre.home.database, isolation_level=None)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = Path(byre.home.database).read_bytes()
    assert "newer byre" in byre.refusal("ls")
    assert Path(byre.home.database).read_bytes() == before


def test_an_older_format_is_migrated_with_its_rows(tmp_path, monkeypatch):
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        connection.execute("INSERT INTO meta VALUES ('kept', '1')")
    monkeypatch.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE meta ADD COLUMN added DEFAULT 2"])
    with closing(database.open_database(tmp_path / "db")[0]) as connection:
        assert connection.execute("SELECT id, added FROM meta").fetchall() == [("kept", 2)]


def test_a_full_disk_kills_no_agent_and_nothing_is_lost_once_there_is_room(byre):
    """A limit on the size of the daemon's files stands in for the disk."""
    session = byre.new("shell")
    pid, daemon = byre.show(session)["pid"], psutil.Process(byre.daemon_pid())
    daemon.rlimit(resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert "cannot write" in byre.run("rename", session, "renamed").stderr
    byre.keys(session, "echo $((6 * 7))", "Enter")
    byre.sees(session, "42")
    assert "nothing was sent" in byre.refusal("send", session, "echo no", status=1)
    daemon.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    eventually(lambda: not byre.call("daemon.status")["problems"])
    byre.kill_daemon()
    assert byre.show("renamed")["pid"] == pid
    assert "42" in byre.read(session)


FAULTY_EMULATOR = """
import ctypes, time
from byre.terminal.emulator import Emulator
feed = Emulator.feed
def faulty(self, parsed):
    if b"\\x1b[7mPOISON" in parsed:
        %s
    return feed(self, parsed)
Emulator.feed = faulty
"""


@pytest.mark.parametrize("fault", ["ctypes.string_at(0)", long("time.sleep(600)")], ids=["crash", "stall"])
def test_output_that_brings_the_emulator_down_costs_only_that_sessions_screen(byre, world, fault):
    """Every known way to crash the library is guarded against, so a patched emulator stands in for the next one."""
    byre.patch_daemon(FAULTY_EMULATOR % fault)
    other = byre.command("echo untouched; read")
    session = byre.command("while read word; do printf '\\e[7m%s\\e[m\\n' $word; done")
    byre.sees(other, "untouched")
    pid = byre.show(session)["pid"]
    for _ in range(2 if "string_at" in fault else 1):
        daemon = byre.daemon_pid()
        byre.run("keys", session, "POISON\r", status=None)
        eventually(lambda daemon=daemon: byre.daemon_pid() != daemon)
        assert byre.show(session)["pid"] == pid
    daemon = byre.daemon_pid()
    byre.keys(session, "POISON\r" if "string_at" in fault else "fine\r", "after\r")
    assert byre.sees(session, "after\nafter")
    assert (byre.daemon_pid(), byre.read(other)) == (daemon, "untouched")
    assert os.path.getsize(byre.home.crash) < 100
