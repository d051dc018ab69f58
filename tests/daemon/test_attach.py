"""Attaching through a real terminal, with tmux as the judge of what it shows."""

import os
import signal

import pytest

from rig.agents import with_agents
from rig.byre import Byre, eventually, kill
from rig.sshd import bridge_to
from rig.world import World

MODES = (
    "alternate_on",
    "cursor_flag",
    "keypad_cursor_flag",
    "keypad_flag",
    "mouse_any_flag",
    "mouse_sgr_flag",
    "wrap_flag",
)

# Turns on what a full-screen agent does, and logs all its input.
RECORDER = r"""
import os, tty
tty.setraw(0)
os.write(1, b"\x1b[?1049h\x1b[?1000h\x1b[?1006h\x1b[?2004h\x1b[?1h\x1b=\x1b[?25l\x1b[5;7Hrecording")
with open("input", "ab", buffering=0) as log:
    while data := os.read(0, 65536):
        log.write(data)
        if b"?" in data[:1]:
            os.write(1, b"\x1b[6n\x1b[c\x1b]11;?\x07\x1b]52;c;?\x07")
        if data == b"y":
            os.write(1, b"\x1b]52;c;Y29waWVk\x07")
"""


def modes(pane):
    return {name: pane.get(name) for name in MODES}


def received(world, ending):
    log = world.project / "input"
    return eventually(lambda: log.exists() and (data := log.read_bytes()).endswith(ending) and data, log.read_bytes)


def record(byre):
    session = byre.python(RECORDER)
    byre.sees(session, "recording")
    return session


@with_agents("claude", also=["codex", "pi"])
def test_the_short_form_detaches_and_shows_the_same_screen_after_the_daemon_is_killed(byre, tmux, agent):
    pane = tmux.open("byre", agent)
    (session,) = eventually(lambda: byre.call("sessions.list"))
    byre.wait(session["id"], "idle")
    pane.paste("hello @@say:the reply, 日本語")
    pane.sees("the reply, 日本語")
    pane.keys("Enter")
    byre.until(session["id"], state="idle", unread=True)
    pane.detach()
    byre.kill_daemon()
    pane = tmux.open("byre", "attach", f"{agent}-1")
    eventually(lambda: pane.screen() == byre.read(session["id"]), pane.screen)
    assert pane.screen().count("the reply, 日本語") >= 2
    assert not byre.show(session["id"])["unread"]


def test_a_new_viewer_gets_what_the_program_would_have_drawn_there_itself(byre, tmux, world):
    script = world.write(
        "draw", r"clear; seq 1 80; printf '\e[1;31mred \e[44m日本語\e[m\n\e[?1h\e[3;9Hhere\e[4m'; read; echo on; read"
    )
    direct = tmux.open("bash", str(script))
    tmux.open("byre", "new", "-d", "-n", "drawn", "--", "bash", str(script)).sees("drawn\nouter$")
    byre.sees("drawn", "here")
    attached = tmux.open("byre", "attach", "drawn")
    for last in ("here", "on"):
        for pane in (direct, attached):
            pane.sees(last)
        assert attached.screen("-e") == direct.screen("-e")
        assert [attached.get(name) for name in ("cursor_x", "cursor_y", *MODES)] == [
            direct.get(name) for name in ("cursor_x", "cursor_y", *MODES)
        ]
        assert attached.history().endswith(direct.history())
        if last == "here":
            direct.keys("Enter")
            attached.keys("Enter")


def test_joining_a_stream_in_mid_sequence_loses_and_doubles_nothing(byre, tmux, world):
    source = r"""
import os, sys, time
line = 0
while not os.path.exists("stop"):
    line += 1
    for byte in f"\x1b[32m{line}é\x1b[m\r\n".encode():
        os.write(1, bytes([byte])); time.sleep(0.0002)
print("last", line); input()
"""
    session = byre.python(source)
    byre.sees(session, "50é", 10000)
    pane = tmux.open("byre", "attach", session)
    pane.sees("é")
    (world.project / "stop").touch()
    count = int(pane.sees("last ").split()[-1])
    assert pane.history().splitlines()[1:-1] == [f"{line}é" for line in range(1, count + 1)]


@pytest.mark.parametrize("how", ["detach", signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, "close"], ids=str)
def test_leaving_puts_the_terminal_back_as_it_was(byre, tmux, how):
    session, pane = record(byre), tmux.open()
    pane.enter("stty -g > before; printf '\\e]2;mine\\a'; echo ready$?")
    pane.sees("ready0")
    before = modes(pane)
    pane.enter(f"byre attach {session}")
    pane.sees("recording")
    eventually(lambda: pane.get("mouse_sgr_flag") == "1")
    if how == "detach":
        pane.detach()
    elif how == "close":
        byre.run("close", session)
    else:
        kill(pane.client_pid(), how)
    byre.until(session, viewers=0)
    eventually(lambda: modes(pane) == before and pane.get("pane_current_command") == "bash", lambda: modes(pane))
    pane.enter("stty -g | cmp - before; echo same$?")
    assert "recording" not in pane.sees("same0")
    assert how == signal.SIGKILL or pane.get("pane_title") == "mine"


def test_keys_mouse_paste_and_clipboard_pass_through_after_a_reattach_too(byre, tmux, world):
    session, expected = record(byre), b""
    typed = b"\x1b[13;2u\x03\x1b[<0;3;4M\x1bb\x1a" + "日本".encode()
    for _ in range(2):
        pane = tmux.open("byre", "attach", session)
        eventually(lambda pane=pane: pane.get("mouse_sgr_flag") == "1")
        pane.raw(typed)
        pane.paste("two\x1cd lines")
        received(world, b"\x1b[201~")
        pane.keys("y")
        expected += typed + b"\x1b[200~two\x1cd lines\x1b[201~y"
        assert received(world, b"y") == expected
        eventually(lambda: tmux("show-buffer", check=False) == "copied")
        pane.raw(b"\x1b[92;5ud")
        pane.sees("[detached")


def test_a_query_is_answered_once_with_any_number_of_viewers_and_never_again(byre, tmux, world):
    session = record(byre)
    driver = tmux.open("byre", "attach", session)
    driver.sees("recording")
    tmux.open("byre", "attach", session, "--watch").sees("recording")
    driver.keys("?")
    received(world, b"\x07")
    byre.kill_daemon()
    byre.until(session, viewers=2)
    driver.keys("z")
    answers = received(world, b"z")
    assert [answers.count(kind) for kind in (b"R", b"\x1b[?", b"\x1b]11;", b"\x1b]52")] == [1, 1, 1, 0]


def test_a_program_is_told_the_colours_of_the_users_terminal(byre, tmux, world):
    tmux.open()
    tmux("set", "-g", "window-style", "bg=#fafae0,fg=#101010")
    ask = r"read -rs -d $'\a' -p $'\e]11;?\a' answer; echo ${answer#*;}; read"
    assert tmux.open("byre", "new", "--", "bash", "-c", ask).sees("rgb:fafa/fafa/e0e0")


def test_a_viewer_reconnects_by_itself_when_the_daemon_is_killed(byre, tmux):
    session = byre.new("shell")
    pane = tmux.open("byre", "attach", session)
    pane.sees("project")
    pane.enter("echo $((6 * 7))")
    pane.sees("42")
    byre.kill_daemon()
    pane.enter("echo $((7 * 7))")
    assert pane.sees("49").count("42") == 1


def test_one_viewer_drives_and_the_rest_watch(byre, tmux):
    session = byre.new("shell")
    first = tmux.open("byre", "attach", session, cols=90, rows=20)
    first.sees("project")
    second = tmux.open("byre", "attach", session, cols=70, rows=25)
    second.sees("is busy")
    second.keys("w")
    second.sees("Watching")
    second.enter("echo intruder")
    second.resize(72, 26)
    first.enter("stty size")
    assert "intruder" not in second.sees("20 90")
    second.keys("C-\\", "t")
    first.sees("Another terminal took over")
    first.enter("echo intruder")
    second.enter("stty size")
    assert "intruder" not in first.sees("26 72")
    kill(second.client_pid())
    third = tmux.open("byre", "attach", session, cols=60, rows=15)
    third.sees("26 72")
    third.enter("stty size")
    third.sees("15 60")
    third.resize(66, 16)
    eventually(lambda: byre.keys(session, "stty size", "Enter") or "16 66" in byre.read(session))


def test_a_frozen_viewer_delays_nobody_and_is_skipped_ahead(byre, tmux, world):
    session = byre.command("read; seq -f '%080.0f' 1 150000; echo finished; read")
    pane = tmux.open("byre", "attach", session)
    byre.until(session, viewers=1)
    server = int(pane.get("pid"))
    os.kill(server, signal.SIGSTOP)
    byre.keys(session, "Enter")
    byre.sees(session, "finished")
    os.kill(server, signal.SIGCONT)
    pane.sees("finished")
    assert pane.screen() == byre.read(session)


def test_a_flood_and_junk_in_other_sessions_do_not_stall_this_one(byre, tmux):
    junk = ["yes", "cat /dev/urandom", r"printf '\e]0;'; yes | tr -d '\n'", r"yes $'x\e[65535b\e[2J\e[6n'"]
    for script in junk:
        byre.command(script)
    session, daemon = byre.new("shell"), byre.daemon_pid()
    pane = tmux.open("byre", "attach", session)
    pane.sees("project")
    pane.enter("echo $((6 * 7))")
    pane.sees("42")
    assert byre.daemon_pid() == daemon


def test_the_prefix_moves_between_sessions_and_the_title_counts_those_that_need_you(byre, tmux):
    byre.configure("prefix = 'C-a'")
    blocked = r"echo I am three; read; printf '\e]7501;state=blocked\e\\'; read"
    one, _, three = (
        byre.command("echo I am one; read", "-n", "one"),
        byre.command("echo I am two; read"),
        byre.command(blocked),
    )
    pane = tmux.open("byre", "attach", one)
    eventually(lambda: pane.get("pane_title") == "one")
    byre.keys(three, "Enter")
    eventually(lambda: pane.get("pane_title") == "[1 needs you] one")
    for key, name in (("n", "two"), ("p", "one"), ("a", "three")):
        pane.keys("C-a", key)
        eventually(lambda name=name: pane.screen().endswith(f"I am {name}"), pane.screen)
    eventually(lambda: pane.get("pane_title") == "command-3")
    pane.keys("C-a", "d")
    assert pane.sees("[detached")


def test_attaching_a_session_to_itself_is_refused_even_by_way_of_another(byre):
    one, two = byre.new("shell", "-n", "one"), byre.new("shell", "-n", "two")
    byre.keys(one, "env -u BYRE_SESSION byre attach one", "Enter")
    byre.sees(one, "this terminal is inside 'one'")
    byre.keys(one, "byre attach two", "Enter")
    byre.until(two, viewers=1)
    byre.keys(two, "clear; byre attach one", "Enter")
    assert byre.sees(two, "this terminal is inside 'one'")


def test_attach_ends_with_the_commands_output_and_status(byre, tmux):
    pane = tmux.open()
    pane.enter("byre new -- sh -c 'echo $((6 * 7)); exit 5'; echo status $?")
    assert pane.sees("status 5").count("42") == 1


def test_a_one_off_through_the_short_form_makes_no_session(byre, tmux):
    assert tmux.open("byre", "claude", "--version").sees("(Claude Code)")
    assert byre.run("claude", "-p", "@@say:piped").stdout == "piped\n"
    assert byre.json("ls", "--all") == []


@with_agents("claude", also=["pi"])
def test_an_agent_that_suspends_itself_is_continued(byre, agent):
    session = byre.new(agent)
    byre.keys(session, "C-z")
    assert byre.ask(session, "go @@say:still here").reply == "still here"


def test_the_user_can_detach_from_a_program_that_reads_nothing(byre, tmux):
    pane = tmux.open("byre", "new", "--", "sh", "-c", "stty raw -echo; echo deaf$?; sleep 600")
    pane.sees("deaf0")
    pane.paste("x" * 300_000)
    pane.detach()
    assert byre.json("ls")[0]["viewers"] == 0


ECHO_IN_STYLES = r"""
import os, tty
tty.setraw(0)
os.write(1, b"ready\r\n")
echoes = [b"%d ", b"\x1b[1m%d\x1b[m ", b"\x1b]2;title\a%d\x1b[6n "]
echoes += [b"\xe2\x82\xac%d\x1b[3", b"1m%d ", b"%d\xe2\x82", b"\xac%d "]
number = owed = 0
asking = False  # No echo until the answer: it could land inside one of the unfinished sequences.
while key := os.read(0, 1):
    owed += key == b"x"
    if key == b"R":
        os.write(1, b"answered ")
        asking = False
    while owed and not asking:
        os.write(1, echo := echoes[number % len(echoes)] % number)
        number, owed, asking = number + 1, owed - 1, b"[6n" in echo
"""


@pytest.fixture(params=["here", "on a host"])
def echoer(request, byre, world):
    if request.param == "here":
        yield byre.python(ECHO_IN_STYLES)
        return
    with World(world.model) as there, Byre(there) as host:
        session = host.python(ECHO_IN_STYLES)
        byre.run("host", "add", "box", "--", *bridge_to(there))
        yield f"box/{session}"
        byre.run("host", "remove", "box")  # Or reconnecting would start the host's daemon again.


def test_echoes_show_once_and_in_order_whether_the_keeper_or_the_daemon_writes_them(byre, tmux, echoer):
    session = echoer
    (first := tmux.open("byre", "attach", session)).sees("ready")
    (second := tmux.open("byre", "attach", session, "--take")).sees("ready")
    for round, pane in enumerate((second, first, second)):
        if round:
            pane.keys("C-\\", "t")
            eventually(lambda pane=pane: "watching" not in pane.get("pane_title"))
        for _ in range(21):
            pane.keys("x")
        pane.sees(f"€{21 * round + 20}")
        eventually(lambda round=round: byre.read(session).count("answered") == 3 * round + 3)
        eventually(lambda pane=pane: pane.screen() == byre.read(session), pane.screen)
