"""The HTTP API as an OpenAPI document, made from the table of operations."""

from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from byre import __version__
from byre.api import parameters as p
from byre.api import results as r
from byre.api.operations import OPERATIONS
from byre.model.events import Event

PREFIX = "/api/v1"
_STREAM = "text/event-stream"


class Problem(Struct):
    code: str
    message: str
    cause: str = ""  # The message without what only the command line can do about it, which is `way_out`.
    way_out: str = ""


class Refusal(Struct):
    error: Problem


@cache
def document(*, private: bool = False) -> dict[str, Any]:
    """Only the public routes, unless `private` is set."""
    operations = [one for one in OPERATIONS.values() if not one.local and (one.public or private)]
    kinds = [Refusal, Event, p.Redeem, p.View, p.Follow, r.Paired, r.Upload]
    kinds += [kind for operation in operations for kind in (operation.takes, operation.gives)]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    schema_of = dict(zip(kinds, schemas, strict=True))

    def content(kind: Any, media: str = "application/json") -> dict[str, Any]:
        return {"content": {media: {"schema": schema_of[kind]}}}

    def route(name: str, does: str, gives: dict[str, Any], status: str = "200", **rest: object) -> dict[str, Any]:
        responses = {
            status: {"description": "Done.", **gives},
            "default": {"description": "Refused, or failed.", **content(Refusal)},
        }
        return {"operationId": name, "summary": does, "responses": responses, **rest}

    def query(kind: Any) -> list[dict[str, Any]]:
        fields = components[schema_of[kind]["$ref"].rpartition("/")[2]]
        return [
            {"name": name, "in": "query", "required": name in fields["required"], "schema": schema}
            for name, schema in fields["properties"].items()
        ]

    posts = [
        route(
            operation.name,
            operation.does,
            content(operation.gives, _STREAM) if operation.streams else content(operation.gives),
            requestBody=content(operation.takes),
        )
        for operation in operations
    ]
    posts += [
        route(
            "pair", "Trade a pairing code for a token.", content(r.Paired), requestBody=content(p.Redeem), security=[]
        ),
        route(
            "uploads",
            "Store a file of up to 25 MiB where an agent can read it.",
            content(r.Upload),
            parameters=[
                {"name": name, "in": "query", "required": name == "name", "schema": {"type": "string"}}
                for name in ("name", "session", "host")
            ],
            requestBody={"content": {"application/octet-stream": {}}},
        ),
    ]
    last_event = {"name": "Last-Event-ID", "in": "header", "schema": {"type": "integer", "minimum": 0}}
    gets = [
        route("events", "Follow the event stream.", content(Event, _STREAM), parameters=[*query(p.Follow), last_event]),
        route("terminal", "A session's terminal, over a WebSocket.", {}, "101", parameters=query(p.View)),
    ]
    return {
        "openapi": "3.1.0",
        "info": {"title": "byre", "version": __version__},
        "security": [{"token": []}],
        "paths": {
            f"{PREFIX}/{described['operationId']}": {method: described}
            for method, routes in (("post", posts), ("get", gets))
            for described in routes
        },
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
