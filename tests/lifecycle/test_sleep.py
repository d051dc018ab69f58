"""Idle agents give their memory back, and wake when addressed."""

import pytest

from byre.system import processes
from rig.agents import with_agents
from rig.byre import eventually


def states(byre):
    return {session["name"]: session["state"] for session in byre.call("sessions.list")}


def test_past_the_cap_starting_one_puts_the_least_recently_used_idle_one_to_sleep(byre, model):
    byre.configure("max_awake = 3")
    for name in ("busy", "used", "idle"):
        byre.new("claude", "--headless", "-n", name)
    byre.new("shell", "-n", "shell")
    byre.client.send("busy", "@@hold:it", wait=False)
    byre.ask("idle", "hello")
    byre.ask("used", "hello")
    byre.new("claude", "--headless", "-n", "new")
    byre.wait("idle", "asleep")
    assert states(byre) == {"busy": "working", "used": "idle", "idle": "asleep", "shell": "idle", "new": "idle"}
    byre.ask("idle", "hello again")
    byre.wait("used", "asleep")
    assert list(states(byre).values()).count("asleep") == 1


@pytest.mark.orphans
def test_with_no_candidate_the_cap_is_exceeded_and_an_idle_timeout_obeys_the_same_rule(byre, tmux):
    driven, drafting, working_behind = (byre.new("pi", ready=False) for _ in range(3))
    pane = tmux.open("byre", "attach", driven)
    byre.until(driven, viewers=1, state="idle")
    byre.wait(drafting, "idle")
    byre.keys(drafting, "half a thought")
    byre.ask(working_behind, "go @@run:nohup sleep 600 > /dev/null 2>&1 &")
    assert "draft" in byre.refusal("sleep", drafting, status=1)
    assert "cannot sleep" in byre.refusal("sleep", working_behind, status=1)
    byre.configure("max_awake = 1\nsleep_after = '1s'")
    byre.wait(byre.new("claude", "--headless", ready=False), "asleep")
    assert all(byre.show(session)["pid"] for session in (driven, drafting, working_behind))
    pane.detach()
    byre.wait(driven, "asleep")
    assert all(byre.show(session)["pid"] for session in (drafting, working_behind))


@with_agents("claude", also=["codex", "pi"])
def test_five_sleeps_and_wakes_keep_screen_and_conversation_and_leave_no_process(byre, tmux, agent):
    session = byre.new(agent)
    byre.ask(session, "CODEWORD-zzz")
    for _ in range(5):
        assert byre.ask(session, "go @@recall").reply == "recalled CODEWORD-zzz"
        byre.sees(session, "recalled CODEWORD-zzz")
        family = byre.family()
        eventually(lambda: byre.run("sleep", session, status=None).returncode == 0, byre.summary)
        assert (byre.show(session)["state"], "recalled CODEWORD-zzz" in byre.read(session)) == ("asleep", True)
        eventually(lambda family=family: not any(map(processes.is_alive, family)))
    byre.power_off()
    assert byre.json("restore") == []
    pane = tmux.open("byre", "attach", session)
    pane.sees("recalled CODEWORD-zzz")
    assert byre.until(session, state="idle", viewers=1)["pid"]
    eventually(lambda: byre.run("sleep", session, status=None).returncode == 0, byre.summary)
    pane.sees("[asleep")
    assert byre.show(session)["state"] == "asleep"


def test_what_cannot_be_resumed_is_not_put_to_sleep(byre):
    unsaved = byre.new("pi", "--", "--no-session")
    byre.ask(unsaved, "hello")
    for session in (unsaved, byre.new("shell")):
        assert "could not resume" in byre.refusal("sleep", session, status=1)
