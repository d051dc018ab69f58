"""Real kitty. WezTerm and iTerm2 are stand-ins that print what their manuals describe."""

import os
import socket
import subprocess
import sys

import pytest

import rig
from rig.byre import eventually
from rig.stand_ins import StandIn


def test_an_agent_in_kitty_is_read_typed_to_and_focused(byre, world):
    env = world.env | {"LIBGL_ALWAYS_SOFTWARE": "1"}
    address = byre.env["KITTY_LISTEN_ON"] = f"unix:{world.home}/kitty"
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": env, "cwd": world.project}
    options = ["-o", "allow_remote_control=socket-only", "-o", "update_check_interval=0", "--listen-on", address]
    command, server = (
        [rig.require("kitty"), *options, "pi"],
        [rig.require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"],
    )
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True, **quiet) as display:
        env["DISPLAY"] = f":{display.stdout.readline().strip()}"
        kitty = subprocess.Popen(command, **quiet)
        try:
            (found,) = eventually(lambda: byre.json("ls"))
            assert (found["agent"], found["pane"]) == ("pi", "kitty:1")
            assert byre.ask(found["id"], "two\nlines \\e @@say:heard").reply == "heard"
            assert "lines \\e" in byre.read(found["id"])
            assert byre.json("focus", "kitty:1")["id"] == found["id"]
        finally:
            for process in (kitty, display):
                process.terminate()
                process.wait()
    assert byre.wait(found["id"], "lost")["conversation"]


@pytest.fixture
def terminal(world, toy):
    """The path of a terminal on which a child of this process runs the toy, and that child's pid."""
    near, far = os.openpty()
    seat = "import os, sys; os.login_tty(0); os.execvp('toy', ['toy'])"
    with subprocess.Popen([sys.executable, "-c", seat], stdin=far, env=world.env, cwd=world.project) as child:
        os.read(near, 100)
        yield os.ttyname(far), child.pid
        child.kill()
    os.close(near)
    os.close(far)


def exercise(byre, label, pid):
    (found,) = eventually(lambda: byre.json("ls"))
    assert (found["pane"], found["pid"]) == (label, pid)
    assert byre.read(found["id"]) == "\non the screen"
    byre.keys(found["id"], "Enter")
    byre.run("focus", label)


def test_wezterm_panes_are_matched_to_processes_by_their_terminal(byre, world, terminal):
    rows = [{"pane_id": "odd"}, {"pane_id": 7, "size": {"rows": 24, "cols": 80}, "tty_name": terminal[0]}]
    behaviour = f"print(json.dumps({rows!r}) if 'list' in args else '\\non the screen')"
    wezterm = StandIn(world.bin / "wezterm", behaviour)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(byre.env.setdefault("WEZTERM_UNIX_SOCKET", f"{world.home}/wezterm"))
        listener.listen(128)
        exercise(byre, "wezterm:7", terminal[1])
    assert ["cli", "--no-auto-start", "send-text", "--pane-id", "7", "--no-paste"] in wezterm.calls
    assert ["cli", "--no-auto-start", "activate-pane", "--pane-id", "7"] in wezterm.calls


def test_iterm_gets_values_as_arguments_of_its_script(byre, world, terminal):
    behaviour = f"print('odd\\nAB-12 {terminal[0]} 80 24' if 'list' in args else '\\non the screen')"
    osascript = StandIn(world.bin / "osascript", behaviour)
    StandIn(world.bin / "ps", f"print({terminal[1]})")
    byre.env["ITERM_SESSION_ID"] = "w0t0p0:AB-12"
    exercise(byre, "iterm:AB-12", terminal[1])
    actions = [call[3:] for call in osascript.calls]
    assert ["AB-12", "write", "\r"] in actions
    assert ["AB-12", "focus", ""] in actions
