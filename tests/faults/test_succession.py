"""What one daemon leaves to the next."""

import fcntl
import os
import shutil
from pathlib import Path

import byre as package
from byre.client import channel
from rig.byre import eventually
from rig.trial.faults import install

DIES_BEFORE_THE_KEEPER = """
import os
if not os.path.exists(mark := os.environ["HOME"] + "/died"):
    from byre.runs import keeper_process
    def die(*_):
        open(mark, "w").close()
        os._exit(1)
    keeper_process.start_keeper = die
"""


def test_a_new_whose_daemon_died_before_the_keeper_began_is_retried_and_starts_once(byre, world):
    byre.patch_daemon(DIES_BEFORE_THE_KEEPER)
    session = byre.command("echo x >> starts; echo up; read")
    byre.sees(session, "up")
    assert (world.home / "died").exists()
    assert [listed["id"] for listed in byre.json("ls", "--all")] == [session]
    assert (world.project / "starts").read_text() == "x\n"
    eventually(lambda: len(os.listdir(byre.home.runs)) == 1)


def test_a_daemon_stays_while_there_is_no_package_and_makes_way_for_one_of_the_same_version(byre, world):
    site = world.home / "site"
    install(site, package.__version__)
    byre.env["PYTHONPATH"] = str(site)
    session, first = byre.command("echo up; read"), byre.daemon_pid()
    (site / "byre").rename(site / "old")
    assert "byre daemon restart" in byre.refusal("web", "--port", "0", "--no-open", status=None)
    assert (byre.sees(session, "up"), byre.daemon_pid()) == ("up", first)
    install(site, package.__version__)
    shutil.rmtree(site / "old")
    assert byre.read(session) == "up"
    assert byre.daemon_pid() != first


def test_a_half_written_checkpoint_is_removed(byre):
    byre.run("ls")
    byre.kill_daemon()
    Path(byre.home.screen_snapshots, "0123abcd.77.new").write_text("{")
    byre.run("ls")
    assert os.listdir(byre.home.screen_snapshots) == []


def test_a_client_leaves_the_start_to_another_unless_that_one_hangs(byre, monkeypatch):
    byre.home.create()
    start, looks, looks_before_start = channel._start_daemon, [], []
    monkeypatch.setattr(channel, "_STARTUP_POLLS", 3)
    monkeypatch.setattr(channel, "try_connect", lambda home, real=channel.try_connect: looks.append(1) or real(home))
    monkeypatch.setattr(channel, "_start_daemon", lambda *how: looks_before_start.append(len(looks)) or start(*how))
    folder = os.open(byre.home.state, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert byre.call("daemon.status")["pid"]
    os.close(folder)
    assert looks_before_start == [4]
