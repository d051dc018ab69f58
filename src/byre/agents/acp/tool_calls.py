"""Tool calls and permission requests in the Agent Client Protocol."""

from typing import Any

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import headline, items, pretty, text
from byre.model.facts import RequestOpened, Settlement

_KINDS = {"approve": "allow_once", "always": "allow_always", "deny": "reject_once"}
CANCELLED = {"outcome": {"outcome": "cancelled"}}


def input_of(call: Message) -> str:
    changes = [_content(part) for part in items(call, "content") if text(part, "type") == "diff"]
    return "\n".join(changes) or tools.describe(call.get("rawInput")) or text(call, "title")


def output_of(call: Message) -> str:
    shown = "\n".join(filter(None, map(_content, items(call, "content"))))
    return shown or (pretty(call["rawOutput"]) if call.get("rawOutput") else "")


def opened(key: str, call: Message, options: list[Any]) -> RequestOpened:
    offered = {text(option, "kind"): text(option, "optionId") for option in reversed(options)}
    detail = input_of(call)
    summary = headline(text(call, "title") or detail)
    return RequestOpened(key, "approval", summary, detail, always="allow_always" in offered, native=offered)


def outcome(request: RequestOpened, settlement: Settlement) -> Message:
    """A choice that the agent did not offer cancels the request: a wider one never stands in for it."""
    option = request.native.get(_KINDS.get(settlement.decision, ""))
    return CANCELLED if option is None else {"outcome": {"outcome": "selected", "optionId": option}}


def _content(part: Any) -> str:
    if text(part, "type") == "diff":
        return "\n".join([text(part, "path"), *tools.diff(text(part, "oldText"), text(part, "newText"))])
    return text(part, "content", "text")
