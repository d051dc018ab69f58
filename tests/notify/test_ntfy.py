"""The ntfy channel against ntfy's own server, on loopback."""

import http.client
import json
import socket
import subprocess
from base64 import b64encode
from contextlib import closing, suppress

import pytest

from rig import conda
from rig.byre import eventually
from rig.web import Web

pytestmark = pytest.mark.long

NAME = "a 'b\" <b>& 数据"
UNLIMITED = "visitor-request-limit-exempt-hosts: 127.0.0.1\n"  # The test asks often.


@pytest.fixture
def server(world):
    """Its address. Only the user `me` may use it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    config = world.write("ntfy.yml", f"auth-file: {world.home}/users.db\nauth-default-access: deny-all\n{UNLIMITED}")
    program, env = conda.program("ntfy"), {"HOME": str(world.home), "NTFY_CONFIG_FILE": str(config)}
    with subprocess.Popen([program, "serve", "--listen-http", address], env=env) as serving:
        try:
            eventually(lambda: get(address, "/v1/health"))
            subprocess.run(
                [program, "user", "add", "--role=admin", "me"], env=env | {"NTFY_PASSWORD": "pw"}, check=True
            )
            yield address
        finally:
            serving.kill()


def get(address, path):
    with suppress(ConnectionError), closing(http.client.HTTPConnection(address)) as connection:
        headers = {"Authorization": f"Basic {b64encode(b'me:pw').decode()}"} if "json" in path else {}
        connection.request("GET", path, headers=headers)
        return connection.getresponse().read()


def test_ntfy_takes_a_notice_and_a_wrong_password_is_reported(byre, server):
    byre.run("notify", "add", "ntfy", f"http://me:pw@{server}/agents")
    byre.run("notify", "add", "ntfy", f"http://me:wrong@{server}/agents", "-n", "wrong")
    web, session = Web(byre), byre.command("exit 3", f"--name={NAME}")
    message = json.loads(eventually(lambda: get(server, "/agents/json?poll=1")))
    assert {key: message[key] for key in ("title", "tags", "priority", "click")} == {
        "title": f"{NAME} failed",
        "tags": ["x"],
        "priority": 4,
        "click": f"{web.url}/#/session/{session}",
    }
    assert "status 401" in byre.run("notify", "test", "wrong", status=1).stdout
