"""The web server's routes, and its starting and stopping."""

import asyncio
import logging
import socket
import ssl
import time
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError

from byre.api import parameters as p
from byre.api import results as r
from byre.api.hosts import LARGEST_UPLOAD, Store
from byre.api.openapi import PREFIX, document
from byre.api.operations import OPERATIONS
from byre.daemon import uploads
from byre.daemon.connection import LONGEST_LINE
from byre.daemon.dispatch import Caller, Dispatcher, decode
from byre.daemon.web import event_stream, view_only
from byre.daemon.web.address import Address
from byre.daemon.web.answers import Warnings, answer, body_of, json_of, refusal
from byre.daemon.web.devices import Codes, Devices, TooManyGuesses
from byre.daemon.web.gate import DEVICE, Gate, add_headers, came_by_socket
from byre.daemon.web.terminal import Terminal
from byre.model.errors import ByreError
from byre.model.names import one_line
from byre.store.journal import Journal
from byre.system import sockets
from byre.system.paths import Home

PAGE = Path(__file__).with_name("static")
PROXY_SOCKET = "web.sock"

log = logging.getLogger(__name__)
# Requests that are not HTTP must not fill the log.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class Server:
    def __init__(self, home: Home, journal: Journal, dispatcher: Dispatcher, devices: Devices, codes: Codes) -> None:
        self._home = home
        self._journal = journal
        self._dispatcher = dispatcher
        self._devices = devices
        self._codes = codes

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._file, name="shell"),
            web.get(r"/{file:[\w-]+\.(?:js|css|svg|png|webmanifest)}", self._file, name="asset"),
            web.post(f"{PREFIX}/pair", self._pair, name="pair"),
            web.get(f"{PREFIX}/openapi.json", self._openapi, name="openapi"),
            web.get(f"{PREFIX}/events", self._events, name="events", allow_head=False),
            web.get(f"{PREFIX}/terminal", self._terminal, name="terminal", allow_head=False),
            web.post(f"{PREFIX}/uploads", self._upload),
            *(web.post(f"{PREFIX}/{name}", self._operation, name=name) for name in OPERATIONS),
        ]

    async def start(self, address: Address, listeners: list[socket.socket], tls: ssl.SSLContext | None) -> None:
        self.gate = Gate(address, self._devices)
        app = web.Application(middlewares=[self.gate.admit])
        app.add_routes(self.routes())
        app.on_response_prepare.append(add_headers)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None, logger=log, auto_decompress=False
        )
        await self._runner.setup()
        for listener in listeners:  # Copies, since stopping closes them and the port must stay bound.
            await web.SockSite(self._runner, listener.dup(), ssl_context=tls).start()
        if address.public_url and not tls:
            listener = sockets.listen(f"{self._home.state}/{PROXY_SOCKET}")
            await web.SockSite(self._runner, listener).start()

    async def stop(self) -> None:
        self.gate.cut_all()
        await self._runner.cleanup()

    async def _file(self, request: web.Request) -> web.StreamResponse:
        if not (PAGE / "index.html").exists():
            raise ByreError("unavailable", "this install of byre lacks the page; install it again with npm in reach")
        return web.FileResponse(
            PAGE / request.match_info.get("file", "index.html"), headers={"Cache-Control": "no-cache"}
        )

    async def _pair(self, request: web.Request) -> web.Response:
        try:
            given = msgspec.convert(await json_of(request, 4096, "a code and a name take less than 4 KiB"), p.Redeem)
            offer = self._codes.redeem(given.code, time.time())
        except (msgspec.ValidationError, UnicodeError) as error:
            raise ByreError("invalid", f"pair: {error}") from None
        except TooManyGuesses:
            message = "too many wrong codes; wait a minute, or get a new one with `byre device pair`"
            return refusal(429, "busy", message, {"Retry-After": "60"})
        name = offer.name or one_line(given.name.encode(errors="replace").decode(), 80)
        device, token = self._devices.add(name, by_socket=came_by_socket(request), view_only=offer.view_only)
        await self._journal.committed()
        return answer(r.Paired(device, token))

    async def _openapi(self, request: web.Request) -> web.Response:
        return answer(await asyncio.to_thread(document))

    async def _operation(self, request: web.Request) -> web.StreamResponse:
        operation = OPERATIONS[request.path.rpartition("/")[2]]
        if operation.local:
            raise ByreError("forbidden", f"{operation.name} works only from byre's command line, on its own machine")
        params = decode(operation, await json_of(request, LONGEST_LINE, "a message may have 10 MiB"))
        if request[DEVICE].view_only:
            params = view_only.narrowed(params)
        if isinstance(params, p.Follow):
            return await event_stream.serve(request, self._dispatcher, params)
        warnings = Warnings()
        work = self._dispatcher.perform(operation, params, Caller(notify=warnings.hear, device=request[DEVICE].id))
        result = await (work if operation.waits else self._dispatcher.tasks.finish(work))
        return answer(result, headers=warnings.headers())

    async def _events(self, request: web.Request) -> web.StreamResponse:
        return await event_stream.serve(request, self._dispatcher, _query(request, p.Follow))

    async def _terminal(self, request: web.Request) -> web.StreamResponse:
        return await Terminal(request, _query(request, p.View), self._dispatcher.table, self._dispatcher.tasks).serve()

    async def _upload(self, request: web.Request) -> web.Response:
        query = request.query
        uploads.check_name(name := query.get("name", ""))
        content = await body_of(request, LARGEST_UPLOAD, "an upload may have 25 MiB")
        params = Store(name=name, content=content, session=query.get("session"), host=query.get("host"))
        return answer(await self._dispatcher.perform(OPERATIONS["uploads.store"], params, Caller()))


def _query(request: web.Request, kind: type[p.Parameters]) -> p.Parameters:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ByreError("invalid", f"in the query: {error}") from None


def load_tls(cert: str, key: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(cert, key, password="")  # With none, OpenSSL would ask for one at a terminal.
    except (OSError, ValueError) as error:
        raise ByreError(
            "missing", f"cannot use {cert} and {key} ({error}); give a PEM certificate and its unencrypted key"
        ) from None
    return context
