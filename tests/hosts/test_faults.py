"""Links that are cut or frozen, and daemons that die at either end."""

import json
import sys
from pathlib import Path

import psutil

from rig.byre import COMMAND, eventually
from rig.web import Web


def host_is(byre, state):
    return eventually(lambda: next((h for h in byre.client.hosts() if h.state == state), None), byre.client.hosts)


def test_a_host_that_is_frozen_or_down_is_shown_as_last_known_and_comes_back_by_itself(byre, box):
    session = byre.call("sessions.new", args=["cat"], name="far", host="box")
    box.sshd.freeze()
    assert [listed["id"] for listed in byre.json("ls")] == [session["id"]]
    reading, searching = byre.start("read", "box/far"), byre.start("history")
    host_is(byre, "slow")
    assert ("so it was not searched" in searching.communicate()[1], searching.returncode) == (True, 0)
    assert ("box is not answering" in reading.communicate()[1], reading.returncode) == (True, 1)
    listing = byre.run("ls")
    assert ("last known" in listing.stdout, "box is not answering" in listing.stderr) == (True, True)
    status = byre.run("status")
    assert (status.stdout, status.stderr) == ("1 unreachable\n", "")
    assert "box is not answering" in byre.refusal("wait", "box/far", "--timeout", "0", status=124)
    box.sshd.thaw()
    host_is(byre, "up")
    assert "last known" not in byre.json("ls")[0]["reason"]

    box.sshd.stop()
    box.byre.call("sessions.rename", session="far", name="renamed meanwhile")
    byre.kill_daemon()
    assert "Connection refused" in host_is(byre, "down").reason
    shown = byre.show("box/far")
    assert (shown["id"], shown["reason"].startswith("last known: box is down")) == (session["id"], True)
    assert "box is down" in byre.refusal("close", "box/far", status=1)
    box.sshd.start()
    host_is(byre, "up")
    assert [(listed.name, listed.pid) for listed in byre.client.sessions()] == [("renamed meanwhile", session["pid"])]
    states = [event.data["state"] for event in byre.events() if event.type == "host.changed"]
    assert (states[:4], "down" in states, states[-1]) == (["connecting", "up", "slow", "up"], True, "up")


def test_a_turn_outlasts_the_link_and_both_daemons_and_is_sent_and_told_once(byre, box, model):
    session = byre.client.new("pi", host="box", headless=True).id
    sender = byre.start("send", session, "go @@hold:it", "--wait")
    next(event for event in byre.client.events(since=0, session=session) if event.type == "turn.text")
    for fault in (box.sshd.cut, box.byre.kill_daemon, byre.kill_daemon):
        fault()
        eventually(lambda: "last known" not in byre.show(session)["reason"])
    box.sshd.stop()
    model.release("it")
    box.byre.wait(session.removeprefix("box/"), "idle")
    box.sshd.start()
    assert (sender.communicate()[0], sender.returncode) == ("holding released\n", 0)
    events = [event for event in byre.events() if event.type.startswith("turn.")]
    assert "".join(event.data["text"] for event in events if event.type == "turn.text") == "holding released"
    kinds = [event.type for event in events]
    assert [kinds.count(kind) for kind in ("turn.queued", "turn.started", "turn.ended")] == [1, 1, 1]

    box.sshd.stop()
    box.byre.power_off()
    box.sshd.start()
    byre.until(session, state="lost", reason=lambda reason: "last known" not in reason)
    assert "1 lost on box: `byre restore --host box`" in byre.run("ls").stdout
    assert byre.json("restore") == []
    (restored,) = byre.json("restore", "--host", "box")
    assert (restored["action"], restored["session"]["id"]) == ("resumed", session)


def test_an_attached_terminal_moves_among_machines_and_finds_its_session_again(byre, box, tmux):
    byre.command("echo NEAR; exec cat", "-n", "near")
    byre.call("sessions.new", agent="shell", name="far", host="box")
    pane = tmux.open(COMMAND, "attach", "box/far")

    def answers(word):
        byre.until("box/far", driven=True, viewers=1)
        eventually(lambda: pane.get("pane_title").startswith("box/"), pane.screen)
        pane.enter(f"echo {word}-$MACHINE $(stty size)")
        return pane.sees(f"{word}-there")

    assert "there 30 100" in answers("first")
    pane.resize(90, 25)
    eventually(lambda: "25 90" in answers("resized") or pane.enter("clear"))
    pane.keys("C-\\", "n")
    pane.sees("NEAR")
    pane.keys("C-\\", "p")
    answers("moved")

    box.sshd.stop()
    pane.sees("reconnecting: box is down")
    pane.enter("touch typed-blind")
    box.sshd.start()
    answers("cut")
    assert "reconnecting" not in pane.screen()
    assert not (box.world.home / "typed-blind").exists()
    for word, daemon in (("far", box.byre), ("near", byre)):
        pane("select-pane", "-T", "unset")
        daemon.kill_daemon()
        answers(word)

    other = tmux.open(COMMAND, "attach", "box/far", "--take")
    pane.sees("Another terminal took over")
    other.enter("printf '\\e[?1049h\\e[?1000h'")
    eventually(lambda: other.get("mouse_any_flag") == "1")
    box.sshd.freeze()
    other.detach()
    assert (other.get("alternate_on"), other.get("mouse_any_flag")) == ("0", "0")
    assert "byre attach box/far" in other.screen()


def test_a_terminal_that_a_host_keeps_waiting_is_told_so_and_can_leave(byre, world, tmux):
    session = byre.show(byre.command("exec cat", "-n", "far"))
    snapshot = world.write(
        "script", json.dumps([{"type": "Snapshot", "sessions": [session], "requests": [], "seq": 1}])
    )
    byre.run("host", "add", "mute", "--", sys.executable, Path(__file__).with_name("impostor.py"), snapshot)
    descriptors = Path(f"/proc/{byre.daemon_pid()}/fd")

    def terminals():
        return [link for link in descriptors.glob("*") if link.resolve().parent.name == "pts"]

    held = len(terminals())
    asking, *moving = (tmux.open(COMMAND, "attach", name, "--watch") for name in ("mute/far", "far", "far"))
    byre.until("far", viewers=2)
    for pane in moving:
        pane.keys("C-\\", "n")
    for pane in (asking, *moving):
        pane.sees("waiting for mute")
    closed, pane = moving
    closed("kill-pane")
    pane.detach()
    assert ("waiting for" in pane.screen(), "byre attach mute/far" in pane.screen()) == (False, True)
    eventually(lambda: len(terminals()) == held)


def test_a_flood_that_is_not_read_stalls_nothing_and_fills_no_memory(byre, box):
    script = "read go; head -c 60000000 /dev/zero | tr '\\0' x; echo; echo OVER; exec cat"
    session = byre.call("sessions.new", args=["sh", "-c", script], host="box")["id"]
    web, daemon = Web(byre), psutil.Process(byre.daemon_pid())
    with web.terminal(session) as page:
        page.hears(type="seated", role="driver")
        before = daemon.memory_info().rss
        page.type(b"\r")
        byre.sees(session, "OVER")
        assert daemon.memory_info().rss - before < 15 << 20
        page.sees("OVER")
        assert len(page.shown) < 15 << 20
