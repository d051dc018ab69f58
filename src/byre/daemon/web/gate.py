"""The one place that lets a request in. A route needs a token unless it is named in `OPEN_ROUTES`."""

import asyncio
import socket
from collections import defaultdict

from aiohttp import web
from aiohttp.typedefs import Handler

from byre.api.results import Device
from byre.daemon.web import view_only
from byre.daemon.web.address import Address
from byre.daemon.web.answers import answer, refusal, refusal_for
from byre.daemon.web.devices import Devices, Loss
from byre.model.errors import ByreError

OPEN_ROUTES = frozenset({"shell", "asset", "pair"})
DEVICE = web.RequestKey("device", Device)
PROTOCOL = "byre"
_BEARER = "bearer."
_WHY_UNAUTHORIZED: dict[Loss | None, str] = {
    None: "send `Authorization: Bearer TOKEN`; `byre web --json` gives a token",
    "revoked": "this token was revoked with `byre device revoke`; `byre web --json` gives a new one",
    "exposed": "this token is void, since the port was left free for others to take; `byre web --json` gives a new one",
}

# xterm.js writes its colours and measures into style elements and attributes, which take no nonce.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; manifest-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types worker"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Server": "byre",
}


def _token_of(request: web.Request) -> str:
    """Never a cookie, which any port of this host would be sent, nor part of the URL, which proxies log."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return token.strip()
    # A browser cannot give a WebSocket a header of its choice.
    offers = (offer.strip() for offer in request.headers.get("Sec-WebSocket-Protocol", "").split(","))
    return next((offer.removeprefix(_BEARER) for offer in offers if offer.startswith(_BEARER)), "")


def came_by_socket(request: web.Request) -> bool:
    """From a proxy on byre's Unix socket, and not by its port."""
    return bool(request.transport and request.transport.get_extra_info("socket").family == socket.AF_UNIX)


class Gate:
    def __init__(self, address: Address, devices: Devices) -> None:
        self._address = address
        self._devices = devices
        self._calls: defaultdict[str, list[asyncio.Transport]] = defaultdict(list)  # Calls under way, by device.

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if not self._address.knows_host(host):
            return refusal(403, "forbidden", "byre does not go by this name; declare it with `byre web --public-url`")
        if origin is not None and not self._address.knows_origin(origin, host):
            return refusal(403, "forbidden", "a page from another origin may not call byre")
        if request.match_info.route.name in OPEN_ROUTES:
            return await _answer(request, handler)
        device = self._devices.holder_of(_token_of(request), by_socket=came_by_socket(request))
        if device is None or (link := request.transport) is None:
            loss = self._devices.loss_of(_token_of(request))
            error = ByreError("unauthorized", _WHY_UNAUTHORIZED[loss]).to_json()
            return answer({"error": {**error, "loss": loss}}, 401, {"WWW-Authenticate": "Bearer"})
        if device.view_only and request.match_info.route.name not in view_only.ROUTES:
            return refusal(403, "forbidden", view_only.REFUSAL)
        request[DEVICE] = device
        self._calls[device.id].append(link)
        try:
            return await _answer(request, handler)
        finally:
            self._calls[device.id].remove(link)

    def cut(self, device: str) -> None:
        for link in self._calls[device]:
            link.abort()

    def cut_all(self) -> None:
        for device in self._calls:
            self.cut(device)


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ByreError as error:
        return refusal_for(error)
    except web.HTTPException as error:
        code = "not_found" if error.status == 404 else "invalid"
        allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else {}
        return refusal(error.status, code, error.text or error.reason, allowed)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
