"""A run outlives everything but its own end."""

import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from msgspec import structs

import byre as package
from byre.system import processes
from rig.byre import eventually, kill

UNTIL_GO = "while [ ! -e go ]; do sleep 0.05; done"


def go(byre, then=None):
    (byre.world.project / "go").touch()
    if then:
        eventually((byre.world.project / then).exists)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_output_made_while_the_daemon_is_dead_is_on_the_screen_afterwards(byre, number):
    session = byre.command(f"seq 1 100; {UNTIL_GO}; seq 101 200; touch done; read")
    byre.sees(session, "100")
    pid = byre.show(session)["pid"]
    byre.kill_daemon(number)
    go(byre, then="done")
    assert byre.read(session, 500).split() == [str(line) for line in range(1, 201)]
    assert byre.show(session)["pid"] == pid


@pytest.mark.long
def test_no_output_is_lost_or_doubled_however_often_the_daemon_dies(byre):
    session = byre.command("for i in $(seq 1 1500); do printf '\\e[3%dm%d\\e[m\\n' $((i % 8)) $i; sleep 0.002; done")
    for _ in range(4):
        byre.read(session)
        byre.kill_daemon()
    byre.wait(session, "ended")
    assert byre.read(session, 5000).split() == [str(line) for line in range(1, 1501)]


def test_an_exit_while_the_daemon_is_away_is_recorded_with_its_status(byre):
    session = byre.command(f"{UNTIL_GO}; echo last words; exit 7")
    keeper = processes.identify(byre.keeper_of(session))
    byre.run("daemon", "stop")
    go(byre)
    eventually(lambda: not processes.is_alive(keeper))
    shown = byre.json("show", session)
    assert (shown["state"], shown["exit_code"], shown["unread"], shown["pid"]) == ("ended", 7, True, None)
    assert byre.run("read", session).stdout == "last words\n"
    eventually(lambda: not os.listdir(byre.home.runs))


def test_a_run_outlives_the_terminal_and_the_shell_that_started_it(byre, tmux):
    pane = tmux.open("byre", "new", "shell", "-n", "kept")
    pane.sees("project")
    pid = byre.until("kept", viewers=1)["pid"]
    pane("kill-session")
    byre.until("kept", viewers=0, pid=pid)
    byre.keys("kept", "echo $((6 * 7))", "Enter")
    assert byre.sees("kept", "42")


def test_a_run_outlives_an_upgrade_that_removes_the_old_package(byre, world):
    old = world.home / "old"
    shutil.copytree(Path(package.__file__).parent, old / "byre")
    (old / "byre/__init__.py").write_text('__version__ = "0.0.1"')
    session = byre.json("new", "claude", "-d", env={"PYTHONPATH": str(old)})["id"]
    assert byre.json("daemon", "status")["version"] == "0.0.1"
    shutil.rmtree(old)
    first = byre.until(session, state="idle", conversation=bool)
    assert byre.json("daemon", "status")["version"] == package.__version__
    byre.keys(session, "/clear", "Enter")
    assert byre.until(session, conversation=lambda id: id != first["conversation"])["pid"] == first["pid"]


def test_past_16_mib_with_no_daemon_the_oldest_output_gives_way_but_not_the_last_report(byre):
    report = "printf '\\e]7501;state=blocked:kind=question\\e\\\\'"
    flood = "head -c 40000000 /dev/zero | tr '\\0' '\\r'"
    session = byre.command(f"{UNTIL_GO}; echo dropped; {report}; {flood}; echo kept; touch done; read")
    byre.kill_daemon()
    go(byre, then="done")
    assert byre.wait(session, "blocked")["reason"] == "asks a question"
    mark, kept = byre.sees(session, "kept").strip().splitlines()
    assert ("output was dropped here" in mark, kept) == (True, "kept")


def test_a_frozen_daemon_holds_up_no_program(byre):
    session = byre.command(f"{UNTIL_GO}; seq 1 300000; touch done; read")
    daemon = byre.daemon_pid()
    os.kill(daemon, signal.SIGSTOP)
    go(byre, then="done")
    os.kill(daemon, signal.SIGCONT)
    assert byre.sees(session, "300000", 9000).split() == [str(line) for line in range(291001, 300001)]


def test_a_killed_keeper_takes_only_its_own_program(byre):
    doomed, other = byre.command("trap '' HUP; echo up; read; sleep 600"), byre.command("read")
    byre.sees(doomed, "up")
    program = processes.identify(byre.show(doomed)["pid"])
    family = byre.family()
    kill(byre.keeper_of(doomed))
    assert byre.wait(doomed, "lost")["reason"] == "its keeper was killed"
    assert not processes.is_alive(program)
    assert byre.show(other)["pid"]
    for process in family:
        processes.send_signal(process, signal.SIGKILL)


def test_a_process_is_the_same_only_if_boot_pid_and_start_time_match():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        process = processes.identify(child.pid)
        for other in (structs.replace(process, started=process.started - 1), structs.replace(process, boot="earlier")):
            assert not processes.is_alive(other)
            processes.send_signal(other, signal.SIGKILL)
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not processes.is_alive(process), "a zombie is dead"
    assert child.returncode == 0


def test_after_a_reboot_whoever_has_the_old_pid_is_left_alone(byre):
    session = byre.command("read")
    pid = byre.show(session)["pid"]
    byre.power_off()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander, sqlite3.connect(byre.home.database) as database:
        (body,) = database.execute("SELECT body FROM sessions").fetchone()
        body = body.replace(b'"pid":%d' % pid, b'"pid":%d' % bystander.pid)
        database.execute("UPDATE sessions SET body = ?", (body.replace(processes.boot_id().encode(), b"earlier"),))
        database.commit()
        assert byre.wait(session, "lost")["reason"] == "the machine restarted"
        byre.run("close", session)
        assert bystander.poll() is None


def test_racing_commands_start_one_daemon(byre):
    racers = [byre.start("daemon", "start") for _ in range(5)]
    assert len({racer.communicate()[0] for racer in racers}) == 1
    assert [racer.returncode for racer in racers] == [0] * 5


def test_events_resume_from_a_number_without_gap_or_repeat_across_daemons(byre):
    follower = byre.start("events", "--since", "0")
    for name in ("one", "two"):
        byre.wait(byre.command("true", "-n", name), "ended")
        byre.kill_daemon()
    events = byre.events()
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert [int(follower.stdout.readline().split()[0]) for _ in events] == [event.seq for event in events]
    assert [event.data["name"] for event in events if event.type == "session.state"] == ["one", "two"]
    assert next(byre.client.events(since=10**9)).type == "reload"
