"""The operations that turn the web server on and off, and give and take the right to use it."""

import asyncio
import importlib
import logging
import time
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from byre.api import parameters as p
from byre.api import results as r
from byre.daemon.dispatch import Caller, Dispatcher
from byre.daemon.guard_rail import require_person
from byre.daemon.web.address import DEFAULT_PORT, Address, address_for
from byre.daemon.web.devices import CODE_LASTS, Codes, Devices
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.sessions.run import Surroundings

if TYPE_CHECKING:
    from byre.daemon.web.server import Server

log = logging.getLogger(__name__)

_SCRIPT = "byre web --json"


class WebHandlers:
    dispatcher: Dispatcher  # Set once there is one: it is made from these handlers too.

    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self.devices = Devices(around.journal)
        self._codes = Codes()
        self._wanted = msgspec.convert(around.journal.meta.get("web"), Address | None)
        self._server: Server | None = None
        self._changing = asyncio.Lock()

    def page(self) -> str | None:
        return (self._wanted.public_url or self._wanted.url) if self._wanted else None

    async def resume(self) -> None:
        """Serve as the last daemon did."""
        async with self._changing:
            try:
                if self._wanted:
                    await self._listen(self._wanted)
            except ByreError as error:
                log.error("cannot serve the page: %s", error)
                self._around.journal.untold = f"the page is not being served: {error}"

    async def _listen(self, address: Address) -> Address:
        await asyncio.to_thread(importlib.import_module, "byre.daemon.web.server")  # Keys go on echoing meanwhile.
        from byre.daemon.web.server import Server

        server = Server(self._around, self.dispatcher, self.devices, self._codes)
        address = await server.start(address)
        self._server = server
        return address

    async def _stop(self) -> None:
        if server := self._server:
            self._server = None
            await server.stop()

    async def _move_to(self, address: Address, *, any_port: bool) -> None:
        before = self._server and self._wanted
        await self._stop()
        try:
            try:
                self._wanted = await self._listen(address)
            except ByreError as error:
                if error.code != "conflict" or not any_port:
                    raise
                self._wanted = await self._listen(structs.replace(address, port=0))
        except ByreError:
            if before:
                await self._listen(before)
            raise
        self._around.journal.put("meta", "web", self._wanted, durable=True)

    def _serving(self) -> Address:
        if not (self._server and self._wanted):
            raise ByreError("missing", "the web server is off; `byre web` turns it on")
        return self._wanted

    async def web_on(self, params: p.Web, caller: Caller) -> r.Web:
        require_person(self._around, caller, "turn the web server on, or get a token for it")
        async with self._changing:
            last = self._wanted
            if last and structs.replace(params, token=False) == p.Web():
                address = last
            else:
                address = address_for(params, last.port if last else DEFAULT_PORT)
            # Given again, a certificate is read again: that is how a renewed one is taken up.
            if address != last or params.cert or not self._server:
                await self._move_to(address, any_port=params.port is None and not last)
            address = self._serving()
        device, token = self.devices.add(_SCRIPT) if params.token else (None, None)
        return r.Web(address.url, address.public_url, token, device.id if device else None)

    async def web_off(self, params: p.Nothing, caller: Caller) -> r.Web:
        require_person(self._around, caller, "turn the web server off")
        async with self._changing:
            await self._stop()
            self._wanted, self._codes = None, Codes()
            self._around.journal.put("meta", "web", None, durable=True)
        return r.Web(None)

    async def devices_pair(self, params: p.Pair, caller: Caller) -> r.Pairing:
        require_person(self._around, caller, "pair a device")
        async with self._changing:
            address, now = self._serving(), time.time()
        code = self._codes.issue(clean_name(params.name), now)
        return r.Pairing(
            code, f"{address.public_url or address.url}/#pair={code}", now + CODE_LASTS, address.is_private
        )

    async def pairing_spend(self, params: p.Redeem, caller: Caller) -> None:
        self._codes.spend(params.code)

    async def devices_list(self, params: p.Nothing, caller: Caller) -> list[r.Device]:
        return self.devices.all()

    async def devices_revoke(self, params: p.OneDevice, caller: Caller) -> r.Device:
        require_person(self._around, caller, "revoke a device")
        return self.devices.revoke(params.device)
