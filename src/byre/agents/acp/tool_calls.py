"""Tool calls and permission requests in the Agent Client Protocol."""

from typing import Any

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import headline, items, pretty, text
from byre.model.facts import RequestOpened, Settlement

_KINDS = {"approve": "allow_once", "always": "allow_always", "deny": "reject_once"}
_ONE_MCP_TOOL = "proceed_always_tool"  # Gemini CLI lists it after the option for the whole server.
_BY_PROGRAM = ("proceed_always", "always")  # Gemini CLI's and opencode's, for a command.
CANCELLED = {"outcome": {"outcome": "cancelled"}}


def input_of(call: Message) -> str:
    changes = [_content(part) for part in items(call, "content") if text(part, "type") == "diff"]
    return "\n".join(changes) or tools.describe(call.get("rawInput")) or text(call, "title")


def output_of(call: Message) -> str:
    shown = "\n".join(filter(None, map(_content, items(call, "content"))))
    return shown or (pretty(call["rawOutput"]) if call.get("rawOutput") else "")


def opened(key: str, call: Message, options: list[Any]) -> RequestOpened:
    offered = {text(option, "kind"): text(option, "optionId") for option in reversed(options)}
    lasting, grants = _narrowest(call, [option for option in options if text(option, "kind") == "allow_always"])
    offered["allow_always"] = lasting
    detail = input_of(call)
    summary = headline(text(call, "title") or detail)
    return RequestOpened(key, "approval", summary, detail, native=offered, grants=grants)


def _narrowest(call: Message, options: list[Any]) -> tuple[str, str]:
    """The id of the lasting option to choose, and what it allows. Both are empty if none is known to be narrow.

    The protocol does not say what an option covers. For an edit or a fetch, agents switch mode or allow the whole tool.
    """
    by_id = {text(option, "optionId"): text(option, "name") for option in options}
    if name := by_id.get(_ONE_MCP_TOOL):
        return _ONE_MCP_TOOL, f"{name.removeprefix('Allow ')}, with any arguments"
    if text(call, "kind") == "execute":
        if known := next((option for option in _BY_PROGRAM if option in by_id), None):
            return known, "the programs in this command, with other arguments too, until the agent stops"
        if len(by_id) == 1:
            [(only, name)] = by_id.items()
            return only, f"the commands that the agent means by {name!r}"
    return "", ""


def outcome(request: RequestOpened, settlement: Settlement) -> Message:
    """A choice that the agent did not offer cancels the request: a wider one never stands in for it."""
    option = request.native.get(_KINDS.get(settlement.decision, ""))
    return CANCELLED if not option else {"outcome": {"outcome": "selected", "optionId": option}}


def _content(part: Any) -> str:
    if text(part, "type") == "diff":
        return "\n".join([text(part, "path"), *tools.diff(text(part, "oldText"), text(part, "newText"))])
    return text(part, "content", "text")
