"""Who gets in. The page is a door to a shell."""

import json
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest

from byre.api.operations import OPERATIONS
from byre.api.parameters import Web as Wanted
from byre.daemon.web.address import address_for
from byre.daemon.web.devices import CODE_LASTS, MOST_WRONG_CODES, Codes, Offer, TooManyGuesses
from byre.daemon.web.server import Server
from byre.model.errors import ByreError
from rig import require
from rig.byre import COMMAND, eventually
from rig.web import Web

HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_every_route_and_socket_checks_token_origin_and_host(byre, web):
    session = byre.command("cat")
    routes = [(route.method, route.path) for route in Server(*[None] * 5).routes()]
    assert len(routes) > len(OPERATIONS)
    without_token = []
    for method, path in routes:
        path = "/app.js" if "{" in path else path
        for upgrade in ({}, HANDSHAKE) if method == "GET" else ({},):

            def status(headers, method=method, path=path, upgrade=upgrade):
                with web.open(method, f"{path}?session={session}", None, upgrade | headers) as response:
                    return response.status

            for origin in ("https://elsewhere.example", "null", f"http://127.0.0.1:{web.port + 1}"):
                assert status({"Origin": origin}) == 403, (path, origin)
            # As under DNS rebinding, where the two agree.
            host = f"elsewhere.example:{web.port}"
            assert status({"Host": host}) == status({"Host": host, "Origin": f"http://{host}"}) == 403, path
            wrong = [{"Authorization": "Bearer wrong"}, {"Authorization": None, "Cookie": f"token={web.token}"}]
            wrong += [{"Authorization": None, "Sec-WebSocket-Protocol": "byre, bearer."}, {"Authorization": None}]
            if any(status(headers) != 401 for headers in wrong):
                without_token.append(path)
    assert set(without_token) == {"/", "/app.js", "/api/v1/pair"}
    assert web.fetch("GET", "/api/v1/new-route", headers={"Authorization": None}).status == 401
    for path in (f"/api/v1/terminal?session={session}", "/api/v1/events"):
        with web.open("GET", path, None, HANDSHAKE | {"Origin": web.url}) as response:
            assert response.status == 101
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert web.fetch("POST", "/api/v1/sessions.list", None, tunnel).json[0]["id"] == session
    for name in (name for name, operation in OPERATIONS.items() if operation.local):
        assert web.post(name).status == 403
    assert {"web.on", "devices.pair", "sessions.attach"} <= {name for name, it in OPERATIONS.items() if it.local}


def test_a_code_pairs_once_and_revoking_cuts_only_that_device(byre, web):
    def redeem(code):
        return web.fetch(
            "POST", "/api/v1/pair", json.dumps({"code": code, "name": "a\x1b[2J<b>"}), {"Authorization": None}
        )

    printed = byre.run("device", "pair").stdout
    code = printed.partition("#pair=")[2].split()[0]
    paired = redeem(code.lower()).json
    assert redeem(code).status == 403
    assert [redeem("WRONG").status for _ in range(MOST_WRONG_CODES)][-2:] == [403, 429]
    assert [device["name"] for device in byre.json("device", "ls")] == ["byre web --json", "a[2J<b>"]
    assert byre.run("device", "ls").stdout.endswith(" a[2J<b>\n")

    stored = b"".join(path.read_bytes() for path in Path(byre.home.state).glob("*") if path.is_file())
    assert paired["device"]["id"].encode() in stored
    assert not any(secret.encode() in stored for secret in (web.token, paired["token"], code, code.replace("-", "")))

    with web.terminal(byre.command("echo ready; cat")) as terminal, web.open("GET", "/api/v1/events") as stream:
        terminal.sees("ready")
        byre.run("device", "revoke", web.device)
        assert terminal.until_closed()
        with pytest.raises(Exception, match=r"IncompleteRead|reset"):
            stream.read()
    byre.kill_daemon()
    byre.call("daemon.status")
    eventually(lambda: is_listening(web.port))
    assert web.post("sessions.list").status == 401
    assert "was revoked" in web.post("sessions.list").json["error"]["message"]
    web.token = paired["token"]
    assert len(web.call("sessions.list")) == 1
    assert "no device" in byre.refusal("device", "revoke", web.device, status=1)


def test_codes_expire_and_guessing_pauses_even_the_right_one():
    codes = Codes()
    late, timely = codes.issue(Offer(), 0), codes.issue(Offer("phone"), 0)
    for _ in range(MOST_WRONG_CODES):
        with pytest.raises(ByreError):
            codes.redeem("WRONG", 1)
    with pytest.raises(TooManyGuesses):
        codes.redeem(timely, 2)
    assert codes.redeem(timely, 62).name == "phone"
    with pytest.raises(ByreError, match="expired"):
        codes.redeem(late, CODE_LASTS)


def test_the_server_is_off_until_asked_for_and_stays_as_it_was_left(byre):
    assert "is off" in byre.refusal("device", "pair")
    web = Web(byre)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in byre.refusal("web", "--port", taken.getsockname()[1], status=1)
    assert "unencrypted" in byre.refusal("web", "--bind", "0.0.0.0")
    assert web.call("sessions.list") == []

    opened = byre.world.home / "opened"
    byre.world.write("bin/browser", f'#!/bin/sh\necho "$1" >{opened}.new; mv {opened}.new {opened}').chmod(0o755)
    byre.run("web", env={"BROWSER": "browser"})
    eventually(opened.exists)
    redirect = Path(opened.read_text().strip().removeprefix("file://"))
    assert redirect.stat().st_mode & 0o777 == 0o600
    code = redirect.read_text().partition(f"{web.url}/#pair=")[2].partition('"')[0]
    assert code not in opened.read_text() and web.post("pair", code=code).status == 200

    byre.run("web", "--off")
    assert not is_listening(web.port)
    byre.run("daemon", "restart")
    assert "is off" in byre.refusal("device", "pair")


def test_an_agent_can_neither_open_the_door_nor_shut_it(byre, web):
    attempts = ("web --json", "device pair", "web --off", "device revoke --all")
    script = "".join(f"{COMMAND} {words}; " for words in attempts) + "echo finished; cat"
    byre.configure(f"[agents.nosy]\ncommand = ['sh', '-c', '{script}']")
    screen = byre.sees(byre.new("nosy", ready=False), "finished")
    assert screen.count("an agent may not") == len(attempts)
    assert len(byre.json("device", "ls")) == 1


def test_tls_is_served_from_the_given_files(byre):
    cert, key = byre.world.home / "cert.pem", byre.world.home / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=byre -days 1"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([require("openssl"), *request.split(), *files], check=True, capture_output=True)
    assert "PEM" in byre.refusal("web", "--port", "0", "--cert", key, "--key", key)
    web = Web(byre, "--cert", cert, "--key", key)
    headers = {"Authorization": f"Bearer {web.token}", "Origin": web.url}
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cert))
    )
    with opener.open(urllib.request.Request(f"{web.url}/api/v1/sessions.list", b"{}", headers)) as response:
        assert web.url.startswith("https://") and json.load(response) == []


def test_a_declared_proxy_adds_its_name_and_no_other():
    address = address_for(Wanted(bind="0.0.0.0", public_url="https://Desk.example:443/"), 1)
    assert address.knows_host("desk.example") and address.knows_host("192.0.2.7:1")
    assert not any(map(address.knows_host, ["desk.example.evil.example", "evil.example", "", "a@desk.example"]))
    assert address.knows_origin("https://desk.example", "127.0.0.1:1")
    assert not address.knows_origin("http://desk.example", "desk.example")
    assert not address.knows_origin("https://desk.example:8443", "desk.example")
    assert not address_for(Wanted(), 1).knows_host("192.0.2.7:1")
    for wrong in (Wanted(public_url="http://desk.example"), Wanted(public_url="https://a/b"), Wanted(cert="c")):
        with pytest.raises(ByreError):
            address_for(wrong, 1)
