"""The way out of a sandbox, and the way in."""

import base64
import json
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from rig.byre import eventually
from rig.sandbox import succeeding


def fetch(byre, session, url, *options):
    return byre.start("exec", session, "--", "curl", "-sS", *options, url)


def answer(child):
    return "".join(child.communicate(timeout=90))


def asked(byre):
    (request,) = eventually(byre.client.inbox, byre.summary)
    return request


@pytest.mark.parametrize("agent", ["claude", *(pytest.param(name, marks=pytest.mark.long) for name in ("codex", "pi"))])
def test_another_host_is_a_request_and_the_daemons_death_disturbs_neither_that_nor_a_download(
    byre, project, internet, agent
):
    byre.configure('[sandbox]\nhosts = ["*.listed.test"]')
    session = byre.new(agent, "--sandbox")
    assert succeeding(
        byre, session, plain="curl -sf http://a.listed.test/", tunnel="curl -sfp http://b.listed.test/"
    ) == {"plain", "tunnel"}
    login = "Basic " + base64.b64encode(b"me:s@cret").decode()
    assert internet.asked[:2] == [("http://a.listed.test/", login), ("b.listed.test:80", login)]
    assert succeeding(byre, session, login="env | grep cret") == set()

    turn = byre.ask(session, "go @@run:curl -sNo got.local http://new.test/slow")
    assert (turn.request.address, byre.show(session)["state"]) == ("new.test", "blocked") and "new.test" not in str(
        internet.asked
    )
    byre.kill_daemon()
    byre.until(session, state="blocked")
    byre.run("approve", turn.request.id)
    got = project.path / "got.local"
    eventually(lambda: got.exists() and got.read_text() == "first half, ")
    byre.kill_daemon()
    internet.go_on.set()
    eventually(lambda: got.read_text() == "first half, served")
    assert byre.outcome(turn.id, on_request="wait").outcome == "done"


def test_a_host_is_allowed_once_for_the_repository_or_always_or_is_denied(byre, world, project, internet):
    one = byre.new("shell", "--sandbox", "-w")
    for host, how in {"once": {}, "here": {"repository": True}, "always": {"always": True}}.items():
        download = fetch(byre, one, f"http://{host}.test")
        byre.call("requests.approve", request=asked(byre).id, **how)
        assert answer(download) == answer(fetch(byre, one, f"http://{host}.test")) == "served"
    download = fetch(byre, one, "http://always.test:8080")
    assert asked(byre).address == "always.test:8080"
    byre.run("deny", one)
    assert "is not allowed" in answer(download) and "is not allowed" in answer(
        fetch(byre, one, "http://always.test:8080")
    )

    answer(fetch(byre, one, "http://patient.test", "--max-time", "3"))
    byre.run("approve", asked(byre).id)
    assert answer(fetch(byre, one, "http://patient.test")) == "served"

    byre.run("restart", one)
    stranger = byre.new("shell", "--sandbox", "-C", world.write("elsewhere/file", "").parent)
    assert (
        answer(fetch(byre, one, "http://here.test")) == answer(fetch(byre, stranger, "http://always.test")) == "served"
    )
    for session, host in ((one, "once.test"), (stranger, "here.test")):
        download = fetch(byre, session, f"http://{host}")
        assert asked(byre).address == host
        download.kill(), byre.run("close", session)
        eventually(lambda: not byre.client.inbox())
    assert Path(byre.home.allowed_hosts).read_text() == f"here.test {project.path}\nalways.test\n"

    turn = byre.json(
        "run", "pi", "--sandbox", "--on-request", "deny", "go @@run:curl -s http://unattended.test > got.local"
    )
    assert turn["outcome"] == "done" and "is not allowed" in (project.path / "got.local").read_text()


@pytest.mark.long
def test_the_machines_ports_are_shut_under_any_spelling_unless_the_user_lists_one(byre, project, site):
    session = byre.new("shell", "--sandbox")
    tunnel = "import http.client as h, os, sys; c = h.HTTPConnection(os.environ['http_proxy'][7:]); c.request('CONNECT', sys.argv[1]); print(c.getresponse().read())"  # noqa: E501
    for host in ("localhost", "a.localhost", "127.1", "2130706433", "0x7f.1", "0.0.0.0", "[::1]", "[::ffff:7f00:1]"):
        printed = byre.run("exec", session, "--", "python", "-c", tunnel, f"{host}:{site.port}").stdout
        assert "is on this machine" in printed, host
    assert (site.asked, byre.client.inbox()) == ([], [])
    byre.configure(f'[repositories."{project.path}"]\nhosts = ["localhost:{site.port}"]')
    url = f"http://localhost:{site.port}"
    assert answer(fetch(byre, session, url)) == answer(fetch(byre, session, url, "--noproxy", "")) == "served"


def test_its_services_run_inside_and_are_reached_from_outside_and_from_its_other_programs(byre, world, project):
    service = "touch ~/escaped; exec python -m http.server --bind 127.0.0.1 $BYRE_PORT"
    byre.configure(f'[repositories."{project.path}"]\nservices.dev = {json.dumps(service)}')
    port = byre.show(session := byre.new("shell", "--sandbox", "-w"))["port"]
    (shown,) = byre.json("serve", session)
    byre.until(shown["id"], sandbox=True, ports=[port])

    def from_outside():
        with suppress(OSError):
            return (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open(f"http://127.0.0.1:{port}/b.txt")
                .read()
            )

    assert from_outside() == b"b\n" and answer(fetch(byre, session, f"http://localhost:{port}/b.txt")) == "b\n"
    byre.run("restart", session), byre.kill_daemon()
    assert [from_outside() for _ in range(10)] == [b"b\n"] * 10 and not (world.home / "escaped").exists()


def test_a_second_request_on_one_connection_cannot_name_another_host_to_the_users_proxy(byre, project, internet):
    byre.configure('[sandbox]\nhosts = ["listed.test"]')
    client = """import os, socket, sys
proxy = socket.create_connection(("127.0.0.1", os.environ["http_proxy"].rpartition(":")[2]))
proxy.sendall(sys.stdin.buffer.read()), print(proxy.recv(12).decode())"""
    first, second = "GET http://listed.test/ HTTP/1.1\r\n", "GET http://other.test/ HTTP/1.1\r\n\r\n"
    session, wanted = (
        byre.new("shell", "--sandbox"),
        {"\r\n": "200", "A: b\n\n": "400", "Transfer-Encoding: x\r\n\r\n": "411"},
    )
    for rest, status in wanted.items():
        assert (
            byre.run("exec", session, "--", "python", "-c", client, input=first + rest + second).stdout.split()[1]
            == status
        )
    assert [path for path, _ in internet.asked] == ["http://listed.test/"]
