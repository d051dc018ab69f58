"""What is reported is what happened, whatever the clock does and whatever a message looks like."""

import json
import signal
import time
from pathlib import Path

import pytest

from byre.agents.confirmations import confirmation
from byre.system import processes
from byre.terminal.emulator import Emulator
from rig import require
from rig.agents import long, with_agents
from rig.byre import eventually


@pytest.mark.parametrize("seconds", [7, long(35)])
def test_a_turn_that_a_suspend_cuts_into_is_still_done(byre, seconds):
    session = byre.new("claude")
    byre.ask(session, "hello")
    everything = [processes.identify(byre.daemon_pid()), *byre.family()]
    turn = byre.client.send(session, "go @@say:whole", wait=False)
    for process in everything:
        processes.send_signal(process, signal.SIGSTOP)
    time.sleep(seconds)  # The suspend itself.
    for process in everything:
        processes.send_signal(process, signal.SIGCONT)
    turn = byre.outcome(turn.id)
    assert (turn.outcome, turn.reply, turn.source) == ("done", "whole", "transcript")


@with_agents("pi", also=["claude"])
def test_turns_end_as_they_should_when_the_clock_is_set_back_or_forward(byre, world, agent):
    require("faketime")
    shift = world.write("shift", "+0")
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    byre.env |= {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(shift), "FAKETIME_NO_CACHE": "1"}
    byre.env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
    # The daemon's own environment is built from nothing, so it is shifted from within.
    byre.patch_daemon(f"import time; real = time.time; time.time = lambda: real() + int(open({str(shift)!r}).read())")
    session = byre.new(agent)
    for seconds, daemon_away in (("+0", False), ("-120", False), ("+3600", False), ("-240", True)):
        if daemon_away:
            byre.kill_daemon()
        world.write("next", seconds).replace(shift)
        turn = byre.ask(session, f"go @@say:at {seconds}")
        assert (turn.outcome, turn.reply, turn.source) == ("done", f"at {seconds}", "transcript")
        assert abs(turn.ended - time.time() - int(seconds)) < 100, "people are shown the wall clock's time"
        byre.wait(session, "idle")


@pytest.mark.parametrize(("agent", "command"), [("codex", "/clear"), ("pi", "/new"), long("claude", "/clear")])
def test_a_command_that_begins_a_new_conversation_is_done(byre, agent, command):
    session = byre.new(agent)
    byre.ask(session, "CODEWORD-old")
    assert byre.ask(session, command).outcome == "done"
    assert byre.ask(session, "CODEWORD-new @@recall").reply == "recalled CODEWORD-new"


def test_a_command_that_only_prints_is_done_with_what_it_printed(byre):
    session = byre.new("pi")
    byre.ask(session, "hello")
    turn = byre.ask(session, "/session")
    assert (turn.outcome, "Session Info" in turn.reply) == ("done", True)


@pytest.mark.parametrize("words", [("claude",), ("codex",), long(("opencode", "--headless"))], ids=" ".join)
def test_a_message_that_is_dropped_as_an_unknown_command_fails_and_holds_up_nothing(byre, words):
    session = byre.new(*words)
    for _ in range(2):
        assert "has no command /users" in byre.refusal("send", session, "/users returns 500", "--wait", status=1)
        assert byre.ask(session, "go @@say:next").reply == "next"


@pytest.mark.parametrize(
    ("screen", "asks"),
    [
        ("Run rm -rf build? [y/n] ", True),
        ("Do you want to continue? [Y/n]\r\n", True),
        ("Are you sure you want to continue connecting (yes/no/[fingerprint])? ", True),
        ("Stage this hunk [y,n,q,a,d,e,?]? ", True),
        ("Add file to the chat? (Y)es/(N)o/(D)on't ask again [Yes]: ", True),
        ("rm: remove regular file 'notes'? ", True),
        ("x" * 72 + " Go on? [y/N] ", True),
        ("[sudo] password for me: ", True),
        ("Allow this?\r\n❯ 1. Yes\r\n  2. No\x1b[?25l", True),
        ("Run it? [y/n] y\r\n", False),
        ("Run it? [y/n]\r\n$ ", False),
        ("What next? ", False),
        (">>> ", False),
    ],
)
def test_a_question_at_the_cursor_is_told_from_a_prompt(screen, asks):
    emulator = Emulator(80, 24, 0)
    emulator.feed(screen.encode())
    assert bool(confirmation(emulator.view())) == asks
    emulator.close()


@pytest.mark.parametrize("inside", ["command", "shell"])
def test_a_message_is_not_typed_as_the_answer_to_a_question(byre, inside):
    script = 'read -p \'Run rm -rf build? [y/n] \' a; echo "answer=$a"; read m; echo "message=$m"'
    session = byre.command(f"{script}; read") if inside == "command" else byre.new("shell")
    if inside == "shell":
        byre.keys(session, script, "Enter")
    assert byre.wait(session, "blocked")["reason"].endswith("Run rm -rf build? [y/n]")
    turn = byre.client.send(session, "yes please", wait=False)
    assert "needs you first" in byre.client.wait_turn(turn.id, timeout=0).waiting
    byre.keys(session, "n", "Enter")
    assert "answer=n" in byre.sees(session, "message=yes please")


def test_a_shell_that_runs_a_silent_command_is_working_and_says_what_is_at_stake(byre):
    session = byre.new("shell")
    assert byre.show(session)["at_stake"] is None
    byre.keys(session, "sleep 777", "Enter")
    shown = byre.until(session, state="working", reason="sleep 777")
    assert shown["at_stake"] == "it is running sleep 777"
    byre.keys(session, "C-c")
    byre.until(session, state="idle", at_stake=None)


def test_a_restart_at_a_terminal_asks_before_it_cuts_off_a_draft(byre, tmux):
    session = byre.new("pi", "-n", "busy")
    byre.keys(session, "half a thought"), byre.sees(session, "half a thought")
    pid = byre.until(session, at_stake="its input holds a draft")["pid"]
    pane = tmux.open("byre", "restart", "busy")
    pane.sees("its input holds a draft. Restart it anyway?")
    pane.keys("Enter")
    pane.sees("[y/N]\nouter$")
    assert byre.show(session)["pid"] == pid


def test_a_command_that_failed_stays_in_the_list_until_it_is_closed(byre):
    for name, script in (("good", "true"), ("bad", "exit 1")):
        byre.wait(byre.command(script, "-n", name), "ended")
    assert [(session["name"], session["exit_code"]) for session in byre.json("ls")] == [("bad", 1)]
    assert "status 1" in byre.run("ls").stdout
    byre.run("close", "bad")
    assert byre.json("ls") == []


def test_a_short_word_is_not_taken_for_the_start_of_an_id(byre):
    session = byre.new("shell")
    assert "there is no session" in byre.refusal("send", session[:1], "true", status=1)
    assert byre.show(session[:4])["id"] == session


@pytest.mark.parametrize("mode", [[], ["--headless"]], ids=["terminal", "headless"])
@with_agents("claude", also=["codex"])
def test_usage_counts_what_sub_agents_used(byre, model, agent, mode):
    call = {"description": "help", "prompt": "the sub-task", "subagent_type": "general-purpose"}
    tool = (
        f"Agent {json.dumps(call)}" if agent == "claude" else 'multi_agent_v1.spawn_agent {"message": "the sub-task"}'
    )
    session = byre.new(agent, *mode)
    byre.ask(session, f"go @@mcp:{tool}")

    def counted():
        """Titles are written by requests with no tools, which the agents leave out themselves."""
        requests = [request for request in model.requests if request.tools]
        asked = any("the sub-task" in request.prompt and "@@" not in request.prompt for request in requests)
        return asked and byre.show(session)["usage"]["output_tokens"] == 20 * len(requests)

    eventually(
        counted, lambda: f"{byre.show(session)['usage']} {[(r.prompt[:20], len(r.tools)) for r in model.requests]}"
    )


def test_a_cost_that_later_turns_have_outdated_is_not_shown(byre):
    session = byre.new("claude")
    byre.ask(session, "hello")
    byre.run("restart", session)
    assert byre.show(session)["usage"]["cost_usd"] > 0
    byre.ask(session, "again")
    assert "cost_usd" not in byre.show(session)["usage"]
