"""Tool calls and permission requests in the Agent Client Protocol."""

from typing import Any

from byre.agents import foreign_json, tools
from byre.agents.adapter import Message
from byre.agents.shapes import headline, items, pretty, table, text
from byre.model.facts import Question, RequestOpened, Settlement

_KINDS = {"approve": "allow_once", "always": "allow_always", "deny": "reject_once"}
_ONE_MCP_TOOL = "proceed_always_tool"  # Gemini CLI lists it after the option for the whole server.
_BY_PROGRAM = ("proceed_always", "always")  # Gemini CLI's and opencode's, for a command.
CANCELLED = {"outcome": {"outcome": "cancelled"}}


def has_input(call: Message) -> bool:
    return bool(call.get("rawInput")) or any(text(part, "type") == "diff" for part in items(call, "content"))


def input_of(call: Message, told: str = "", *, is_over: bool = False) -> str:
    """`told` is what earlier messages said of it. Some agents stream the input as the call's content."""
    changes = [_content(part) for part in items(call, "content") if text(part, "type") == "diff"]
    streamed = None if is_over else foreign_json.parse(output_of(call).encode())
    given = "\n".join(changes) or tools.describe(call.get("rawInput") or table(streamed))
    return given or told or text(call, "title")


def output_of(call: Message) -> str:
    shown = "\n".join(filter(None, map(_content, items(call, "content"))))
    return shown or (pretty(call["rawOutput"]) if call.get("rawOutput") else "")


def opened(key: str, call: Message, options: list[Any], told: str, always: str | None) -> RequestOpened:
    offered = {text(option, "kind"): text(option, "optionId") for option in reversed(options)}
    choices = {text(o, "name"): text(o, "optionId") for o in options if text(o, "kind") == "allow_once"}
    if len(choices) > 1:  # The protocol has no questions, so agents put them this way.
        asked = output_of(call) or text(call, "title")
        native: dict[str, Any] = {"choices": choices, "reject_once": offered.get("reject_once")}
        return RequestOpened(
            key, "question", headline(asked), "", (Question(asked, (*choices,), False, False),), native
        )
    lasting = [o for o in options if text(o, "kind") == "allow_always" and always in (None, text(o, "optionId"))]
    offered["allow_always"], grants = _narrowest(call, lasting)
    detail, title = input_of(call, told), text(call, "title")
    first = detail.partition("\n")[0]
    summary = title if has_input(call) and (first in title or text(call, "kind") != "execute") else f"{title}: {detail}"
    summary = detail if not title or title == detail else summary
    native = {**offered, "call": text(call, "toolCallId")}
    return RequestOpened(key, "approval", headline(summary), detail, native=native, grants=grants)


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
    if settlement.decision == "answer":
        option = table(request.native, "choices").get(settlement.answers[0][0])
    return CANCELLED if not option else {"outcome": {"outcome": "selected", "optionId": option}}


def _content(part: Any) -> str:
    if text(part, "type") == "diff":
        return "\n".join([text(part, "path"), *tools.diff(text(part, "oldText"), text(part, "newText"))])
    return text(part, "content", "text")
