"""The HTTP API, as a script uses it."""

import json
import re
import socket
from pathlib import Path
from urllib.parse import quote

from byre.api.operations import OPERATIONS
from rig.byre import eventually


def next_event(stream):
    lines = (line for line in stream if line.startswith((b"id:", b"data:")))
    number, event = int(next(lines)[3:]), json.loads(next(lines)[5:])
    assert event["seq"] == number
    return event


def test_operations_are_served_and_described_and_events_resume(byre, web):
    described = web.fetch("GET", "/api/v1/openapi.json")
    paths = {path.removeprefix("/api/v1/") for path in described.json["paths"]}
    remote = {name for name, operation in OPERATIONS.items() if operation.public and not operation.local}
    assert paths == remote | {"pair", "uploads", "events", "terminal"}
    named = set(re.findall(r'"#/components/schemas/([^"]+)"', described.body.decode()))
    assert named and named <= described.json["components"]["schemas"].keys()
    query = described.json["paths"]["/api/v1/uploads"]["post"]["parameters"]
    assert {word["name"]: word["required"] for word in query} == {"name": True, "session": False, "host": False}

    byre.world.write(".bash_profile", "export FROM_PROFILE=logged-in")
    with web.open("GET", "/api/v1/events") as stream:
        script = "echo $FROM_PROFILE $(stty size); cat"
        session = web.call("sessions.new", args=["sh", "-c", script], origin={"size": [91, 33]})["id"]
        assert next_event(stream)["type"] == "workspace.created"
        first = next_event(stream)
    assert (first["type"], first["session"]) == ("session.created", session)
    byre.sees(session, "logged-in 33 91")
    assert web.call("sessions.rename", session=session, name="näme")["name"] == "näme"
    published = [event.seq for event in byre.events(first["seq"])]
    with web.open("GET", "/api/v1/events", None, {"Last-Event-ID": str(first["seq"])}) as stream:
        assert [next_event(stream)["seq"] for _ in published] == published
    with web.open("POST", "/api/v1/events.follow", json.dumps({"since": 10**9})) as stream:
        assert next_event(stream)["type"] == "reload"


def test_bad_input_gets_a_clear_4xx(byre, web):
    for body in ("{", "[]", '{"nope": 1}', '{"all": "yes"}', "[" * 100_000, b"\xff", '{"under": "\\ud800"}'):
        status, message = web.fetch("POST", "/api/v1/sessions.list", body).complaint
        assert status == 400 and message, body
    assert web.post("sessions.show", session="nobody").status == 404
    assert web.post("sessions.nope").status == 404
    assert web.post("sessions.new", agent="shell", cwd="/no/such/folder").status == 422
    assert web.fetch("GET", "/api/v1/sessions.list").status == 405
    assert web.fetch("GET", "/api/v1/events?session=nobody").status == 404
    assert web.fetch("GET", "/api/v1/events", None, {"Last-Event-ID": "x"}).status == 400
    assert web.fetch("GET", "/api/v1/terminal?session=x&cols=0").status == 400
    assert web.fetch("GET", "/..%2fserver.js").status == web.fetch("GET", "/nope.js").status == 404
    assert web.fetch("POST", "/api/v1/pair", iter([b"x" * 3000] * 2)).status == 413
    assert web.fetch("POST", "/api/v1/turns.send", None, {"Content-Length": str(1 << 30)}).status == 413
    with socket.create_connection(("127.0.0.1", web.port)) as stranger:
        stranger.sendall(b"\x16\x03\x01 not HTTP\r\n\r\n")
        assert b" 400 " in stranger.recv(100)

    for name in ("../up", "/etc/x", "a/b", "..", "..\\up", "", "a\0b", "a\nb", "\x1b[2J", "x" * 300):
        assert web.fetch("POST", f"/api/v1/uploads?name={quote(name, safe='')}", b"x").status == 400, name
    too_long = {"Content-Length": str((25 << 20) + 1)}
    assert web.fetch("POST", "/api/v1/uploads?name=big", None, too_long).complaint == (413, "an upload may have 25 MiB")
    assert not Path(byre.home.uploads).exists()
    name = "my <shot>\u202f猫.png"
    paths = [Path(web.fetch("POST", f"/api/v1/uploads?name={quote(name)}", body).json["path"]) for body in (b"1", b"2")]
    assert [(path.name, path.read_bytes()) for path in paths] == [(name, b"1"), (name, b"2")]
    assert paths[0].is_relative_to(byre.home.uploads) and paths[0].stat().st_mode & 0o777 == 0o600


def test_what_the_caller_has_wrong_is_no_fault_of_the_server(byre, web):
    byre.world.write("project/new.txt", "work\n")
    session = byre.command("cat")
    known = web.call("sessions.diff", session=session)["range"]
    again = web.call("sessions.diff", session=session, range=known, paths=["a/../new.txt"])
    assert [file["path"] for file in again["files"]] == ["new.txt"]
    assert web.post("sessions.diff", session=session, range=f"{'0' * 40}..{'1' * 40}").status == 404
    for path in ("", "..", "a/../../b", str(byre.world.home), "a\0"):
        assert web.post("sessions.diff", session=session, paths=[path]).status == 400, path

    web.call("sessions.close", session=session)
    status, message = web.post("sessions.wait", sessions=[session], until=["working"]).complaint
    assert status == 409 and "will stay so" in message


def test_one_socket_drives_and_the_rest_watch(byre, web):
    session = byre.command('echo ready; while read line; do echo "got $line at $(stty size)"; done')
    with web.terminal(session, cols=100, rows=30, tab="desk") as first:
        first.sees("ready")
        with web.terminal(session) as second:
            second.hears(type="busy")
        with web.terminal(session, wish="any", cols=40, rows=10) as watcher:
            watcher.hears(type="size", size=[100, 30])
            watcher.type(b"intruder\r")
            watcher.tell(type="new_line")
            watcher.tell(type="resize", cols=20, rows=5)
            watcher.tell(type="nonsense")
            assert watcher.until_closed() and watcher.close_code == 1003
        first.type(b"one\r")
        first.sees("got one at 30 100")
        assert byre.read(session).count("got") == 1
        with web.terminal(session, cols=90, rows=20, tab="desk") as reloaded:
            reloaded.sees("got one")
            assert first.until_closed()
            with web.terminal(session, wish="take", cols=80, rows=25) as taker:
                reloaded.hears(type="seated", role="watcher")
                taker.sees("got one")
                taker.type(b"two\r")
                reloaded.sees("got two at 25 80")
                taker.type(b"\x04")
                taker.hears(type="stopped")
    byre.until(session, state="ended", viewers=0, driven=False)
    with web.terminal(session) as late:
        late.sees("got two")
        late.hears(type="stopped")


def test_a_socket_that_acknowledges_nothing_is_skipped_ahead(byre, web):
    flood = 24 << 20
    session = byre.command(f"echo ready; read; yes {'x' * 70} | head -c {flood}; echo; echo the-end; cat")
    with web.terminal(session) as terminal:
        terminal.sees("ready")
        terminal.acknowledges = False
        terminal.type(b"\r")
        byre.sees(session, "the-end")
        assert terminal.until(lambda: b"\x1b[?2004l" in terminal.shown[-500:])  # It has been left behind.
        terminal.tell(type="ack", bytes=flood)
        assert terminal.until(lambda: b"the-end" in terminal.shown[-5000:])
        assert len(terminal.shown) < flood / 3


def test_the_terminals_socket_drops_keys_for_a_request_that_the_page_had_not_shown(byre, web):
    session = byre.command("read -p 'Run it? [y/n] ' answer; echo \"got $answer.\"; cat")
    (request,) = eventually(byre.client.inbox)
    with web.terminal(session) as terminal:
        terminal.hears(type="seated", role="driver")
        terminal.tell(type="typed", at=60, request="")
        terminal.type(b"y\r")
        terminal.hears(type="dropped", reason="the agent has asked something new")
        terminal.tell(type="resume")
        terminal.tell(type="typed", at=60, request=request.id)
        terminal.type(b"n\r")
        terminal.sees("got n.")
