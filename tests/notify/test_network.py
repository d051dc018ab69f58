"""Notifications leave by the proxy, and trust the certificates, of whoever added the channel."""

import base64
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from rig import require
from rig.receiver import Receiver
from rig.web import Web

NAME = "hooks.invalid"  # Only the proxy knows where it is.
PASSWORD = "proxy-s3cret"


@pytest.fixture
def secure(world):
    """A receiver with a certificate of its own making."""
    key, certificate = world.home / "key.pem", world.home / "certificate.pem"
    making = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={NAME} -days 1 -addext"
    names = f"subjectAltName=DNS:{NAME},IP:127.0.0.1"
    command = [require("openssl"), *making.split(), names, "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with Receiver() as receiver:
        receiver._server.get_request = lambda: (context.wrap_socket(receiver._server.socket.accept()[0], True), ("", 0))
        receiver.url, receiver.certificate = receiver.url.replace("http:", "https:"), str(certificate)
        yield receiver


@pytest.fixture
def proxy(secure):
    """The address, password included, of a proxy that leads only to the secure receiver."""

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            head = b"".join(iter(self.rfile.readline, b"\r\n"))
            if base64.b64encode(f"me:{PASSWORD}".encode()) not in head or f"CONNECT {NAME}:443".encode() not in head:
                self.wfile.write(b"HTTP/1.1 407 Who\r\n\r\n")
                return
            with socket.create_connection(secure._server.server_address) as far:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(self.request, far), daemon=True).start()
                pump(far, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://me:{PASSWORD}@127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_each_channel_trusts_the_certificates_of_whoever_added_it(byre, world, secure):
    byre.run("notify", "add", "webhook", f"{secure.url}/no", "-n", "wary")
    relative = {"SSL_CERT_FILE": "certificate.pem", "PWD": str(world.home)}
    byre.run("notify", "add", "webhook", f"{secure.url}/yes", "-n", "trusting", env=relative, cwd=world.home)
    byre.run("daemon", "restart")
    wary, trusting = byre.json("notify", "test", status=1)
    assert ("SSL_CERT_FILE" in wary["problem"], trusting["problem"]) == (True, "")
    assert secure.next("/yes").json["agent"] == "byre"
    assert secure.posts("/no").empty()


def test_a_proxy_is_used_and_its_password_is_never_stored_but_found_again(byre, world, secure, proxy):
    env = {"HTTPS_PROXY": proxy, "SSL_CERT_FILE": secure.certificate}
    posting = f"import sys, urllib.request as r; sys.tracebacklimit = 0; r.urlopen('https://{NAME}/command', b'{{}}')"
    byre.run("notify", "add", "webhook", f"https://{NAME}/hook", env=env)
    byre.run("notify", "add", "command", "--", sys.executable, "-c", posting, env=env)
    byre.run("notify", "test")
    byre.run("daemon", "restart")
    webhook, command = byre.json("notify", "test", status=1)
    assert ("HTTPS_PROXY" in webhook["problem"], "exited" in command["problem"]) == (True, True)
    byre.run("new", "-d", "--", "cat", env=env)
    byre.run("notify", "test")
    assert [secure.posts(path).qsize() for path in ("/hook", "/command")] == [2, 2]
    byre.run("daemon", "stop")
    files = [path for path in Path(byre.home.state).rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []


def test_a_push_goes_the_way_of_the_log_in_shell(byre, world, secure, proxy):
    world.write(".bash_profile", f"export https_proxy={proxy} SSL_CERT_FILE={secure.certificate}")
    web = Web(byre)
    web.call("push.subscribe", **secure.subscription() | {"endpoint": f"https://{NAME}/push"})
    byre.run("notify", "test")
    assert secure.decrypt(secure.next("/push"))["agent"] == "byre"


def test_a_proxy_that_cannot_be_used_is_refused_without_showing_its_password(byre):
    env = {"HTTPS_PROXY": f"socks5://me:{PASSWORD}@127.0.0.1:9"}
    refusal = byre.refusal("notify", "add", "webhook", f"https://{NAME}/hook", env=env, status=None)
    assert ("no HTTP proxy" in refusal, PASSWORD in refusal) == (True, False)
    assert byre.json("notify", "ls") == []
