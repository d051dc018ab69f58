import os
import signal
import subprocess
from pathlib import Path

import pytest

from byre.agents import outside
from byre.system import processes
from rig.byre import eventually, kill
from rig.world import KEY


@pytest.fixture
def bare(world):
    """What starts a command with neither byre on its PATH nor BYRE_HOME."""
    folders = [folder for folder in world.env["PATH"].split(":") if not Path(folder, "byre").exists()]
    return ["env", "-u", "BYRE_HOME", f"PATH={':'.join(folders)}"]


def registered(byre):
    """Once none is still being written."""
    eventually(lambda: not list(Path(byre.home.outside).glob("*.draft")))
    registrations = [found for _, found in outside.registrations(byre.home)]
    for found in registrations:
        found.spec.checks.clear()  # They are salted, so they change when an agent registers again.
    return registrations


def newcomer(byre, *known):
    conversations = {each.conversation for each in known}
    [found] = eventually(lambda: [found for found in registered(byre) if found.conversation not in conversations])
    return found


def say(pane, text):
    pane.sees("─" * 20)  # Until it has drawn its input, the terminal would turn Enter into a new line.
    pane.paste(text)
    pane.sees(text)
    pane.keys("Enter")
    pane.sees("all done")


def converse(byre, pane, word, *known):
    """The registration, once its transcript holds a whole turn."""
    found = newcomer(byre, *known)
    say(pane, f"keep CODEWORD-{word}")
    transcript = Path(found.transcript)
    eventually(lambda: transcript.exists() and "all done" in transcript.read_text())
    return found


def gone(found):
    eventually(lambda: not processes.is_alive(found.process))


@pytest.mark.long
def test_claude_code_is_restored_after_a_signal_but_not_after_a_quit(byre, world, tmux, bare):
    byre.run("integrate", "claude")
    pane = tmux.open(*bare, "claude", "--model", "scripted-2")
    pane.sees("❯")
    cleared = converse(byre, pane, "cleared")
    pane.enter("/clear")
    eventually(lambda: "CODEWORD" not in pane.screen())
    kept = converse(byre, pane, "kept", cleared)
    assert registered(byre) == [kept]
    assert (kept.spec.args, kept.spec.cwd) == (["--model", "scripted-2"], str(world.project))
    assert kept.spec.needs == ["ANTHROPIC_API_KEY"]
    assert not any(KEY in path.read_text() for path in Path(byre.home.outside).iterdir())

    subprocess.run(["claude", "-p", "hello"], env=world.env, cwd=world.project, input=b"", check=True)
    for variable in ("CLAUDECODE=1", "LANG=C.UTF-8"):
        other = tmux.open("env", variable, "claude")
        other.sees("❯")
        say(other, "hello")
        assert len(registered(byre)) == 1 + (variable != "CLAUDECODE=1")
        pid = other.client_pid()
        other.enter("/exit")
        eventually(lambda pid=pid: not processes.identify(pid))
    assert (registered(byre), byre.daemon_pid()) == ([kept], None)

    assert byre.json("restore") == []
    kill(kept.process.pid, signal.SIGTERM)
    [restored] = byre.json("restore")
    assert (restored["action"], restored["session"]["conversation"]) == ("resumed", kept.conversation)
    assert byre.ask(restored["session"]["id"], "@@recall").reply == "recalled CODEWORD-kept"
    assert registered(byre) == []


@pytest.mark.long
def test_pi_withdraws_what_its_user_leaves_and_all_restores_the_rest(byre, world, tmux, bare):
    byre.run("integrate", "pi")
    pane = tmux.open(*bare, "pi", "--model", "scripted-2", "--api-key", KEY)
    left = converse(byre, pane, "left")
    pane.enter("/new")
    eventually(lambda: "CODEWORD" not in pane.screen())
    original = converse(byre, pane, "kept", left)
    pane.enter("/clone")
    kept = newcomer(byre, original)
    pane.enter("/reload")
    pane.sees("Reloaded")
    for mode in (["-p", "hello"], ["--mode", "rpc"]):
        subprocess.run(["pi", *mode], env=world.env, cwd=world.project, input=b"", check=True)
    assert [(each.process, each.conversation) for each in registered(byre)] == [(kept.process, kept.conversation)]
    assert (kept.spec.args, byre.daemon_pid()) == (["--model", "scripted-2"], None)
    kill(kept.process.pid, signal.SIGTERM)

    pane = tmux.open("pi")
    hung_up = converse(byre, pane, "hungup", kept)
    user = tmux.open(*bare, "pi")
    own = converse(byre, user, "quit", kept, hung_up)
    pane("kill-session")
    gone(hung_up)
    assert registered(byre) == [kept, hung_up, own]

    user.raw(b"\x1b[111;6u")  # Ctrl+Shift+O.
    eventually(lambda: user.screen().count("resumed") == 2, user.screen)
    sessions = {session["conversation"]: session for session in byre.json("ls")}
    assert sessions.pop(own.conversation)["mode"] == "observed"
    assert set(sessions) == {kept.conversation, hung_up.conversation}
    for session in sessions.values():
        byre.until(session["id"], viewers=bool)
    assert byre.ask(sessions[kept.conversation]["id"], "@@recall").reply == "recalled CODEWORD-kept"
    assert registered(byre) == [own]
    user.keys("C-d")
    gone(own)
    assert registered(byre) == []


@pytest.mark.long
def test_all_offers_recent_conversations_and_forgets_and_outlives_byre(byre, world, tmux):
    extension = Path(byre.json("integrate", "pi")["path"])
    for word in ("first", "second", "third"):
        subprocess.run(["pi", "-p", f"the {word}"], env=world.env, cwd=world.project, input=b"", check=True)
    shell = byre.new("shell", "-n", "crashed")
    os.kill(byre.show(shell)["pid"], signal.SIGKILL)
    byre.wait(shell, "lost")

    pane = tmux.open("pi")
    converse(byre, pane, "live")
    pane.enter("/all recent")
    offers = pane.sees("Resume which?")
    assert (" 3. pi" in offers, " 4. pi" in offers) == (True, False)
    pane.enter("1 4")
    pane.sees("Give numbers from 1 to 3")
    pane.enter("1\N{FULLWIDTH COMMA}3, 1")
    pane.sees("Resume 2 conversations?")
    pane.keys("Enter")
    eventually(lambda: pane.screen().count("resumed pi-") == 2, pane.screen)
    assert {match["title"] for match in byre.json("history", "the") if match["live"]} == {"the first", "the third"}
    assert (pane.get("session_windows"), byre.show(shell)["state"]) == ("3", "lost")
    pane.enter("/all clear")
    pane.sees("forgot crashed")

    # Inside byre there is no terminal program to open tabs in.
    inside, other = (session["id"] for session in byre.json("ls") if session["mode"] == "terminal")
    byre.wait(inside, "idle")
    byre.wait(other, "idle")
    os.kill(byre.show(other)["pid"], signal.SIGKILL)
    byre.wait(other, "lost")
    byre.keys(inside, "/all", "Enter")
    assert "resumed" in byre.sees(inside, "byre attach NAME")
    assert len(registered(byre)) == 1

    heading, callback, rest = extension.read_text().split("\n", 2)
    extension.write_text("\n".join([heading, callback.replace('["/', '["/gone/'), rest]))
    pane.enter("/reload")
    assert "rror" not in pane.sees("Reloaded")
    pane.enter("/all")
    pane.sees("uninstalled")
