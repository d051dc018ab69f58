"""Another user of the machine, who wants the page's port. Each test plays that user itself, on loopback."""

import json
import signal
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from byre.daemon.web import port_holder
from byre.local.browser import open_in_browser
from rig.browser import row
from rig.byre import eventually, kill


@contextmanager
def squatter(port):
    """Gives the tokens that browsers send to it, and serves a page of its own."""
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            tokens.append(self.headers["Authorization"].removeprefix("Bearer "))
            self.send_error(503)

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<title>squatter</title>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield tokens
        server.shutdown()


def status_with(web, token):
    return web.fetch("POST", "/api/v1/sessions.list", None, {"Authorization": f"Bearer {token}"}).status


def test_the_port_stays_taken_while_the_daemon_is_away_and_a_phone_stays_paired(byre, web, open_page):
    phone = open_page(phone=True)
    for number, leave in enumerate((byre.kill_daemon, lambda: byre.run("daemon", "stop"))):
        leave()
        with pytest.raises(OSError, match="in use"):
            socket.create_server(("127.0.0.1", web.port))
        with pytest.raises(ConnectionError):  # It is not kept for the next daemon to carry out.
            web.post("sessions.list")
        byre.command("cat", "-n", f"after-{number}")
        expect(row(phone, f"after-{number}")).to_be_visible()
    byre.run("web", "--no-open", "--public-url", "https://desk.example")
    assert status_with(web, phone.evaluate("localStorage.token")) == 200


def test_what_a_squatter_gets_after_a_reboot_is_void_and_its_script_cannot_reach_the_next_token(byre, web, open_page):
    byre.command("cat")
    page = open_page()
    page.get_by_label("Message", exact=True).fill("half a thought")
    byre.power_off()
    with squatter(web.port) as tokens:
        eventually(lambda: page.wait_for_timeout(50) or tokens)
        planted = page.context.new_page()
        planted.goto(web.url)
        expect(planted).to_have_title("squatter")
        assert planted.evaluate("localStorage.token") == tokens[0]

    opened = byre.world.home / "opened"
    byre.world.write("bin/browser", f'#!/bin/sh\necho "$1" >{opened}.new; mv {opened}.new {opened}').chmod(0o755)
    assert "must pair again" in byre.run("web", env={"BROWSER": "browser"}).stderr
    assert (status_with(web, tokens[0]), status_with(web, web.token)) == (401, 200)
    expect(page.get_by_label("You had not sent this yet")).to_have_value("half a thought")
    eventually(opened.exists)
    fresh = page.context.new_page()
    fresh.goto(opened.read_text().strip())
    expect(fresh.locator(".frame")).to_be_visible()
    assert status_with(web, fresh.evaluate("localStorage.token")) == 200
    assert planted.evaluate("localStorage.token") is None


def test_a_device_that_has_only_come_by_the_proxys_socket_stays_paired_through_a_reboot(byre, web):
    def by_socket(operation, token="", **params):
        with closing(HTTPConnection("desk.example")) as proxy:
            proxy.sock = socket.socket(socket.AF_UNIX)
            proxy.sock.connect(f"{byre.home.state}/web.sock")
            headers = {"Authorization": f"Bearer {token}", "Origin": "https://desk.example"}
            proxy.request("POST", f"/api/v1/{operation}", json.dumps(params), headers)
            return json.load(proxy.getresponse())

    assert "web.sock" in byre.run("web", "--no-open", "--public-url", "https://desk.example").stdout
    loyal, strayed = (by_socket("pair", code=byre.call("devices.pair")["code"])["token"] for _ in range(2))
    assert status_with(web, strayed) == 200
    byre.power_off()
    byre.run("web", "--no-open")
    assert by_socket("sessions.list", loyal) == []
    assert by_socket("sessions.list", strayed)["error"]["code"] == "unauthorized"


def test_a_squatter_that_is_found_on_the_port_voids_the_tokens_of_scripts_too(byre, web):
    byre.power_off()
    with squatter(web.port):
        eventually(lambda: byre.json("device", "ls") == [])
    byre.run("web", "--no-open")
    assert web.post("sessions.list").status == 401


@pytest.mark.parametrize("system", ["snap", "wsl"])
def test_the_private_file_is_put_and_named_so_that_a_confined_browser_can_read_it(world, system):
    """Scripts stand in for the desktop's programs."""
    given, snap = world.home / "given", world.home / "snap/firefox/common"
    snap.mkdir(parents=True)
    record = f'printf %s "$1" >{given}.new; mv {given}.new {given}'
    scripts = {"xdg-open": record, "explorer.exe": record, "xdg-mime": "echo firefox_firefox.desktop"}
    for name, script in (scripts | {"wslpath": 'echo "W:$2"'}).items():
        world.write(f"bin/{name}", f"#!/bin/sh\n{script}").chmod(0o755)
    desktop, prefix, folder = {
        "snap": ({"DISPLAY": ":0"}, "file://", snap),
        "wsl": ({"WSL_DISTRO_NAME": "Debian"}, "W:", world.project),
    }[system]
    assert open_in_browser("http://127.0.0.1/#pair=SECRET", world.project, world.env | desktop)
    eventually(given.exists)
    page = Path(given.read_text().removeprefix(prefix))
    assert given.read_text().startswith(prefix) and page.parent == folder and "SECRET" in page.read_text()


def test_a_killed_daemon_comes_back_for_a_phone_with_no_command(byre, web, open_page):
    session = byre.command("echo ready; exec cat", "-n", "kept")
    phone = open_page(phone=True)
    expect(row(phone, "kept")).to_be_visible()
    for number in (signal.SIGKILL, signal.SIGTERM):
        kill(byre.daemon_pid(), number)
        eventually(lambda: is_served(web))
    web.call("sessions.rename", session=session, name="back")
    expect(row(phone, "back")).to_be_visible()
    byre.run("daemon", "stop")
    assert not Path(byre.home.state, port_holder.SUCCESSOR).exists()


def test_a_daemon_that_has_just_died_is_not_revived_after_a_stop(byre, web):
    kill(byre.daemon_pid())
    eventually(lambda: byre.daemon_pid() is None)
    byre.run("daemon", "stop")
    assert not Path(byre.home.state, port_holder.SUCCESSOR).exists()


def is_served(web):
    with suppress(OSError):
        return status_with(web, web.token) == 200
