"""The web server of a real byre, as a script sees it: plain HTTP and WebSockets, with full say over the headers."""

import asyncio
import copy
import http.client
import json
import socket
import threading
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import aiohttp

from rig.byre import PATIENCE, Byre


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def complaint(self) -> tuple[int, str]:
        return self.status, self.json["error"]["message"]


class Web:
    is_view_only = False

    def __init__(self, byre: Byre, *options: str) -> None:
        served = byre.json("web", "--port", "0", *options)
        self.byre, self.url, self.token, self.device = byre, served["url"], served["token"], served["device"]
        self.port = urlsplit(self.url).port

    def open(self, method, path, body=None, headers=None) -> http.client.HTTPResponse:
        """A header that is None is left out."""
        given = {"Authorization": f"Bearer {self.token}"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, body, {name: value for name, value in given.items() if value is not None})
        response = connection.getresponse()
        if sock := connection.sock:
            sock.close()  # The response keeps the descriptor open for as long as it needs it.
        return response

    def fetch(self, method, path, body=None, headers=None) -> Reply:
        with self.open(method, path, body, headers) as response:
            return Reply(response.status, response.headers, response.read())

    def post(self, operation, /, **params) -> Reply:
        return self.fetch("POST", f"/api/v1/{operation}", json.dumps(params))

    def call(self, operation, /, **params) -> Any:
        reply = self.post(operation, **params)
        assert reply.status == 200, reply.body
        return reply.json

    def pairing_link(self) -> str:
        return self.byre.call("devices.pair", view_only=self.is_view_only)["url"]

    def view_only(self) -> "Web":
        """The same server, as a view-only device sees it."""
        other, paired = copy.copy(self), self.call("pair", code=self.byre.json("device", "pair", "--view-only")["code"])
        other.token, other.device, other.is_view_only = paired["token"], paired["device"]["id"], True
        return other

    def terminal(self, session, **query) -> "Socket":
        return Socket(f"{self.url}/api/v1/terminal?{urlencode({'session': session, **query})}", self.token)


class Relay:
    """A way to the server that holds up what a browser sends, as a bad network does, while `flowing` is cleared."""

    def __init__(self, web: Web) -> None:
        self.flowing = threading.Event()
        self.flowing.set()
        self._web = web
        self._sockets = [socket.create_server(("127.0.0.1", 0))]
        self._port = self._sockets[0].getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.flowing.set()
        for sock in self._sockets:
            with sock, suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def pairing_link(self) -> str:
        return self._web.pairing_link().replace(f":{self._web.port}/", f":{self._port}/")

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                browser, server = self._sockets[0].accept()[0], socket.create_connection(("127.0.0.1", self._web.port))
                self._sockets += [browser, server]
                for ends in ((browser, server, True), (server, browser, False)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, stalls: bool) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if stalls:
                    self.flowing.wait()
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


class Socket:
    """A terminal's WebSocket. `told` is the JSON that it has received, and `shown` the bytes."""

    def __init__(self, url: str, token: str) -> None:
        self.told: list[dict] = []
        self.shown = bytearray()
        self.acknowledges = True
        self._run = (runner := asyncio.Runner()).run
        self._runner = runner

        async def connect():
            self._client = aiohttp.ClientSession()
            return await self._client.ws_connect(url, protocols=["byre", f"bearer.{token}"], max_msg_size=0)

        self._socket = self._run(connect())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._run(self._client.close())
        self._runner.close()

    @property
    def close_code(self):
        return self._socket.close_code

    def type(self, data: bytes) -> None:
        self._run(self._socket.send_bytes(data))

    def tell(self, **message) -> None:
        self._run(self._socket.send_json(message))

    def until(self, condition) -> bool:
        """Receive until the condition holds. False if the socket closed first."""

        async def receive():
            while not condition():
                message = await self._socket.receive(PATIENCE)
                if message.type == aiohttp.WSMsgType.TEXT:
                    self.told.append(message.json())
                elif message.type == aiohttp.WSMsgType.BINARY:
                    self.shown += message.data
                    if self.acknowledges:
                        await self._socket.send_json({"type": "ack", "bytes": len(message.data)})
                else:
                    return False
            return True

        return self._run(receive())

    def sees(self, text: str) -> None:
        assert self.until(lambda: text.encode() in self.shown), (self.told, self.shown[-500:])

    def hears(self, **message) -> None:
        assert self.until(lambda: message in self.told), self.told

    def until_closed(self) -> bool:
        return not self.until(lambda: False)
