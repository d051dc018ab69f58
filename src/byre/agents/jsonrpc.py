"""The client's side of JSON-RPC, for agents that speak it."""

import json
from typing import Any

from byre.agents.adapter import Message, Protocol, Step
from byre.agents.shapes import table, text


class JsonRpc(Protocol):
    """A call's id is its method and a number, so a response explains itself and no table of calls can grow."""

    calls: int = 0

    def receive(self, message: Message) -> Step:
        method, params = text(message, "method"), table(message, "params")
        if not method:
            called = text(message, "id").rpartition("#")[0]
            if message.get("error") is not None:
                return self._refused(called, table(message, "error"))
            return self._answered(called, table(message, "result"))
        if message.get("id") is None:
            return self._notified(method, params)
        refusal = {"code": -32601, "message": f"byre does not support {method}"}
        asked = self._asked(method, params, key_of(message["id"]))
        return asked or Step(send=[{"jsonrpc": "2.0", "id": message["id"], "error": refusal}])

    def _call(self, method: str, params: Message) -> Message:
        self.calls += 1
        return {"jsonrpc": "2.0", "id": f"{method}#{self.calls}", "method": method, "params": params}

    def _answered(self, method: str, result: Message) -> Step:
        raise NotImplementedError

    def _refused(self, method: str, error: Message) -> Step:
        raise NotImplementedError

    def _notified(self, method: str, params: Message) -> Step:
        raise NotImplementedError

    def _asked(self, method: str, params: Message, key: str) -> Step | None:
        """None refuses the request, so that the agent does not wait for it."""
        raise NotImplementedError


def key_of(request_id: Any) -> str:
    """An id is a number or a string, and must go back as the same."""
    return json.dumps(request_id)


def notification(method: str, params: Message) -> Message:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def response(key: str, result: Message) -> Message:
    return {"jsonrpc": "2.0", "id": json.loads(key), "result": result}
