"""JSON into a request and out of a response."""

import json
from collections.abc import Mapping

import msgspec
from aiohttp import web

from byre.model.errors import ByreError
from byre.model.names import one_line

STATUS = {
    "invalid": 400,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "busy": 409,
    "unsupported": 422,
    "missing": 422,
    "failed": 500,
    "unavailable": 503,
    "timeout": 504,  # Not 408, after which a browser sends the request again by itself.
}
_MOST_WARNINGS = 2000  # Characters. Proxies refuse long headers.


class Warnings:
    """What the command line would print beside a call's result."""

    def __init__(self) -> None:
        self._heard: list[str] = []

    def hear(self, method: str, params: object) -> None:
        if method == "warning":
            self._heard.append(one_line(str(params), 200))

    def headers(self) -> dict[str, str]:
        told = self._heard.copy()
        while len(json.dumps(told)) > _MOST_WARNINGS:
            told.pop()
        if left_out := len(self._heard) - len(told):
            told.append(f"there are {left_out} more warnings")
        return {"Byre-Warnings": json.dumps(told)} if told else {}


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(
        body=msgspec.json.encode(value), status=status, headers=headers, content_type="application/json"
    )


def refusal(status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> web.Response:
    return answer({"error": ByreError(code, message).to_json()}, status, headers)


def refusal_for(error: ByreError) -> web.Response:
    return answer({"error": error.to_json()}, STATUS.get(error.code, 500))


async def body_of(request: web.Request, most: int, limit: str) -> bytes:
    """Refused before it is read if it says that it is too long, and otherwise as soon as it is."""
    if (request.content_length or 0) > most:
        raise web.HTTPRequestEntityTooLarge(most, text=limit)
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > most:
            raise web.HTTPRequestEntityTooLarge(most, text=limit)
    return bytes(body)


async def json_of(request: web.Request, most: int, limit: str) -> object:
    body = await body_of(request, most, limit)
    try:
        return json.loads(body or b"{}")
    except (ValueError, RecursionError):
        raise ByreError("invalid", "the body is not JSON; send an object with the operation's parameters") from None
