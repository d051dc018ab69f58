import json
import os
import stat
from pathlib import Path
from unittest.mock import patch

from byre.agents.environment import login_environment
from byre.system import processes
from rig.byre import kill

DESCRIBE = """
import json, os, signal
state = dict(env=dict(os.environ), cwd=os.getcwd(), umask=os.umask(0), files=sorted(map(int, os.listdir("/dev/fd"))))
json.dump(state | dict(hup=int(signal.getsignal(signal.SIGHUP))), open(os.environ["HOME"] + "/state", "w"))
"""


def test_a_run_has_the_clients_folder_and_environment_and_nothing_of_the_daemons(byre, world):
    byre.run("daemon", "start", env={"ONLY_IN_THE_FIRST": "1", "LC_PAPER": "de_DE"})
    outer = {"TMUX": "/x,1,0", "TMUX_PANE": "%1", "CLAUDECODE": "1", "KITTY_WINDOW_ID": "1", "TERM": "xterm-kitty"}
    (world.home / "there").mkdir()
    mine = {"MINE": "é\n=", "BYTES": os.fsdecode(b"\xff")}
    session = byre.json("new", "-d", "-C", "../there", "--", "python", "-c", DESCRIBE, env=outer | mine)["id"]
    byre.wait(session, "ended")
    state = json.loads((world.home / "state").read_text())
    env = state["env"]
    assert set(env) - set(byre.env) == {*mine, "BYRE_SESSION", "BYRE_PORT", "OSC7577_TOKEN", "PWD", "TERM_PROGRAM"}
    assert (env["MINE"], env["BYTES"], env["TERM"], env["BYRE_SESSION"]) == (*mine.values(), "xterm-256color", session)
    umask = os.umask(0o22)
    os.umask(umask)
    assert (state["cwd"], state["umask"], state["files"], state["hup"]) == (
        str(world.home / "there"),
        umask,
        [0, 1, 2, 3],
        0,
    )


def test_a_run_starts_at_the_size_of_the_clients_terminal(byre, tmux):
    tmux.open("byre", "new", "-d", "-n", "size", "--", "stty", "size", cols=91, rows=17).sees("size\nouter$")
    assert byre.sees("size", "17 91")


def test_secrets_reach_no_file_and_no_command_line_and_files_are_private(byre):
    secret = {"ANTHROPIC_AUTH_TOKEN": "hush-credential", "OTHER": "hush-other", "LANGSMITH_KEY": "hush-prefix"}
    session = byre.new("claude", "--env", "GIVEN=hush-given", env=secret)
    command_lines = [processes.argv(process.pid) for process in byre.family()]
    assert "hush-" not in f"{command_lines} {processes.environment(byre.daemon_pid())}"
    byre.run("daemon", "stop")
    for path in [Path(byre.home.state), *Path(byre.home.state).rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert not path.is_file() or b"hush-" not in path.read_bytes(), path
    byre.run("restart", session)
    env = processes.environment(byre.show(session)["pid"])
    assert (env["OTHER"], env["GIVEN"]) == ("hush-other", "hush-given"), "the keeper held them for the next daemon"


def test_a_home_whose_path_is_too_long_for_a_socket_works(byre, world):
    byre.env["BYRE_HOME"] = str(world.home / ("long ü " * 22))
    session = byre.new("claude")
    assert byre.until(session, conversation=bool)
    byre.kill_daemon()
    assert byre.ask(session, "@@say:far away").reply == "far away"


def test_without_byre_home_the_xdg_folders_are_used(byre, world):
    del byre.env["BYRE_HOME"]
    world.write(".config/byre/config.toml", "[agents.mine]\ncommand = 'cat'\n")
    assert byre.json("new", "mine", "-d")["pid"]
    assert (world.home / ".local/state/byre/byre.db").exists()


def test_the_log_in_environment_is_read_though_the_profile_leaves_a_program_running(tmp_path):
    (tmp_path / ".profile").write_text("echo welcome; sleep 60 & export HELPER=$!\n")
    with patch.dict(os.environ, {"HOME": str(tmp_path), "SHELL": "/bin/sh", "PATH": os.defpath}, clear=True):
        kill(int(login_environment()["HELPER"]))
