"""Somebody deletes a socket, the lock, or the whole state folder."""

import os
import shutil
import signal
import zipfile
from pathlib import Path

import pytest

from byre.system import processes
from rig import puppet
from rig.byre import eventually

OLD_KEEPER = Path(__file__).parents[1] / "compatibility/format-1/keeper.zip"


def delete_behind_its_back(byre, delete):
    """The next command then meets the daemon before that has noticed anything."""
    os.kill(daemon := byre.daemon_pid(), signal.SIGSTOP)
    try:
        delete()
        asking = byre.start("daemon", "start")
        eventually(lambda: os.path.exists(byre.home.lock))
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert asking.wait() == 0, asking.stderr.read()
    assert byre.daemon_pid() == daemon


def delete_keepers_sockets(byre):
    for address in Path(byre.home.runs).glob("*/keeper.sock"):
        address.unlink()


def use_old_keepers(byre):
    zipfile.ZipFile(OLD_KEEPER).extractall(old := byre.world.home / "old")
    byre.patch_daemon(f"from byre.system import own; own.KEEPER[-1] = '{old}/byre/keeper/__main__.py'")


@pytest.mark.parametrize("files", [["socket"], ["lock"], ["socket", "lock"]], ids=" and ".join)
def test_the_same_daemon_goes_on_serving_without_its_socket_or_lock(byre, files):
    session = byre.command("cat")

    def delete():
        for name in files:
            os.unlink(getattr(byre.home, name))
        if files == ["lock"]:
            Path(byre.home.lock).touch()  # Another file, which nobody has locked.

    delete_behind_its_back(byre, delete)
    byre.keys(session, "still here")
    byre.sees(session, "still here")


def test_a_daemon_whose_socket_has_just_been_deleted_is_not_said_to_be_stopped(byre):
    daemon = byre.call("daemon.status")["pid"]
    for _ in range(3):  # Any one may come just after the daemon's own look.
        os.unlink(byre.home.socket)
        assert byre.json("daemon", "status")["pid"] == daemon


def test_a_daemon_writes_a_deleted_state_folder_again_and_nothing_in_it_is_lost(byre):
    agent, shell = puppet.start(byre), byre.command("echo before; cat", "-n", "first name")
    ended = byre.wait(byre.command("exit 0"), "ended")["id"]
    turn, config = byre.ask(agent, "hello"), Path(byre.home.config_file).read_text()
    byre.sees(shell, "before")
    byre.run("rename", shell, "second name")
    before = [(s["id"], s["name"], s["pid"]) for s in byre.json("ls", "--all")]
    delete_behind_its_back(byre, lambda: shutil.rmtree(byre.home.state))
    byre.configure(config)
    assert "the database was gone" in byre.run("daemon", "status").stdout
    eventually(lambda: len(byre.keepers()) == 2)
    byre.kill_daemon()
    assert [(s["id"], s["name"], s["pid"]) for s in byre.json("ls", "--all")] == before
    assert (byre.outcome(turn.id).reply, byre.ask(agent, "again!").reply, byre.show(ended)["state"]) == (
        "5",
        "6",
        "ended",
    )


def test_commits_are_not_lost_to_a_deleted_log_of_the_database(byre):
    session = byre.command("cat")
    os.unlink(f"{byre.home.database}-wal")
    byre.run("rename", session, "kept")
    eventually(lambda: byre.call("daemon.status")["problems"])
    byre.call("sessions.colour", session=session, colour="blue")
    byre.kill_daemon()
    assert byre.show("kept")["colour"] == "blue"


def test_keepers_bring_back_a_state_folder_that_was_deleted_while_no_daemon_ran(byre):
    session = byre.command("cat", "-n", "kept")
    pid, keeper = byre.show(session)["pid"], byre.keeper_of(session)
    byre.kill_daemon()
    os.kill(keeper, signal.SIGSTOP)
    try:
        shutil.rmtree(byre.home.state)
        byre.run("daemon", "start")
    finally:
        os.kill(keeper, signal.SIGCONT)
    eventually(lambda: [(s["name"], s["pid"]) for s in byre.json("ls")] == [("kept", pid)])
    byre.keys(session, "still here")
    byre.sees(session, "still here")


def test_a_daemon_with_no_session_to_keep_leaves_when_its_folder_is_deleted(byre):
    daemon = processes.identify(byre.call("daemon.status")["pid"])
    os.rename(byre.home.state, f"{byre.home.state}.trash")
    eventually(lambda: not processes.is_alive(daemon))
    assert not os.path.exists(byre.home.state)


def test_a_home_that_is_moved_while_no_daemon_runs_takes_its_keepers_along(byre):
    session, old = byre.command("cat"), byre.home.state
    byre.run("daemon", "stop")
    os.rename(old, f"{old}-moved")
    byre.env["BYRE_HOME"] = f"{old}-moved"
    delete_keepers_sockets(byre)
    byre.keys(session, "still here")
    byre.sees(session, "still here")
    assert not os.path.exists(old)


def test_claude_code_and_its_hooks_outlive_the_deletion_of_its_keepers_socket_and_folder(byre, world):
    session = byre.new("claude")
    pid = byre.show(session)["pid"]
    byre.kill_daemon()
    delete_keepers_sockets(byre)
    assert byre.ask(session, "@@say:still here").reply == "still here"
    shutil.rmtree(byre.home.runs)
    eventually(byre.keepers)
    delete_keepers_sockets(byre)  # The hook may come before the keeper has made this one again.
    turn = byre.ask(session, "@@run:touch made")
    assert not turn.request.needs_attach  # It came by a hook.
    byre.client.approve(turn.request.id)
    eventually((world.project / "made").exists)
    assert byre.show(session)["pid"] == pid
    assert "lost" not in byre.states(session)


def test_an_old_keeper_without_its_socket_is_out_of_reach_and_its_output_is_kept(byre, world):
    use_old_keepers(byre)
    os.mkfifo(gate := world.home / "gate")
    ending, staying = byre.command(f"cat {gate}; exit 0"), byre.command("echo up; read")
    programs = [processes.identify(byre.show(session)["pid"]) for session in (ending, staying)]
    try:
        delete_keepers_sockets(byre)
        assert "byre restart" in eventually(lambda: byre.call("daemon.status")["problems"])[0]
        byre.kill_daemon()
        for session in (ending, staying):
            assert "still runs" in byre.wait(session, "error")["reason"]
        assert all(map(processes.is_alive, programs))
        assert "socket was deleted" in byre.refusal("keys", staying, "x", status=None)
        gate.write_text("last words")
        assert byre.until(ending, state="ended")["exit_code"] == 0
        assert byre.read(ending) == "last words"
        byre.run("restart", staying)
        byre.sees(staying, "up")
        assert not processes.is_alive(programs[1])
    finally:
        for program in programs:
            processes.send_signal(program, signal.SIGKILL)
