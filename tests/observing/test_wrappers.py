"""An agent is tied to its pane under any wrapper and any program name, and only while the pane's keys reach it."""

import os
import shutil
import signal
import sys

import pytest

from byre.system import processes
from rig import require
from rig.byre import eventually

RELAY = "import pty, sys; pty.spawn(sys.argv[1:])"
# As an editor does, it takes the keyboard, and gives a program a smaller terminal of its own.
EDITOR = """import os, pty, termios, tty
tty.setraw(0)
near, far = pty.openpty()
termios.tcsetwinsize(far, (10, 40))
if not os.fork():
    os.login_tty(far)
    os.execvp("toy", ["toy"])
print(os.read(near, 100), flush=True)
os.read(0, 1)
"""
with_script = pytest.mark.skipif(sys.platform != "linux", reason="the options are those of util-linux")


@with_script
def test_claude_code_under_script_is_read_and_typed_to_until_its_wrapper_is_suspended(byre, world, outside):
    pane = outside.open(require("script"), "-qc", "claude", "/dev/null")
    session = outside.session(pane)
    outside.sweep_later(wrapper := pane.client_pid())
    assert byre.ask(session, "@@say:heard").reply == "heard"
    assert "heard" in byre.read(session)
    assert byre.json("jobs") == []

    os.kill(wrapper, signal.SIGSTOP)
    pane.sees("Stopped")
    assert "in front" in byre.refusal("send", session, "touch oops", status=1)
    pane.keys("C-u")
    pane.enter("fg")
    eventually(lambda: processes.is_in_front(wrapper))
    os.kill(byre.show(session)["pid"], signal.SIGTERM)
    assert byre.wait(session, "ended", "lost")["reason"] == "quit"  # Its own terminal has gone, but not its pane.
    assert [listed["id"] for listed in byre.json("ls", "--all")] == [session]


def test_claude_code_under_a_name_that_tells_nothing_is_tied_to_its_pane_and_keeps_its_options(byre, world, outside):
    program = world.home / "2.1.0"
    try:
        program.hardlink_to((world.bin / "claude").resolve())
    except OSError:
        shutil.copy(world.bin / "claude", program)
    pane = outside.open(program, "--append-system-prompt", "CODEWORD-option")
    session = outside.session(pane)
    assert byre.ask(session, "@@say:heard").reply == "heard"
    assert [listed["id"] for listed in byre.json("ls", "--all")] == [session]
    byre.run("adopt", session)
    assert "CODEWORD-option" in processes.argv(byre.show(session)["pid"])


@with_script
def test_an_agent_is_found_through_a_link_and_two_relays_but_not_in_an_editors_window(byre, world, outside, toy):
    (world.bin / "another-name").symlink_to(toy)
    outside.open(sys.executable, world.write("editor.py", EDITOR)).sees("toy is ready")
    outside.open("sh", "-c", "sleep 600 | script -qc toy /dev/null").sees("toy is ready")
    pane = outside.open(sys.executable, "-c", RELAY, "script", "-qc", "another-name", "/dev/null")
    session = outside.session(pane)
    byre.keys(session, "echo $((6 * 7))x", "Enter")
    pane.sees("42x")
    assert [listed["id"] for listed in byre.json("ls", "--all")] == [session]
