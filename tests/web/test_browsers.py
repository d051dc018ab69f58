"""The main jobs, in the other two browser engines."""

import pytest

from rig.byre import eventually
from rig.webdriver import ALT, CONTROL, ENTER, ESCAPE, SHIFT, window_of
from rig.work import agent, turn

pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]

SCREEN, KEYBOARD = ".terminal-view .xterm-rows", "[data-seat=driver] .xterm.focus"


@pytest.fixture(params=["firefox", "webkit"])
def window(request, world, web):
    with window_of(request.param, world) as window:
        window.open(web.pairing_link())
        window.find(".frame")
        yield window
        assert window.faults() == []


def test_a_shell_is_started_typed_in_searched_and_found_again(byre, world, window):
    world.write(".bashrc", "PS1='prompt$ '")
    window.click("button", "Start a session")
    window.click("dialog label", "shell")
    window.click("dialog button", "Start")
    window.find(SCREEN, "prompt$")
    window.find(KEYBOARD)
    window.type(f"echo needle-$((1+1)); seq 300; cat{ENTER}")
    window.find(SCREEN, "300")
    window.chord(ALT, SHIFT, "f")
    window.find(".find input:focus")
    window.type("needle-2")
    window.find(".find output", "1 of 1")
    window.type(ESCAPE)
    window.find(KEYBOARD)
    window.chord(CONTROL, "c")
    window.find(SCREEN, "^C")

    window.click("button", "Session menu")
    window.find("dialog")
    window.command("/back")
    window.lacks("dialog")
    window.find(KEYBOARD)
    window.reload()
    window.find(KEYBOARD)
    window.type(f"echo reloaded-$((2+2)){ENTER}")
    window.find(SCREEN, "reloaded-4")

    byre.kill_daemon()
    byre.keys("shell-1", "echo meanwhile-$((2+3))", "Enter")
    window.find(SCREEN, "meanwhile-5")
    window.chord(ALT, SHIFT, "o")
    window.find(".tile", "meanwhile-5")
    window.chord(ALT, SHIFT, "k")
    window.find("dialog input:focus")
    window.type(f"shell-1{ENTER}")
    window.find(KEYBOARD)

    assert window.faults() == []
    byre.run("device", "revoke", "--all")
    eventually(lambda: "#" not in window.command("/url", "GET"))
    window.find(".pairing", "This device was revoked")


def test_an_agent_is_asked_approved_and_answered_in_its_terminal(byre, world, model, window):
    byre.new("claude", "-n", "it")
    window.click(".row", "it")
    window.click("button", "Conversation")
    window.find(".composer textarea:focus")
    window.type(f"@@run:touch first{ENTER}")
    window.find(".request", "touch first")
    window.click("nav button", "Inbox")
    window.click(".request button", "Approve")
    eventually((world.project / "first").exists)
    byre.wait("it", "idle")

    byre.ask("it", "@@run:touch second")
    window.chord(ALT, SHIFT, "a")
    window.find(".passages", "touch first")
    window.click("button", "Terminal")
    window.find(SCREEN, "touch second")
    window.find(KEYBOARD)
    window.type("1")
    eventually((world.project / "second").exists)


def test_work_is_reviewed_and_merged(byre, project, window):
    agent(byre, "it", "-w")
    turn(byre, "it", "echo words > new")
    window.click(".row", "it")
    window.click("button", "Changes")
    window.find(".line.added", "words")
    window.click("button", "Merge")
    window.click("dialog button", "Merge")
    eventually(lambda: "new" in project.files())
    window.lacks("dialog")
    window.click("nav button", "History")
    window.find(".matches", "echo words")
