"""The operations that turn the web server on and off, and give and take the right to use it."""

import asyncio
import importlib
import logging
import secrets
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
from msgspec import structs

from byre.api import parameters as p
from byre.api import results as r
from byre.core.signals import Signals
from byre.daemon.dispatch import Caller, Dispatcher
from byre.daemon.guard_rail import GuardRail
from byre.daemon.web.address import DEFAULT_PORT, Address, address_for
from byre.daemon.web.devices import CODE_LASTS, SCRIPT, Codes, DeviceRevoked, Devices, Offer, TooManyGuesses
from byre.daemon.web.port import Port, ask_for_successor
from byre.model.errors import ByreError
from byre.model.names import clean_name
from byre.store.journal import Journal
from byre.system.paths import Home

if TYPE_CHECKING:
    from byre.daemon.web.server import Server

log = logging.getLogger(__name__)


class WebHandlers:
    dispatcher: Dispatcher  # Set once there is one: it is made from these handlers too.

    def __init__(self, home: Home, journal: Journal, guard: GuardRail, signals: Signals) -> None:
        self._home = home
        self._journal = journal
        self._guard = guard
        self.devices = Devices(journal, signals)
        self._codes = Codes()
        self._wanted = msgspec.convert(journal.meta.get("web"), Address | None)
        self._server: Server | None = None
        self._port: Port | None = None
        self._label = str(journal.meta.get("web label") or "")
        self._changing = asyncio.Lock()

    def page(self) -> str | None:
        return (self._wanted.public_url or self._wanted.browser_url(self._label)) if self._wanted else None

    def on_revoked(self, signal: DeviceRevoked) -> None:
        if self._server:
            self._server.gate.cut(signal.device)

    async def resume(self) -> None:
        """Serve as the last daemon did."""
        async with self._changing:
            self._port = await Port.inherit(self._home.state)
            try:
                if self._wanted:
                    await self._serve(self._wanted)
                else:
                    await self._release()
            except ByreError as error:
                log.error("cannot serve the page: %s", error)
                if not self._port and self._wanted and not self._wanted.cert:
                    self._unpair(scripts=error.code == "conflict")  # Another program has the port.
                await self._release()
                self._journal.pending_warning = f"the page is not being served: {error}"

    async def _serve(self, address: Address) -> None:
        """If the address or its certificate is refused, what was served before is served on."""
        await asyncio.to_thread(importlib.import_module, "byre.daemon.web.server")  # Keys go on echoing meanwhile.
        from byre.daemon.web.server import Server, load_tls

        tls = await asyncio.to_thread(load_tls, address.cert, address.key) if address.cert else None
        if self._port and self._port.place == (address.bind, address.port):
            await self._stop()
        else:
            address = await self._take_port(address)
        assert self._port
        await asyncio.to_thread(ask_for_successor, self._home.state)
        server = Server(self._home, self._journal, self.dispatcher, self.devices, self._codes)
        await server.start(address, self._port.listeners, tls)
        self._server, self._wanted = server, address
        self._journal.put("meta", "web", address, durable=True)

    async def _take_port(self, address: Address) -> Address:
        """Another program may have had this port until now, and may take the old one afterwards."""
        last, journal = self._wanted, self._journal
        if self._port and self._port.place[1] == address.port:
            await self._release()  # Otherwise binding it again would fail.
        port = Port.bind(address.bind, address.port)
        await self._release()
        if not (address.cert and (last is None or last.cert)):  # Nobody else has the certificate's key.
            self._unpair()
        self._port = port
        await journal.committed()
        # A holder tells the next daemon that the stored tokens are safe, so the others must be gone from the disk.
        if not journal.failure:
            try:
                await asyncio.to_thread(port.start_holder, self._home.state)
            except OSError as error:
                log.error("cannot have the port held, so browsers must pair again after a restart: %s", error)
        return structs.replace(address, port=port.place[1])

    def _unpair(self, *, scripts: bool = False) -> None:
        self._codes = Codes()
        revoked = self.devices.revoke_exposed(scripts=scripts)
        if revoked or self._wanted:
            # That program's script may live on in a browser, and could read a new token kept for the same origin.
            self._label = f"byre-{secrets.token_hex(3)}"
            self._journal.put("meta", "web label", self._label, durable=True)
        if revoked:
            names = ", ".join(dict.fromkeys(device.name for device in revoked))
            self._journal.pending_warning = (
                f"the page's port was left free for others to take, so these must pair again: {names}. "
                "`byre web` pairs this machine's browser, and `byre device pair` a phone"
            )

    async def _stop(self) -> None:
        if server := self._server:
            self._server = None
            await server.stop()

    async def _release(self) -> None:
        await self._stop()
        if port := self._port:
            self._port = None
            await port.release()

    async def _move_to(self, address: Address, *, any_port: bool) -> None:
        before = self._server and self._wanted
        try:
            try:
                await self._serve(address)
            except ByreError as error:
                if error.code != "conflict" or not any_port:
                    raise
                await self._serve(structs.replace(address, port=0))
        except ByreError:
            if before and not self._server:
                await self._serve(before)
            raise

    def _serving(self) -> Address:
        if not (self._server and self._wanted):
            raise ByreError("missing", "the web server is off; `byre web` turns it on")
        return self._wanted

    async def web_on(self, params: p.Web, caller: Caller) -> r.Web:
        self._guard.require_person(caller, "turn the web server on, or get a token for it")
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
        device, token = self.devices.add(SCRIPT) if params.token else (None, None)
        return r.Web(address.url, address.public_url, token, device.id if device else None)

    async def web_off(self, params: p.Nothing, caller: Caller) -> r.Web:
        self._guard.require_person(caller, "turn the web server off")
        async with self._changing:
            await self._release()
            if self._wanted and not self._wanted.cert:
                self._unpair()
            self._wanted, self._codes = None, Codes()
            self._journal.put("meta", "web", None, durable=True)
        return r.Web(None)

    async def devices_pair(self, params: p.Pair, caller: Caller) -> r.Pairing:
        self._guard.require_person(caller, "pair a device")
        async with self._changing:
            address, now = self._serving(), time.time()
        code = self._codes.issue(Offer(clean_name(params.name), params.view_only), now)
        page = address.browser_url(self._label) if params.here and not address.cert else self.page()
        return r.Pairing(code, f"{page}/#pair={code}", now + CODE_LASTS, address.is_private)

    async def pairing_spend(self, params: p.Redeem, caller: Caller) -> None:
        """The device gets the code's rights, as whoever opened it there expects."""
        with suppress(ByreError, TooManyGuesses):
            offer = self._codes.redeem(params.code, time.time())
            self.devices.set_view_only(caller.device or "", offer.view_only)
        self._codes.spend(params.code)  # Even while guessing is paused.

    async def pairing_show(self, params: p.Nothing, caller: Caller) -> r.Device:
        if caller.device is None:
            raise ByreError("invalid", "only a call over HTTP comes from a device")
        return self.devices.get(caller.device)

    async def devices_list(self, params: p.Nothing, caller: Caller) -> list[r.Device]:
        return self.devices.all()

    async def devices_revoke(self, params: p.OneDevice, caller: Caller) -> r.Device:
        self._guard.require_person(caller, "revoke a device")
        return self.devices.revoke(params.device)
