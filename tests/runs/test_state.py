"""The state of real agents, live."""

import pytest

from byre.system import processes
from rig.agents import long, with_agents
from rig.byre import eventually

AGENTS = ["claude", "codex", "pi"]


def say(byre, session, text):
    """As a person would, and so with no turn of byre's to lean on."""
    byre.keys(session, text, "Enter")


@pytest.mark.parametrize("agent", AGENTS)
def test_the_state_follows_a_turn_escape_and_an_api_failure(byre, model, agent):
    session = byre.new(agent)
    say(byre, session, "go @@hold:first")
    assert not byre.wait(session, "working")["unread"]
    model.release("first")
    assert byre.wait(session, "idle")["unread"]
    say(byre, session, "go @@hold:second")
    byre.wait(session, "working")
    byre.sees(session, "second")
    model.wait_held("second")
    byre.keys(session, "Escape")
    byre.wait(session, "idle")
    byre.keys(session, "C-u")
    say(byre, session, "go @@fail:400")
    failed = byre.wait(session, "error")
    assert failed["unread"]
    assert failed["reason"]
    assert byre.states(session) == ["starting", "idle", "working", "idle", "working", "idle", "working", "error"]
    assert byre.json("explain", session)["evidence"][0]["source"] == "report"


@with_agents("claude", also=["codex", "gemini"])
def test_an_approval_needs_you_across_a_daemon_restart_until_it_is_refused(byre, world, agent):
    session = byre.new(agent)
    byre.client.send(session, "go @@run:touch refused", wait=False)
    blocked = byre.wait(session, "blocked")
    byre.kill_daemon()
    assert (blocked["unread"], byre.show(session)["since"]) == (True, blocked["since"])
    assert byre.run("status").stdout == "1 needs you\n"
    byre.keys(session, "Escape")
    byre.wait(session, "idle")
    assert not (world.project / "refused").exists()


def test_a_finished_turn_with_a_background_shell_is_background_and_its_wait_returns(byre, world):
    session = byre.new("claude", "--", "--allowedTools", "Bash")
    assert byre.ask(session, "@@bg:until [ -e go ]; do sleep 0.1; done").outcome == "done"
    assert byre.wait(session, "background")["background"]
    assert "background" in byre.refusal("sleep", session, status=1)
    (world.project / "go").touch()
    assert byre.wait(session, "idle")["background"] == []


def test_unread_is_set_under_a_viewer_and_cleared_by_input_but_not_by_focus(byre, tmux):
    work = r"printf '\e[?1004h'; while read; do printf '\e]7501;state=working\a\e]7501;state=done\a'; done"
    session = byre.command(work)
    pane = tmux.open("byre", "attach", session)
    byre.until(session, viewers=1)
    pane.keys("Enter")
    byre.until(session, unread=True)
    pane.raw(b"\x1b[I")
    byre.sees(session, "[I")
    assert byre.json("ls")[0]["unread"]
    pane.keys("x")
    byre.until(session, unread=False)


def test_any_program_has_a_state_by_the_rhythm_of_its_output(byre, world):
    session = byre.command("read; until [ -e stop ]; do echo busy; sleep 0.1; done; read")
    byre.wait(session, "idle")
    byre.keys(session, "Enter")
    byre.wait(session, "working")
    (world.project / "stop").touch()
    assert not byre.wait(session, "idle")["unread"]
    byre.until(session, unread=True)


def test_a_report_goes_with_the_program_that_made_it(byre):
    session = byre.new("shell")
    say(byre, session, r"""bash -c 'printf "\e]7501;state=blocked:kind=auth\a"; read'""")
    assert byre.wait(session, "blocked")["reason"] == "needs a log-in"
    byre.keys(session, "Enter")
    assert byre.wait(session, "idle")["reason"] == ""


@pytest.mark.parametrize("command", [long("claude"), "codex --no-daemon", long("pi")])
def test_an_agent_started_by_hand_in_a_shell_is_recognised(byre, model, command):
    session, agent = byre.new("shell"), command.split()[0]
    say(byre, session, command)
    byre.until(session, agent=agent, inside="shell", state="idle")
    say(byre, session, "go @@hold:it")
    byre.wait(session, "working")
    model.release("it")
    byre.until(session, state="idle", conversation=bool)
    assert byre.ask(session, "@@say:from the transcript").reply == "from the transcript"
    say(byre, session, "/exit" if agent == "claude" else "/quit")
    byre.until(session, agent="shell", inside=None, state="idle", conversation=None)


def test_a_word_that_only_mentions_an_agent_is_not_one(byre):
    session = byre.new("shell")
    say(byre, session, "grep claude")
    byre.sees(session, "grep claude")
    eventually(lambda: any(processes.argv(found.pid)[:1] == ["grep"] for found in byre.family()))
    turn = byre.client.send(session, "true", timeout=2)
    assert (turn.waiting, byre.show(session)["agent"]) == ("a command is running", "shell")


@pytest.mark.parametrize(("agent", "anew"), [("claude", "/clear"), ("codex", "/new"), long("pi", "/new")])
def test_the_conversation_is_the_runs_own_and_follows_a_new_one_with_the_daemon_away(byre, model, agent, anew):
    session, neighbour = byre.new(agent, ready=False), byre.new(agent, ready=False)
    byre.ask(session, "I am first")
    byre.ask(neighbour, "I am newer, in the same folder")
    first = byre.until(session, transcript=bool)
    assert "I am first" in byre.run("read", session, "--transcript").stdout
    assert first["conversation"] != byre.show(neighbour)["conversation"]
    # The keeper presses these at its own pace, most of them after the daemon has gone.
    byre.start(
        "keys",
        session,
        "zq",
        *["Home"] * 12,
        "End",
        "C-u",
        anew,
        "Enter",
        *["Home"] * 8,
        "Enter",
        *["End"] * 20,
        "I am second",
        "Enter",
    )
    byre.sees(session, "zq")
    byre.kill_daemon()
    model.wait_request("I am second")
    second = byre.until(session, conversation=lambda id: id != first["conversation"], title="I am second")
    assert second["conversation"] in second["transcript"]
    assert second["conversation"] in second["resume_command"]


def test_an_agent_started_by_the_agent_changes_neither_conversation_nor_state(byre, world):
    session = byre.new("claude", "--", "--allowedTools", "Bash")
    conversation = byre.until(session, conversation=bool)["conversation"]
    assert byre.ask(session, "@@run:claude -p nested > nested").outcome == "done"
    assert (world.project / "nested").read_text() == "all done\n"
    assert byre.wait(session, "idle")["conversation"] == conversation
    assert byre.states(session) == ["starting", "idle", "working", "idle"]


def test_a_user_defines_an_agent_and_its_screen_rules(byre, world):
    byre.configure(
        "[agents.mine]\ncommand = ['bash', '-c', 'echo $GREETING; read; echo Sure?; read']\nenv.GREETING = 'READY'"
    )
    rules = "version = 1\n[[rules]]\nid = 'prompt'\nactivity = 'idle'\nmatch = ['READY']\n"
    world.write(
        "byre/screens/mine.toml",
        rules + "[[rules]]\nid = 'ask'\nactivity = 'blocked'\npriority = 90\nmatch = ['Sure']\n",
    )
    session = byre.new("mine")
    byre.keys(session, "Enter")
    byre.wait(session, "blocked")
    assert "its screen (rule ask)" in byre.run("explain", session).stdout


def test_an_agent_in_a_folder_whose_name_is_not_utf_8_is_recognised_like_any_other(byre, world):
    world.write("bin/mine", "#!/bin/sh\nread line").chmod(0o755)
    byre.configure("[agents.mine]\ncommand = 'mine'")
    session = byre.new("shell")
    say(byre, session, r"mkdir $'caf\xe9'; cd caf*; mine $'\xff'")
    byre.until(session, agent="mine")
    assert byre.json("rename", session, "still answering")["name"] == "still answering"


def test_explain_names_the_command_that_keeps_a_shell_working(byre):
    session = byre.new("shell")
    say(byre, session, "sleep 600")
    byre.wait(session, "working")
    assert "the command that it runs → working: sleep 600" in byre.run("explain", session).stdout
