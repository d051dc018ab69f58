import json
import os
import subprocess
import sys
from base64 import urlsafe_b64decode
from contextlib import ExitStack

from py_vapid import Vapid

from rig import require
from rig.byre import Byre, eventually
from rig.sshd import bridge_to
from rig.web import Web
from rig.world import World

NAME = "-a 'b\" $(touch oops) <b>&\\n 数据"


def finish(byre, name=NAME, status=0):
    return byre.command(f"exit {status}", f"--name={name}")


def test_every_channel_gets_the_name_as_text_and_one_that_fails_or_hangs_blocks_none(byre, world, receiver):
    log = world.home / "log"
    keep = f"import os; open({str(log)!r}, 'a').write(os.environ['BYRE_NOTICE_NAME'] + '\\n' + input() + '\\n')"
    receiver.statuses["/busy"], receiver.statuses["/broken"] = [429], [500]
    for name in ("hang", "broken", "busy", "hook"):
        byre.run("notify", "add", "webhook", f"{receiver.url}/{name}", "-n", name)
    byre.run("notify", "add", "webhook", f"{receiver.url}/failures", "--on", "failed", "--text")
    byre.run("notify", "add", "ntfy", receiver.url.replace("//", "//:tk_secret@") + "/base/topic")
    byre.run("notify", "add", "command", "--", sys.executable, "-c", keep)
    web, session = Web(byre), finish(byre)

    notice = receiver.next("/hook").json
    link = f"{web.url}/#/session/{session}"
    assert (notice["name"], notice["occasion"], notice["body"], notice["url"]) == (NAME, "finished", "command", link)
    post = receiver.next("/base/")
    assert (post.json["topic"], post.json["title"], post.json["click"]) == ("topic", f"{NAME} finished", link)
    assert urlsafe_b64decode(post.headers["authorization"].removeprefix("Basic ")) == b":tk_secret"
    name, line = eventually(lambda: log.exists() and log.read_text().splitlines())
    assert (name, json.loads(line)) == (NAME, notice)
    assert receiver.next("/busy").json == receiver.next("/busy").json == notice
    listed = byre.run("notify", "ls").stdout
    assert "status 500" in listed
    assert "secret" not in listed + byre.log()

    finish(byre, "second", 3)
    assert receiver.next("/failures").json["title"] == receiver.next("/hook").json["title"] == "second failed"
    assert [receiver.next("/broken").json["name"] for _ in range(2)] == [NAME, "second"]


def test_a_channel_that_could_not_work_is_refused_and_test_tells_what_fails(byre, receiver):
    for words, cause in {
        ("add", "pager"): "name one of",
        ("add", "push"): "in the page",
        ("add", "webhook"): "webhook URL",
        ("add", "webhook", "file:///etc/passwd"): "no web address",
        ("add", "webhook", "http://localhost:port"): "no web address",
        ("add", "ntfy", receiver.url): "no topic",
        ("add", "command", "--", "no-such-program"): "no program",
        ("test",): "no channel",
    }.items():
        assert cause in byre.refusal("notify", *words)
    byre.run("notify", "add", "command", "--", "sh", "-c", "echo out of paper >&2; exit 7")
    byre.run("notify", "add", "webhook", f"{receiver.url}/hook")
    assert "-n" in byre.refusal("notify", "add", "webhook", receiver.url, status=1)
    byre.kill_daemon()
    tested = byre.run("notify", "test", status=1).stdout
    assert tested == "command: sh exited with status 7: out of paper\nwebhook: sent\n"
    assert "test" in receiver.next("/hook").json["title"]
    byre.run("notify", "remove", "command", "webhook")
    assert byre.json("notify", "ls") == []
    assert "notify ls" in byre.refusal("notify", "remove", "webhook", status=1)


def test_push_is_signed_and_encrypted_and_lapses_with_its_subscription_or_device(byre, receiver):
    web = Web(byre)
    key = web.call("push.status")["key"]
    assert web.post("push.subscribe", **receiver.subscription() | {"p256dh": "A" * 87}).status == 400
    assert web.post("notify.add", kind="command", command=["true"]).status == 403
    web.call("push.subscribe", **receiver.subscription())
    byre.kill_daemon()
    receiver.statuses["/push"] = [500, 410]
    session = finish(byre)
    post = receiver.next("/push")
    assert {"title": f"{NAME} finished", "session": session}.items() <= receiver.decrypt(post).items()
    assert (Vapid.verify(post.headers["authorization"]), int(post.headers["ttl"]) > 0) == (True, True)
    assert post.headers["authorization"].endswith(f"k={key}")
    eventually(lambda: "500" in web.call("push.status")["channel"]["problem"])
    byre.run("notify", "test", status=1)
    assert web.call("push.status")["lapsed"]
    assert "has lapsed" in byre.run("notify", "ls").stdout

    assert not web.call("push.renew", **receiver.subscription("/new"))["lapsed"]
    receiver.statuses["/new"], receiver.retry_after["/new"] = [429], "3000"
    assert "status 429" in byre.run("notify", "test", status=1).stdout
    assert "send nothing for another" in byre.run("notify", "test", status=1).stdout
    assert receiver.posts("/new").qsize() == 1
    byre.run("notify", "remove", f"push-{web.device}")
    assert web.call("push.renew", **receiver.subscription())["channel"] is None

    web.call("push.subscribe", **receiver.subscription())
    byre.run("device", "revoke", web.device)
    assert byre.json("notify", "ls") == []


def test_the_desktop_shows_a_notification_as_text(byre, world):
    with ExitStack() as stack:

        def start(*command):
            program = subprocess.Popen(command, env=byre.env, stdout=subprocess.PIPE, text=True)
            stack.enter_context(program)
            stack.callback(program.terminate)
            return program.stdout

        byre.env["DISPLAY"] = ":" + start(require("Xvfb"), "-displayfd", "1", "-nolisten", "tcp").readline().strip()
        # With no service folders, the bus starts nothing by itself.
        policy = '<policy context="default"><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>'
        bus = world.write(
            "bus.conf", f"<busconfig><listen>unix:path={world.home}/bus</listen>{policy}</policy></busconfig>"
        )
        address = start(require("dbus-daemon"), f"--config-file={bus}", "--print-address").readline().strip()
        byre.env["DBUS_SESSION_BUS_ADDRESS"] = address
        shown = start(require("dunst"), "-print", "-config", os.devnull)
        require("notify-send")
        byre.run("notify", "add", "desktop")
        eventually(lambda: byre.run("notify", "test", status=None).returncode == 0)
        broken = world.write("bin/broken", "#!/bin/sh\nprintf %s '<i>&\\n'; exit 1\n")
        byre.configure(f'[agents.broken]\ncommand = "sh {broken}"\n')
        byre.run("new", "broken", "-d", f"--name={NAME}", status=None)
        lines = []
        while "formatted" not in "".join(lines).partition(" failed")[2]:
            lines.append(shown.readline())
            assert lines[-1]
    assert f"\tsummary: '{NAME} failed'\n" in lines
    assert any("&lt;i&gt;&amp;\\n" in line for line in lines)


def test_an_attached_terminal_is_told_of_a_session_here_and_of_one_on_a_host(byre, tmux, world, model):
    byre.run("notify", "add", "terminal")
    pane = tmux.open("byre", "attach", byre.command("echo here; cat"))
    pane.sees("here")
    pane("pipe-pane", f"cat > {world.home}/shown")
    with World(model) as far, Byre(far) as there:
        byre.run("host", "add", "far", "--", *bridge_to(far))
        finish(there, "9;4\x1b\a")
        finish(byre, status=1)
        shown = world.home / "shown"
        eventually(lambda: shown.exists() and shown.read_text().count("\x1b]9;") == 2)
    assert "\x1b]9;byre: far/9;4 finished: " in shown.read_text()
    assert f"\x1b]9;byre: {NAME} failed: exited with status 1\x1b\\\a" in shown.read_text()
