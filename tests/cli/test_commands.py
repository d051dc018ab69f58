"""The command line as a person meets it: names, lists, configuration and mistakes."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from byre.system import sockets
from byre.system.paths import Home
from rig import require
from rig.byre import COMMAND, PATIENCE, eventually
from rig.checkout import FIRST, Checkout

BLOCKED = r"printf '\e]7501;state=blocked:kind=permission:msg=cm0gLXJmIC8=\a'; read"


def test_default_names_are_never_reused_and_a_name_is_any_text(byre):
    first = byre.json("new", "shell", "-d")
    byre.run("close", first["id"])
    byre.run("forget", first["id"])
    byre.kill_daemon()
    assert (first["name"], byre.run("new", "shell", "-d").stdout) == ("shell-1", "shell-2\n")
    name = "牛 [b]" + "x" * 195
    assert byre.json("rename", "shell-2", f"{name[:3]}\x1b\n{name[3:]}")["name"] == name
    assert f"{name[:39]}…" in byre.run("ls").stdout
    assert "200 characters" in byre.refusal("rename", name, name + "x")
    assert "belongs to another session" in byre.refusal("new", "shell", "-d", "-n", name, status=1)
    assert byre.json("rename", name, "")["name"] == "shell-2"
    byre.run("close", "shell-2")
    assert byre.json("new", "shell", "-d", "-n", "shell-2")["id"] == byre.json("show", "shell-2")["id"]


def test_a_session_is_found_by_name_first_then_by_id_and_an_ambiguous_one_lists_its_matches(byre):
    byre.patch_daemon("""
import itertools, secrets
count = itertools.count()
secrets.token_hex = lambda size: f"abcd{next(count):03x}".ljust(2 * size, "0")
""")
    twins = [byre.call("sessions.new", args=["true"], cwd="/", origin={"env": byre.env})["id"] for _ in range(2)]
    assert "byre ls" in byre.refusal("show", "abc", status=1)
    refusal = byre.refusal("show", "abcd", status=1)
    assert all(id in refusal for id in twins)
    assert byre.json("show", twins[0][:7])["id"] == twins[0]
    named = byre.command("read", "-n", twins[0])
    assert byre.json("show", twins[0])["id"] == named
    assert "byre ls" in byre.refusal("show", "nobody", status=1)
    assert "No session has told" in byre.run("usage", named).stdout


def test_ls_puts_what_needs_you_first_with_branch_and_title_and_respects_no_color(byre, tmux, world):
    subprocess.run(["git", "checkout", "-qb", "feature/x"], cwd=world.project, env=world.env, check=True)
    byre.wait(byre.command(r"printf '\e]2;my [red]title\a'; read", "-n", "calm"), "idle")
    byre.wait(byre.command(BLOCKED, "-n", "urgent", "-C", "/"), "blocked")
    heading, urgent, calm = byre.run("ls").stdout.splitlines()
    assert re.fullmatch(r"urgent +▲ needs you +\d+s +command +/ +rm -rf / · .*", urgent)
    assert re.fullmatch(r"calm +○ idle +\d+s +command +~/project +feature/x +my \[red\]title", calm)
    assert byre.run().stdout.startswith(heading)
    assert [[s["name"] for s in byre.json("ls", *how)] for how in (["--here"], ["--state", "blocked,lost"])] == [
        ["calm"],
        ["urgent"],
    ]
    assert (byre.json("status")["blocked"], byre.run("status").stdout) == (1, "1 needs you · 1 idle\n")
    coloured, plain = tmux.open("byre", "ls", cols=60), tmux.open("env", "NO_COLOR=1", "byre", "ls")
    assert len(coloured.sees("calm").splitlines()) in (4, 5), "no row wraps"
    plain.sees("calm")
    assert ("\x1b[33m" in coloured.screen("-e"), "\x1b" in plain.screen("-e")) == (True, False)


def test_wait_takes_several_sessions_states_and_a_timeout(byre):
    quick, slow = byre.command(BLOCKED), byre.command("read")
    assert [session["id"] for session in byre.json("wait", quick, slow, "--until", "blocked", "--any")] == [quick]
    assert "timed out" in byre.refusal("wait", "--all", "--until", "blocked", "--timeout", "0.2", status=124)
    assert [session["state"] for session in byre.json("wait", "--all")] == ["blocked", "idle"]
    waiter = byre.start("wait", slow, "--until", "working")
    byre.kill_daemon()
    byre.keys(slow, "Enter")
    assert (waiter.wait(), "is ended" in waiter.stderr.read()) == (1, True)


def test_restart_keeps_the_session_and_its_viewer(byre, tmux):
    session = byre.command("echo I am $$; read")
    pane = tmux.open("byre", "attach", session)
    pane.sees(f"I am {byre.show(session)['pid']}")
    (restarted,) = byre.json("restart", session)
    pane.sees(f"I am {restarted['pid']}")
    assert (pane.history().count("I am"), "lost" in byre.states(session)) == (2, False)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["new", "clade", "-d"], "Did you mean claude?"),
        (["atach"], "Did you mean attach?"),
        (["new", "shell", "-d", "-C", "nowhere"], "there is no folder"),
        (["new", "-d", "--", "no-such-program"], "not on PATH"),
        (["new", "-d"], "name an agent"),
        (["new", "shell", "-d", "-n", "\udcff"], "UTF-8"),
        (["ls", "--state", "sleepy"], "choose from"),
        (["wait", "x", "--timeout", "soon"], "length of time"),
        (["close"], "--all"),
        (["send", "api", "hello", "--host", "box"], "HOST/SESSION"),
        (["send", "api", "hello", "--model", "opus"], "only with --create"),
        (["send", "--create=clade", "api", "hello", "--", "--flag"], "Did you mean claude?"),
    ],
    ids=str,
)
def test_a_mistake_is_named_and_starts_nothing(byre, words, cause):
    assert cause in byre.refusal(*words)
    assert byre.keepers() == {}


@pytest.mark.parametrize(
    ("typed", "meant"), [("sl", "ls"), ("list", "ls"), ("Merge", "merge"), ("claud", "claude"), ("kill", "close")]
)
def test_a_mistyped_command_gets_the_nearest_and_starts_no_daemon(byre, tmux, typed, meant):
    tmux.open("byre", typed).sees(f"Did you mean {meant}?")
    assert byre.daemon_pid() is None


def test_an_error_cannot_steer_the_terminal(byre):
    assert r"folder /no\x1b]0;title\x07;" in byre.refusal("new", "shell", "-d", "-C", "/no\x1b]0;title\a")


def test_a_home_whose_path_is_not_text_is_refused(byre, world):
    home = f"{world.home}/\udcff"
    assert "BYRE_HOME" in byre.refusal("ls", env={"BYRE_HOME": home})
    assert not os.path.exists(home)


def test_ctrl_c_leaves_a_command_that_waits_on_several_sessions(world):
    home = Home.locate(world.env)
    home.create()
    # Tests that run in the background inherit an ignored SIGINT.
    hearing = "import os, signal as s, sys; s.signal(s.SIGINT, s.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", hearing, COMMAND, "adopt", "one", "two"]
    with socket.socket(socket.AF_UNIX) as mute_daemon:
        sockets.bind(mute_daemon, home.socket)
        mute_daemon.listen()
        mute_daemon.settimeout(PATIENCE)
        with subprocess.Popen(command, env=world.env) as adopting, mute_daemon.accept()[0]:
            try:
                adopting.send_signal(signal.SIGINT)
                assert adopting.wait(PATIENCE) == 130
            finally:
                adopting.kill()


def test_a_second_ctrl_c_leaves_a_run_whose_set_up_command_hangs(byre, world):
    Checkout(world.project, world.env).commit(FIRST)
    os.mkfifo(gate := world.home / "gate")
    byre.configure(f'[repositories."{world.project}"]\nsetup = "cat {gate}; false"')
    running = byre.start("run", "pi", "-w", "hello")
    said = running.stderr.fileno()
    with gate.open("w"):
        running.send_signal(signal.SIGINT)
        eventually(lambda: select.select([said], [], [], 0)[0] and b"Ctrl-C again" in os.read(said, 4096))
        running.send_signal(signal.SIGINT)
        assert running.wait(PATIENCE) == 130


def test_past_max_sessions_a_new_one_is_refused(byre):
    byre.configure("max_sessions = 1")
    byre.command("read")
    assert "max_sessions" in byre.refusal("new", "shell", "-d", status=1)


def test_config_may_have_a_bom_and_crlf_and_a_broken_one_stops_only_what_depends_on_it(byre):
    byre.configure(b"\xef\xbb\xbf# mine\r\n\r\nscrollback = 50\r\n[agents.mine]\r\ncommand = 'cat -n'\r\n")
    session = byre.new("mine")
    broken = {
        "scrollback = 5\n\nscrolback = 5": "line 3: scrolback is not a setting; did you mean scrollback?",
        "# scrollback\nscrollback = 'many'": "line 2: scrollback has a wrong value",
        "[agents.a]\ncommand = 'a'\n[agents.b]\ncommand = 5": "line 4: agents.b.command has a wrong value",
        "[agents.a]\nlike = 'clod'": "line 2: agents.a.like must be one of",
        "prefix = 'x'": "line 1: prefix must be Ctrl and a key",
        "sleep_after = 'soon'": "line 1: sleep_after must be",
        "\n[agents": "config.toml: Expected ']'",
    }
    for text, complaint in broken.items():
        byre.configure(text)
        assert complaint in byre.refusal("new", "shell", "-d")
    byre.kill_daemon()
    assert "config.toml" in byre.run("ls").stderr
    byre.keys(session, "still here", "Enter")
    assert byre.sees(session, "1  still here")


def test_junk_on_the_sockets_gets_an_error_and_no_session_notices(byre):
    session = byre.new("shell")
    daemon, pid = byre.daemon_pid(), byre.show(session)["pid"]
    junk = [
        b"\xff\x00GET /",
        b"[1]",
        b'{"id": 1, "method": "nope"}',
        b'{"id": 1, "method": "sessions.show", "params": 5}',
    ]
    junk += [
        b'{"id": {}, "method": "sessions.list"}',
        b"[" * 100_000,
        b'{"id": 1, "method": "sessions.attach", "params": {"session": "x", "size": [1, 1]}}',
    ]
    with socket.socket(socket.AF_UNIX) as sock, sock.makefile("rb") as answers:
        sockets.connect(sock, byre.home.socket)
        for line in junk:
            sock.sendall(line + b"\n")
            assert json.loads(answers.readline())["error"]["data"]["code"] == "invalid"
        with pytest.raises(ConnectionError):
            for _ in range(100):
                sock.sendall(b"x" * (1 << 20))
    for line in (b"\xff" * 100, b"f\0\0\0\x01x", b"w\0\0\0\0", b"H\0\0\0\x02\xff{"):
        with socket.socket(socket.AF_UNIX) as sock:
            sockets.connect(sock, str(next(Path(byre.home.runs).glob("*/keeper.sock"))))
            sock.sendall(line)
    assert "42" in byre.ask(session, "echo $((6 * 7))").reply
    assert (byre.daemon_pid(), byre.show(session)["pid"]) == (daemon, pid)


def test_daemon_status_starts_nothing_and_doctor_names_what_is_wrong(byre):
    assert byre.json("daemon", "status", status=1) == {"pid": None}
    byre.configure("colour = 1")
    checks = {check["name"]: check for check in byre.json("doctor", status=1, env={"PATH": "/nowhere"})}
    assert [checks[name]["status"] for name in ("config", "emulator", "daemon", "claude")] == [
        "failed",
        "ok",
        "ok",
        "note",
    ]
    assert "npm install" in checks["claude"]["detail"]
    assert (checks["git"]["status"], "2.38" in checks["git"]["detail"]) == ("warning", True)
    assert byre.json("daemon", "status")["pid"] == byre.daemon_pid()


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion_offers_commands_agents_and_sessions(byre, tmux, shell):
    require(shell)
    byre.command("read", "-n", "backend api")
    pane = tmux.open("zsh", "-f") if shell == "zsh" else tmux.open()
    start = "autoload -U compinit; compinit -u; " if shell == "zsh" else ""
    pane.enter(f'{start}eval "$(byre completion {shell})"; echo loaded$?')
    pane.sees("loaded0")
    for typed, completed in (
        ("byre atta", "attach"),
        ("back", r"attach backend\ api"),
        ("; byre new cod", "new codex"),
    ):
        pane.raw(typed.encode() + b"\t")
        eventually(lambda completed=completed: pane.screen().endswith(completed), pane.screen)


def test_output_that_cannot_be_written_is_one_plain_error(byre):
    reader, closed = os.pipe()
    os.close(reader)
    with open(closed, "w") as pipe, open(os.devnull) as unwritable:
        ends = [
            subprocess.run([COMMAND, "ls", "--json"], env=byre.env, stdout=out, stderr=subprocess.PIPE)
            for out in (pipe, unwritable)
        ]
    assert [(end.returncode, end.stderr.count(b"\n")) for end in ends] == [(141, 0), (1, 1)]
