import json
import os
import subprocess
from pathlib import Path

import pytest

import rig
from byre.model.errors import ByreError
from byre.panes import programs


def environment(home, program):
    path = f"{Path(rig.require(program)).parent}:/usr/bin:/bin"
    return {"HOME": str(home), "TMUX_TMPDIR": str(home), "PATH": path, "LANG": "C.UTF-8", "SHELL": "/bin/sh"}


def output(env, *argv):
    return subprocess.run(argv, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout


@pytest.fixture
def tmux(home):
    env = environment(home, "tmux")
    yield env
    output(env, "tmux", "kill-server")


@pytest.fixture
def kitty(home):
    env = environment(home, "kitty") | {"LIBGL_ALWAYS_SOFTWARE": "1", "KITTY_LISTEN_ON": f"unix:{home}/kitty"}
    quiet = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    server = [rig.require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(server, env=env, stdout=subprocess.PIPE, text=True, **quiet) as display:
        try:
            env["DISPLAY"] = f":{display.stdout.readline().strip()}"
            options = ["-o", "allow_remote_control=yes", "-o", "update_check_interval=0"]
            # The socket listens before the first window's command starts.
            first = ["sh", "-c", 'echo > "$0"; exec cat', home / "up"]
            os.mkfifo(home / "up")
            command = ["kitty", *options, "--listen-on", env["KITTY_LISTEN_ON"], *first]
            with subprocess.Popen(command, env=env, **quiet) as terminal:
                try:
                    (home / "up").read_text()
                    yield env
                finally:
                    terminal.kill()
        finally:
            display.terminate()


def windows(env):
    return output(env, "tmux", "-u", "list-windows", "-a", "-F", "#{session_name}/#{window_name}").splitlines()


def test_outside_tmux_tabs_go_to_one_session_named_byre(tmux, home, witness):
    output(tmux, "tmux", "new-session", "-d", "-s", "byre-other", "-n", "mine", "cat")
    program = programs.find("tmux", tmux)
    for title in ("one", "two"):
        program.open_tab(title, str(home), witness.argv, {"BYRE_HOME": "/state"})
        assert witness.report() == [str(home), "/state", []]
    assert windows(tmux) == ["byre/one", "byre/two", "byre-other/mine"]
    assert program.hint == "tmux attach -t byre"


def test_inside_tmux_tabs_go_to_the_users_own_session(tmux, home, witness):
    describe = ["-P", "-F", "#{socket_path},#{pid},0 #{pane_id}"]
    server, pane = output(tmux, "tmux", "new-session", "-d", *describe, "-s", "here", "-n", "mine", "cat").split()
    output(tmux, "tmux", "new-session", "-d", "-s", "newer", "-n", "other", "cat")
    program = programs.find(None, tmux | {"TMUX": server, "TMUX_PANE": pane})
    program.open_tab("one", str(home), witness.argv, {})
    assert windows(tmux) == ["here/mine", "here/one", "newer/other"]
    assert program.hint is None


def test_finding_tmux_starts_no_server(tmux, home):
    programs.find("tmux", tmux)
    assert not list(home.glob("tmux-*/*"))


def test_a_tmux_that_is_gone_is_missing(tmux, home):
    with pytest.raises(ByreError, match="unset TMUX") as refusal:
        programs.find(None, tmux | {"TMUX": f"{home}/gone,1,0"})
    assert refusal.value.code == "missing"


def test_tmux_takes_any_folder_and_title_as_text(tmux, home, witness, awkward):
    program, title = programs.find("tmux", tmux), "-t #(echo z) #{pid} ## 数据;"
    for name in (awkward, "#[x]\nnew line\n", os.fsdecode(b"\xff") if os.uname().sysname == "Linux" else "é"):
        (home / name).mkdir()
        program.open_tab(title, str(home / name), [*witness.argv, name, "", ";"], {"BYRE_HOME": name})
        assert witness.report() == [str(home / name), name, [name, "", ";"]]
    assert windows(tmux) == [f"byre/{title}"] * 3


def test_a_missing_folder_opens_no_tab(tmux, home, witness):
    with pytest.raises(ByreError, match="no folder"):
        programs.find("tmux", tmux).open_tab("one", str(home / "gone"), witness.argv, {})
    assert windows(tmux) == []


def test_kitty_takes_any_folder_and_title_as_text(kitty, home, witness, awkward):
    program, names = programs.find(None, kitty), ["plain", awkward, "@selection", "current"]
    for name in names:
        (home / name).mkdir()
        program.open_tab(name, str(home / name), [*witness.argv, name], {"BYRE_HOME": name})
        assert witness.report() == [str(home / name), name, [name]]
    [window] = json.loads(output(kitty, "kitty", "@", "ls"))
    assert [tab["title"].strip() for tab in window["tabs"][1:]] == names


def test_a_kitty_that_does_not_listen_is_missing_and_the_setting_is_named(home):
    with pytest.raises(ByreError, match="allow_remote_control") as refusal:
        programs.find("kitty", environment(home, "kitty") | {"KITTY_LISTEN_ON": f"unix:{home}/gone"})
    assert refusal.value.code == "missing"
