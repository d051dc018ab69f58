"""After a crash or a reboot, exactly what was open comes back."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from byre.system import processes
from rig.agents import with_agents
from rig.byre import eventually, kill


def actions(results):
    return {result["session"]["name"]: result["action"] for result in results}


def shut_down(byre, number):
    """The signal reaches every agent before byre's own processes."""
    agents = [processes.identify(session["pid"]) for session in byre.json("ls")]
    for agent in agents:
        processes.send_signal(agent, number)
    eventually(lambda: not any(map(processes.is_alive, agents)))
    eventually(lambda: all(session["pid"] is None for session in byre.call("sessions.list")))
    byre.kill_daemon(number)
    byre.power_off()


@pytest.mark.timeout(400)
def test_six_conversations_come_back_each_with_its_own_memory_however_the_machine_goes_down(byre, world, model):
    shutil.copytree(world.home / ".pi/agent", world.home / "second")
    byre.configure("[agents.second]\nlike = 'pi'\nenv.PI_CODING_AGENT_DIR = '~/second'")
    (elsewhere := world.project / "else where").mkdir()
    cast = {
        "a": ["claude"],
        "b": ["codex"],
        "cleared": ["claude"],
        "quit": ["pi", "-C", elsewhere],
        "flagged": ["pi", "-C", elsewhere, "--", "--model", "scripted-2", "the first prompt"],
        "account": ["second", "-C", elsewhere],
    }
    for name, (agent, *words) in cast.items():
        byre.new(agent, "-n", name, *words, ready=False)
    byre.ask("cleared", "CODEWORD-forgotten")
    forgotten = byre.show("cleared")["conversation"]
    byre.keys("cleared", "/clear", "Enter")
    byre.until("cleared", conversation=lambda id: id != forgotten)
    for name in cast:
        byre.ask(name, f"CODEWORD-{name}")
    byre.keys("quit", "/quit", "Enter")
    byre.wait("quit", "ended")
    del cast["quit"]

    def identities():
        return [(s["id"], s["name"], s["cwd"], s["conversation"]) for s in byre.json("ls")]

    before = identities()
    for number in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP):
        byre.power_off() if number == signal.SIGKILL else shut_down(byre, number)
        assert "5 lost: `byre restore`" in byre.run("ls").stdout
        assert actions(byre.json("restore", cwd="/")) == dict.fromkeys(cast, "resumed")
        assert identities() == before
        for name in cast:
            assert byre.ask(name, f"I am {name} {number} @@recall").reply == f"recalled CODEWORD-{name}"
        assert model.wait_request(f"I am flagged {number}").model == "scripted-2"
    assert sum("the first prompt" in request.prompt for request in model.requests) == 1
    assert byre.show("account")["transcript"].startswith(str(world.home / "second"))
    assert (byre.show("quit")["state"], byre.json("restore")) == ("ended", [])


@with_agents("pi", also=["claude", "codex"])
def test_a_lost_session_shows_its_last_screen_and_one_in_mid_turn_is_told_to_go_on(byre, model, agent):
    session = byre.new(agent)
    byre.ask(session, "go @@say:on the screen")
    byre.client.send(session, "go @@hold:it", wait=False)
    model.wait_held("it")
    byre.until(session, state="working", queued=0)
    kill(byre.show(session)["pid"], signal.SIGTERM)
    byre.wait(session, "lost")
    assert "on the screen" in byre.run("read", session).stdout
    assert "was in mid-turn" in byre.run("restore", "--dry-run").stdout
    assert (byre.show(session)["state"], byre.keepers()) == ("lost", {})
    assert byre.json("restore", "--continue")[0]["mid_turn"]
    assert model.wait_request("Continue from where")


@pytest.mark.long
def test_one_sessions_trouble_is_its_own_and_leaves_it_restorable(byre, world):
    (moved := world.home / "moved").mkdir()
    (world.bin / "gone").symlink_to(world.bin / "pi")
    byre.configure("[agents.gone]\nlike = 'pi'\ncommand = 'gone'")
    cast = {"folder": ["pi", "-C", moved], "transcript": ["pi"], "program": ["gone"], "key": ["pi"], "fine": ["pi"]}
    for name, words in cast.items():
        byre.new(*words, "--headless", "-n", name, ready=False, env={"GROQ_API_KEY": "k"} if name == "key" else None)
    for name in cast:
        byre.ask(name, "hello")
    byre.new("claude", "-n", "unused")
    byre.new("shell", "-n", "shell", "-C", world.home)
    byre.command("echo ran >> runs; read", "-n", "command")
    transcript = Path(byre.show("transcript")["transcript"])
    byre.power_off()
    away = {path: world.home / f"away-{path.name}" for path in (moved, transcript, world.bin / "gone")}
    for path, place in away.items():
        path.rename(place)
    results = byre.json("restore", status=1)
    failures = {"folder": "repoint", "transcript": "transcript", "program": "not on PATH", "key": "GROQ_API_KEY"}
    expected = dict.fromkeys(failures, "failed") | {
        "fine": "resumed",
        "unused": "fresh",
        "shell": "reopened",
        "command": "skipped",
    }
    assert actions(results) == expected
    assert all(cause in result["reason"] for cause, result in zip(failures.values(), results, strict=False))
    assert processes.folder(byre.show("shell")["pid"]) == str(world.home)
    for path, place in away.items():
        place.rename(path)
    again = actions(byre.json("restore", env={"GROQ_API_KEY": "k"}))
    assert again == dict.fromkeys(failures, "resumed") | {"command": "skipped"}
    assert (world.project / "runs").read_text() == "ran\n"


def test_a_resume_that_the_agent_refuses_stays_restorable(byre, world):
    session = byre.new("claude")
    byre.ask(session, "CODEWORD-kept")
    transcript = Path(byre.show(session)["transcript"])
    byre.power_off()
    sound = transcript.read_bytes()
    transcript.write_text("damaged\n")
    assert actions(byre.json("restore", status=1)) == {"claude-1": "failed"}
    transcript.write_bytes(sound)
    assert actions(byre.json("restore")) == {"claude-1": "resumed"}
    assert byre.ask(session, "@@recall").reply == "recalled CODEWORD-kept"


def test_racing_restores_start_each_session_once_and_past_the_cap_the_rest_sleep(byre):
    sessions = [byre.new("claude", "--headless") for _ in range(3)]
    for session in (*sessions, sessions[0]):
        byre.ask(session, f"CODEWORD-{session}")
    byre.power_off()
    byre.configure("max_awake = 2")
    racers = [byre.start("restore") for _ in range(3)]
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert [session["state"] for session in byre.json("ls")] == ["idle", "asleep", "idle"]
    assert len(byre.keepers()) == 2
    assert byre.ask(sessions[1], "@@recall").reply == f"recalled CODEWORD-{sessions[1]}"


def test_no_second_writer_is_started_and_one_that_turns_out_so_is_stopped(byre):
    first = byre.new("claude", "-n", "first")
    byre.ask(first, "hello")
    shown = byre.show(first)
    assert "open in session 'first'" in byre.refusal(
        "new", "claude", "-d", "--", "--resume", shown["conversation"], status=1
    )
    assert byre.json("resume", f"claude:{shown['conversation']}")["pid"] == shown["pid"]
    newcomer = byre.new("pi", ready=False)
    byre.ask(newcomer, "hello")
    twin = byre.new("pi", "--", "--continue", ready=False)
    assert "already open in session" in byre.until(twin, state="error", pid=None)["reason"]
    assert byre.show(newcomer)["pid"]
    assert byre.json("restore") == []


def test_a_writer_outside_byre_is_never_doubled_nor_stopped(byre, tmux):
    session = byre.new("claude")
    byre.ask(session, "go @@say:remembered")
    conversation = byre.show(session)["conversation"]
    byre.power_off()
    pane = tmux.open("claude", "--resume", conversation)
    pane.sees("remembered")
    eventually(lambda: byre.json("restore", "--dry-run") == [])
    assert byre.show(session)["mode"] == "observed"
    assert "runs in another terminal" in byre.refusal("resume", session, status=None)
    twin = byre.new("claude", ready=False)
    byre.wait(twin, "idle")
    byre.keys(twin, f"/resume {conversation}", "Enter")
    assert byre.until(twin, reason="its conversation is also open outside byre")["pid"]
    assert pane.get("pane_current_command") != "bash"


def test_an_agent_that_was_open_in_a_shell_comes_back_as_that_agent(byre):
    session = byre.new("shell")
    byre.keys(session, "claude --model claude-haiku-4-5", "Enter")
    byre.until(session, agent="claude", state="idle")
    byre.ask(session, "CODEWORD-guest")
    byre.power_off()
    assert actions(byre.json("restore")) == {"shell-1": "resumed"}
    assert byre.ask(session, "@@recall").reply == "recalled CODEWORD-guest"
    assert (byre.show(session)["name"], byre.show(session)["args"]) == ("shell-1", ["--model", "claude-haiku-4-5"])


REPORTER = f"""#!{sys.executable}
import base64, hashlib, os, sys, time
how = sys.argv[1]
def report(*argv, token=os.environ["OSC7577_TOKEN"]):
    words = ",".join(base64.b64encode(word.encode()).decode() for word in argv)
    body = f"pid={{os.getpid()}}:time=1:argv={{words}}:cwd={{base64.b64encode(os.getcwdb()).decode()}}"
    mac = hashlib.sha256(f"{{body}}:{{token}}".encode()).hexdigest()
    print(f"\\033]7577;{{body}}:mac={{mac}}\\a", end="", flush=True)
if how == "own":
    report(sys.argv[0], "resumed")
elif how == "forged":
    report(sys.argv[0], "resumed", token="guessed")
elif how == "foreign":
    report("echo", "foreign command")
elif how == "child":
    if os.fork() == 0:
        report(sys.argv[0], "resumed")
        time.sleep(600)
    time.sleep(0.5)
print("started as", how); input()
"""


def test_a_reported_resume_command_counts_only_if_signed_by_the_agent_and_runs_unasked_only_if_it_is_the_agent(
    byre, world
):
    """Pi alone reports one, and never a wrong one, so a script stands in."""
    world.write("bin/reporter", REPORTER).chmod(0o755)
    byre.configure("[agents.reporter]\ncommand = 'reporter'")
    kinds = ("own", "forged", "child", "foreign")
    for how in kinds:
        byre.sees(byre.new("reporter", "-n", how, "--", how, ready=False), "started")
    byre.call("sessions.rename", session="own", name="own")
    byre.power_off()
    assert actions(byre.json("restore")) == {
        "own": "resumed",
        "forged": "fresh",
        "child": "fresh",
        "foreign": "skipped",
    }
    assert [byre.sees(how, "started").split()[-1] for how in kinds[:3]] == ["resumed", "forged", "child"]
    byre.run("resume", "foreign", status=None)  # It exits at once, perhaps before the answer.
    assert byre.sees("foreign", "foreign command")


def test_forget_deletes_no_conversation_and_resume_takes_it_up_again(byre):
    session = byre.new("codex")
    byre.ask(session, "CODEWORD-kept")
    shown = byre.show(session)
    assert "is running" in byre.refusal("forget", session, status=1)
    byre.power_off()
    assert byre.run("forget", "--lost").stdout == "forgot codex-1\n"
    assert (byre.json("ls", "--all"), os.path.exists(shown["transcript"])) == ([], True)
    resumed = byre.json("resume", shown["conversation"], cwd="/")
    assert (resumed["name"], resumed["cwd"]) == ("codex-2", shown["cwd"])
    assert byre.ask(resumed["id"], "go @@recall").reply == "recalled CODEWORD-kept"


@with_agents("claude", also=["codex", "pi"])
def test_a_fork_goes_its_own_way_even_if_it_is_restarted_before_its_first_message(byre, agent):
    session = byre.new(agent)
    assert "no conversation to fork" in byre.refusal("fork", session, status=1)
    byre.ask(session, "CODEWORD-common")
    fork = byre.json("fork", session)["id"]
    byre.wait(fork, "idle")
    byre.run("restart", fork)
    assert byre.ask(fork, "CODEWORD-fork @@recall").reply == "recalled CODEWORD-common CODEWORD-fork"
    assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-common"
    assert byre.show(fork)["conversation"] != byre.show(session)["conversation"]


def test_restore_into_tmux_opens_a_tab_on_each_session_that_has_no_viewer(byre, tmux, world):
    (odd := world.home / "#(touch pwned) 'x';").mkdir()
    lost = byre.new("shell", "-n", "lost;", "-C", odd)
    byre.power_off()
    assert "kitty" in byre.refusal("restore", "--into", "kitty")
    assert byre.show(lost)["state"] == "lost"
    unwatched, watched = byre.new("shell"), byre.new("shell")
    tmux.open("byre", "attach", watched).sees("project")
    pane = tmux.open("env", "SECRET=hush", "byre", "restore", "--into")
    for session in (lost, unwatched, watched):
        byre.until(session, viewers=1)
    tabs = pane("list-panes", "-s", "-F", "#{window_name} #{pane_start_command}")
    assert (len(tabs.splitlines()), "lost;" in tabs, "hush" in tabs) == (3, True, False)
    assert not subprocess.run(["find", world.home, "-name", "pwned"], capture_output=True).stdout
