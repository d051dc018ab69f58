"""Pi's messages, which its transcript and its RPC events hold in one shape."""

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.shapes import count, items, number, prose, table, text, total
from byre.model.facts import Fact, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage

# Pi trims a message before it looks for "!", so only something that is no white space keeps it from being a command.
SHIELD = "\N{ZERO WIDTH SPACE}"


def calls(message: Message) -> list[Fact]:
    blocks = (block for block in items(message, "content") if text(block, "type") == "toolCall")
    return [
        ToolCall(text(block, "id"), text(block, "name"), tools.describe(block.get("arguments"))) for block in blocks
    ]


def result(message: Message) -> ToolResult:
    return ToolResult(text(message, "toolCallId"), prose(message.get("content")), message.get("isError") is True)


def used(message: Message) -> list[Fact]:
    usage = table(message, "usage")
    taken = total(usage, "input", "cacheRead", "cacheWrite")
    if not taken:
        return []
    spent = Usage(
        model=text(message, "model") or None,
        input_tokens=taken,
        output_tokens=count(usage, "output"),
        context_tokens=count(usage, "totalTokens"),
        cost_usd=number(usage, "cost", "total") or None,  # Pi writes 0 for a model whose price it does not know.
    )
    return [Used(spent, adds=True)]


def ending(message: Message) -> TurnEnded | None:
    """How the turn ends if this message of the agent's is its last. None if it asks for tools."""
    stop = message.get("stopReason")
    if stop == "aborted":
        return TurnEnded("interrupted")
    if stop == "error":
        return failures.failed(text(message, "errorMessage"), (number(message, "timestamp") or 0) / 1000)
    return None if stop == "toolUse" or calls(message) else TurnEnded("done")
