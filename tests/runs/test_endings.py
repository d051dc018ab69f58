"""Ended, lost or error: the difference decides what comes back."""

import signal

import pytest

from byre.system import processes
from rig import require
from rig.byre import eventually, kill

QUITS = {"claude": "/exit", "codex": "/quit", "pi": "/quit", "shell": "exit"}


@pytest.mark.parametrize("agent", QUITS)
def test_a_quit_is_ended_and_a_signal_is_lost_whatever_the_exit_code(byre, agent):
    quitter, hung_up, terminated = (byre.new(agent, ready=False) for _ in range(3))
    byre.wait(quitter, "idle")
    byre.keys(quitter, QUITS[agent], "Enter")
    kill(byre.wait(hung_up, "idle")["pid"], signal.SIGHUP)
    kill(byre.wait(terminated, "idle")["pid"], signal.SIGKILL if agent == "shell" else signal.SIGTERM)
    found = [byre.wait(session, "ended", "lost", "error")["state"] for session in (quitter, hung_up, terminated)]
    assert found == ["ended", "lost", "lost"]


@pytest.mark.long
def test_an_agent_that_hides_the_signal_is_lost_all_the_same(byre):
    session = byre.new("opencode")
    kill(byre.show(session)["pid"], signal.SIGTERM)
    assert byre.wait(session, "ended", "lost")["state"] == "lost"


def test_a_shutdown_that_reaches_the_keeper_is_no_quit(byre):
    session = byre.command("trap 'exit 0' HUP; echo up; while :; do sleep 0.05; done")
    byre.sees(session, "up")
    kill(byre.keeper_of(session), signal.SIGTERM)
    assert byre.wait(session, "ended", "lost")["reason"] == "shut down"


def test_a_launch_that_fails_is_an_error_that_shows_what_the_program_printed(byre):
    session = byre.new("claude", "--", "--no-such-flag", ready=False)
    assert "unknown option '--no-such-flag'" in byre.wait(session, "error")["reason"]
    assert "--no-such-flag" in byre.run("read", session).stdout


def test_a_program_that_cannot_be_executed_is_an_error(byre, world):
    world.write("bin/broken", "#!/no/such/interpreter\n").chmod(0o755)
    assert "cannot run" in byre.refusal("new", "-d", "--", "broken", status=1)
    assert [session["state"] for session in byre.json("ls")] == ["error"]


def test_a_command_that_finishes_is_ended_with_its_status_and_last_screen(byre):
    session = byre.command("echo result; exit 3", "-n", "job")
    assert byre.json("wait", "job")[0]["state"] in ("ended", "idle")
    assert byre.wait(session, "ended")["exit_code"] == 3
    byre.kill_daemon()
    assert byre.run("read", "job").stdout == "result\n"
    assert (byre.json("ls"), len(byre.json("ls", "--all"))) == ([], 1)


STUBBORN = """
trap 'touch asked' TERM HUP
(trap '' TERM HUP; exec sleep 601) &
(setsid bash -c "trap '' TERM HUP; exec sleep 602" &)
echo up; while :; do sleep 0.05; done
"""


@pytest.mark.orphans
def test_close_asks_first_and_then_kills_every_descendant_and_nothing_else(byre, world):
    require("setsid")
    other = byre.command("read")
    spared = byre.family()
    session = byre.command(STUBBORN)
    eventually(
        lambda: (
            sum(
                processes.argv(found.pid)[:1] == ["sleep"] and "60" in processes.argv(found.pid)[-1]
                for found in byre.family()
            )
            == 2
        )
    )
    doomed = [process for process in byre.family() if process not in spared]
    assert byre.json("close", session)[0]["state"] == "ended"
    assert (world.project / "asked").exists()
    eventually(lambda: not any(map(processes.is_alive, doomed)))
    assert all(map(processes.is_alive, spared))
    assert byre.show(other)["pid"]


@pytest.mark.orphans
def test_close_finds_the_orphans_of_runs_that_have_already_ended(byre, world):
    session = byre.command("trap '' HUP; sleep 600 & echo $! > orphan")
    byre.until(session, state="background", pid=None)
    orphan = processes.identify(int((world.project / "orphan").read_text()))
    byre.kill_daemon()
    byre.run("resume", session)
    eventually(lambda: (world.project / "orphan").read_text().strip() not in ("", str(orphan.pid)))
    orphans = [orphan, processes.identify(int((world.project / "orphan").read_text()))]
    byre.until(session, state="background", pid=None)
    assert all(map(processes.is_alive, orphans))
    byre.run("close", session)
    assert not any(map(processes.is_alive, orphans))


def test_close_spares_a_daemon_its_sessions_and_a_shared_server_that_were_started_from_inside(byre, world):
    require("tmux")
    inside = "byre daemon restart; byre new -d -n child -- cat"
    inside += "; tmux -L shared new -d cat; tmux -L shared display -p '#{pid}' > server"
    session = byre.command(f"{inside}; touch done; read")
    eventually((world.project / "done").exists)
    daemon, child, server = byre.daemon_pid(), byre.show("child"), int((world.project / "server").read_text())
    assert child["parent"] == session
    byre.run("close", session)
    assert (byre.daemon_pid(), byre.show("child")["pid"]) == (daemon, child["pid"])
    assert processes.identify(child["pid"])
    kill(server, signal.SIGTERM)


def test_a_close_that_the_daemon_did_not_finish_is_finished_by_the_next(byre, world):
    session = byre.command("trap 'touch asked' TERM HUP; echo up; while :; do sleep 0.05; done")
    byre.sees(session, "up")
    closer = byre.start("close", session)
    eventually((world.project / "asked").exists)
    closer.kill()
    byre.kill_daemon()
    assert byre.wait(session, "ended", "lost")["reason"] == "closed"
