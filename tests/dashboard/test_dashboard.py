import os
import signal
import subprocess

import pytest

from byre.system import processes
from rig.byre import Byre, eventually, kill
from rig.sshd import bridge_to
from rig.world import World


@pytest.mark.long
def test_from_first_use_to_history_by_keys_alone(byre, model, dashboard):
    assert "No sessions" in byre.run().stdout  # With no terminal, it is `ls`.
    board = dashboard()
    board.row("Agents", "claude", "pi")
    board.row("Past conversations", "none")

    board.type("cp\t/nowhere\t\t\tdocs\thello @@say:first-reply")
    board.sees("@@say:first-reply")
    board.keys("Enter")
    assert "@@say:first-reply" in board.sees("✗")  # The form keeps what was typed.
    board.click("/nowhere")
    board.row("❯ Folder")
    board.keys("End", "C-u")
    board.lacks("Folder    /nowhere")
    board.type("~/project\r")
    board.row("❯ docs", "unread")
    assert byre.show("docs")["agent"] == "pi"

    board.keys("Enter")
    byre.until("docs", driven=True)
    board.pane.enter("typed @@say:second-reply")
    eventually(lambda: "second-reply" in byre.run("read", "docs", "--last").stdout)
    board.keys("C-\\", "d")
    board.sees("q quit")
    board.keys("v")
    assert "\n  second-reply" in board.sees("› typed @@say")

    board.type("sxyz, quickly @@hold:turn\r")  # Each of the first letters is a command outside the dialog.
    board.row("❯ docs", "▶ working")
    board.keys("x")
    board.sees("It is working")
    board.cancel()
    board.keys("i")
    byre.wait("docs", "idle")
    board.row("❯ docs", "<1m", "pi ·")
    eventually(lambda: "working" not in board.screen())
    board.keys("z")
    board.row("❯ docs", "☾ asleep")
    board.keys("Enter")
    byre.until("docs", state="idle", driven=True)
    board.keys("C-\\", "d")
    board.row("❯ docs", "○ idle")
    board.type("xy")
    board.sees("No sessions yet")

    board.type("hquickly")
    board.sees("xyz, quickly")
    board.keys("C-r")
    assert "first-reply" in board.sees("› xyz, quickly")
    assert byre.show("docs")["state"] == "ended"
    board.keys("Escape")
    board.sees("ctrl+r read")
    board.cancel()
    board.keys("h")
    board.row("xyz, quickly")
    board.keys("Enter")
    board.sees("Resumed docs")
    assert byre.wait("docs", "idle")["conversation"]
    board.keys("?")
    board.sees("↓ more")
    board.keys("End")
    board.sees("restore all that were lost")
    board.cancel()
    board.keys("q")
    eventually(lambda: board.pane.get("pane_current_command") == "bash")
    assert (board.pane.get("alternate_on"), board.pane.get("mouse_any_flag")) == ("0", "0")


def test_a_key_settles_only_the_request_that_has_been_in_view(byre, model, world, dashboard):
    for name, options in (("one", []), ("two", ["--headless"])):
        byre.new("claude", "-n", name, "-p", f"go @@run:touch {name}", *options, ready=False)
    eventually(lambda: len(byre.client.inbox()) == 2, byre.summary)
    board = dashboard()
    board.row("▲ 2 need you")
    assert "│ Bash: touch one" in board.sees("y approve")
    assert board.pane.get("pane_title") == "[2 need you] byre"

    board.type("\ty")
    board.sees("Nothing was done")
    assert len(byre.client.inbox()) == 2
    assert "│ Bash: touch two" in board.sees("y approve")
    board.click("y approve")
    eventually((world.project / "two").exists)

    board.keys("Tab")
    board.sees("│ Bash: touch one")
    board.type("nnot-on-fridays\r")
    byre.wait("one", "idle")
    assert not (world.project / "one").exists()
    assert "not-on-fridays" in byre.run("read", "one", "--transcript").stdout

    for keys, answer in (("2", "Blue"), ("a\r", "Red"), ("aa shade of green\r", "a shade of green")):
        turn = byre.ask("two", "@@ask")
        board.keys("G")
        assert "2. Blue — cool" in board.sees("a answer")
        board.type(keys)
        assert byre.outcome(turn.id, on_request="wait").outcome == "done"
        board.sees(f"Answered: {answer}")
        assert f'="{answer}"' in byre.run("read", "two", "--transcript").stdout

    byre.ask("two", "@@run:touch " + " ".join(f"a-long-name-{number}" for number in range(130)) + " the-end")
    assert "the-end" not in board.sees("read it all")
    board.keys("y")
    board.sees("Approval for two")
    board.keys("y")
    board.sees("the-end")
    board.type("yyy")  # As from a key that is held.
    board.sees("Nothing was done")
    assert len(byre.client.inbox()) == 1
    board.keys("End", "y")
    eventually((world.project / "the-end").exists)

    board.lacks("Approval")
    turn = byre.ask("two", "@@run:touch again")
    board.sees("│ Bash: touch again")
    board.sees("Y always")
    board.keys("Y")
    board.sees("Approved for good")
    assert byre.outcome(turn.id, on_request="wait").outcome == "done"
    assert byre.ask("two", "@@run:touch again").outcome == "done"
    board.keys("Enter")
    board.sees("d detaches")
    board.keys("C-\\", "d")
    board.sees("q quit")


def test_the_preview_is_live_and_coloured_and_disturbs_nothing(byre, dashboard):
    name = "[b]x[/] [@click=app.quit]"
    script = r"printf '\e[31mscarlet\e[0m [red]plain[/]\n\e]2;[i]title\a'; while read -r line; do eval $line; done"
    first, second = byre.command(script, "-n", name), byre.command("echo finished", "-n", "second")
    byre.until(second, state="ended", unread=True)
    byre.keys(first, "stty size", "Enter")
    size = eventually(lambda: byre.read(first).partition("stty size\n")[2])
    board = dashboard(120, 30)
    board.click("command · [i]title")
    board.sees(f"│ {name}  ○ idle")
    board.sees("scarlet [red]plain[/]")
    assert "\x1b[31mscarlet" in board.screen("-e")
    assert byre.show(second)["unread"]

    byre.keys(first, "clear; seq -f line-%g 38; stty size", "Enter")
    assert "line-2\n" not in board.sees("line-38") and size in board.screen()
    board.click("line-38", times=10, button=64)  # The wheel.
    board.sees("line-5")
    assert (byre.show(first)["viewers"], byre.show(first)["driven"]) == (0, False)

    board.click("❯ [b]x", times=2)
    byre.until(first, viewers=1, driven=True)
    other = dashboard()
    other.keys("g")
    other.sees("line-38")
    board.keys("C-\\", "d")
    byre.until(first, viewers=0)
    board.sees("q quit")

    board.click("second")
    board.sees("finished")
    byre.until(second, unread=False)
    board.type("r" + "long" * 51 + "\r")
    board.sees("A name may have 200 characters")
    board.keys("C-u")
    board.lacks("longlong")
    board.type("数据 [u]\r")
    board.row("❯ 数据 [u]")
    board.lacks("Rename")
    board.type("/no such thing")
    board.sees("No session matches")
    board.cancel()
    board.pane.resize(20, 6)
    board.pane.resize(80, 24)
    board.sees("q quit")


@pytest.mark.long
def test_it_says_when_the_daemon_is_away_and_keeps_a_message_through_a_failure(byre, dashboard):
    shell = byre.new("shell", "-n", "work")
    board = dashboard()
    board.row("❯ work", "○ idle")
    daemon = processes.identify(byre.daemon_pid())
    processes.send_signal(daemon, signal.SIGSTOP)
    try:
        board.sees("The daemon does not answer")
        board.row("❯ work", "? was idle")
    finally:
        kill(daemon.pid)
    board.row("❯ work", "○ idle")
    board.lacks("daemon")

    board.keys("C-z")
    board.sees("Stopped")
    board.pane.enter("fg")
    board.sees("q quit")

    board.keys("s")
    board.sees("Message to")
    board.pane.paste("echo \x1b[1mprecious-$((6*7))\n")  # Its new line is no Enter.
    board.sees("echo precious-$((6*7))")
    os.kill(byre.show(shell)["pid"], signal.SIGKILL)
    board.row("❯ work", "! lost")
    board.keys("Enter")
    assert "precious-$((6*7))" in board.sees("Nothing was sent")
    board.cancel()
    board.keys("R")
    board.sees("Restore 1 lost session?")
    board.keys("y")
    board.sees("Restored 1 of 1")
    board.lacks("Restore 1")
    board.type("s\r")
    board.sees("precious-42")

    board.lacks("Message to")
    board.type("ssleep 600\r")
    byre.sees(shell, "sleep 600")
    board.sees("sleep 600")
    board.lacks("Message to")
    board.lacks("message queued")
    board.type("snever delivered\r")
    board.sees("1 message queued, because")
    board.lacks("Message to")
    board.keys("u")
    board.sees("Draft: never delivered")
    board.type("s\r")
    board.sees("1 message queued, because")
    board.lacks("Message to")
    byre.run("close", shell)
    board.row("✎ work", "ended")
    board.sees("it was never sent")
    board.keys("q")
    board.sees("Not sent to work:\nnever delivered")


def test_an_agent_in_another_terminal_is_found_previewed_and_adopted(byre, tmux, dashboard):
    outside = tmux.open("pi")
    board = dashboard()  # Inside the same tmux, which it finds by $TMUX.
    board.sees("It runs in another terminal")
    (session,) = byre.call("sessions.list")
    byre.until(session["id"], state="idle", reason="")
    assert byre.ask(session["id"], "hello @@think:pondering").outcome == "done"
    board.keys("f")
    board.sees("all done")
    board.keys("Enter")
    board.sees(f"Went to tmux:{outside.get('pane_id')}")
    board.keys("x")
    board.sees("quit it there")
    board.keys("A")
    board.sees("Adopted")
    assert byre.show(session["id"])["mode"] == "terminal"
    assert outside.get("pane_current_command") == "bash"


def test_work_in_worktrees_is_started_compared_and_flagged(byre, world, dashboard):
    world.write("project/menu.txt", "tea\n")
    world.write("project/.byre.toml", 'setup = "make"')
    for words in (["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run(["git", *words], cwd=world.project, env=world.env, check=True)
    board = dashboard(120, 30)
    for drink in ("coffee", "cocoa"):
        board.type(f"c{'s' * (drink == 'coffee')}\t\t \t\t{drink}\techo {drink} > menu.txt")
        board.sees("> menu.txt")
        board.keys("Enter")
        board.sees("setup: make")
        board.keys("Escape")
        board.row(f"│ {drink}", "+1 -1")
        board.lacks("New session")
    board.sees("`make`, since you have not trusted it")
    board.sees("Would conflict with coffee: menu.txt")
    board.row("≠ coffee")
    assert (world.project / "menu.txt").read_text() == "tea\n"

    board.keys("d")
    board.sees("-tea\n+cocoa")
    board.keys("q")
    board.sees("q quit")
    world.write(".gitconfig", "[core]\npager = cat\n")
    board.keys("d")
    assert "+cocoa" in board.sees("Press any key")
    board.keys("Space")
    board.sees("q quit")
    board.type("xy")
    assert byre.until("cocoa", state="ended")
    board.sees("Closed cocoa.")
    assert "kept" in board.screen().lower()


def test_a_host_is_listed_previewed_and_never_shown_as_fresh_while_it_is_away(byre, model, world, dashboard):
    with World(model) as there, Byre(there) as far:
        far.new("shell", "-n", "build")
        gate = world.write("gate", "")
        bridge = bridge_to(there)
        byre.run("host", "add", "far", "--", "sh", "-c", f'test -e {gate} && exec "$@"', "-", *bridge)
        board = dashboard()
        board.sees(" far ──")
        board.type("secho on-$((6*7))\r")
        board.sees("on-42")
        board.lacks("Message to")
        board.keys("Enter")
        far.until("build", driven=True)
        board.keys("C-\\", "d")
        board.sees("q quit")

        gate.unlink()
        far.kill_daemon()
        board.row("❯ build", "? was")
        assert "on-42" in board.sees("✗ far away")
        for key in ("y", "Enter"):
            board.keys(key)
            board.sees("The host far is away")
            board.keys("Escape")
            board.lacks("The host far is away")
        far.keys("build", "echo meanwhile-$((6*7))", "Enter")
        gate.touch()
        board.sees("meanwhile-42")
        board.lacks("far away")

        board.type("c\t\t\t\t\tsecond")
        board.row("Name", "second")
        board.keys("Enter")
        board.row("❯ second")
        assert far.show("second")["cwd"] == str(there.project)

        byre.run("notify", "add", "terminal")
        board.pane("pipe-pane", f"cat > {world.home}/shown")
        kill(far.show("second")["pid"])
        eventually(
            lambda: (shown := world.home / "shown").exists() and b"]9;byre: far/second failed" in shown.read_bytes()
        )
        board.keys("R")
        board.sees("Restore 1 lost session?")
        board.keys("y")
        board.sees("Restored 1 of 1")
        byre.run("host", "remove", "far")
        board.sees("No sessions yet")


def test_a_held_key_interrupts_one_turn_and_a_running_command_is_not_closed_unasked(byre, model, dashboard):
    byre.new("pi", "--headless", "-n", "agent")
    shell = byre.new("shell", "-n", "shell")
    turns = [byre.client.send("agent", f"go @@hold:{name}", wait=False).id for name in ("one", "two")]
    model.wait_held("one")
    board = dashboard()
    board.keys("g")
    board.row("❯ agent", "working")
    eventually(lambda: board.keys("i") or (byre.show("agent")["turn"] == turns[1] and "twice" in board.screen()))
    board.keys("i", "G")
    board.row("❯ shell")
    model.release("two")
    assert [byre.outcome(turn).outcome for turn in turns] == ["interrupted", "done"]

    # Only now: after a second the shell counts as working, and the dialog itself warns of that.
    byre.keys(shell, "sleep 777", "Enter")
    byre.until(shell, at_stake=bool)
    board.type("xy")
    board.sees("It is running sleep 777. Press y again")
    assert byre.show(shell)["pid"]
    board.keys("End", "y")
    byre.wait(shell, "ended")


def test_a_doubled_enter_attaches_once_and_does_not_answer_the_dialog(byre, dashboard):
    session = byre.command("read -p 'Run it? [Y/n] ' answer; echo \"got <$answer>\"; cat")
    board = dashboard()
    board.sees("attach to answer it")
    board.keys("Enter")
    board.sees("Attaching")
    board.keys("Enter")
    byre.until(session, driven=True)
    board.pane.enter("n")
    board.sees("got <n>")
    board.keys("C-\\", "d")
    board.sees("q quit")
    board.keys("q")
    eventually(lambda: board.pane.get("pane_current_command") == "bash")


@pytest.mark.long
def test_a_reason_for_denying_is_kept_on_escape(byre, model, dashboard):
    byre.ask(byre.new("claude", "--headless"), "@@run:touch made")
    board = dashboard()
    board.sees("touch made")
    board.keys("n")
    board.sees("why, if you like")
    board.keys("staging")
    board.sees("staging")
    board.keys("Escape")
    board.sees("q quit")
    board.keys("n")
    board.sees("staging")
    board.keys("Enter")
    board.sees("Denied")
