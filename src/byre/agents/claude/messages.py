"""The parts of a message that Claude Code's transcript and stream have in common."""

from typing import Any

from byre.agents import tools
from byre.agents.adapter import Message
from byre.agents.shapes import items, prose, text, total
from byre.model.facts import Fact, ToolCall, ToolResult

SYNTHETIC = "<synthetic>"  # The model of a message that Claude Code wrote itself.
WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


def tool_facts(message: Message) -> list[Fact]:
    facts: list[Fact] = []
    for block in items(message, "content"):
        if text(block, "type") == "tool_use":
            facts.append(ToolCall(text(block, "id"), text(block, "name"), tools.describe(block.get("input"))))
        elif text(block, "type") == "tool_result":
            failed = block.get("is_error") is True
            facts.append(ToolResult(text(block, "tool_use_id"), prose(block.get("content")), failed))
    return facts


def input_tokens(usage: Any) -> int | None:
    return total(usage, "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def chosen_model(command: str, output: str) -> str | None:
    """What a /model command that succeeded was given, which is empty if it opened the menu."""
    name, _, model = command.partition(" ")
    return model.strip() if name == "/model" and output.startswith("Set model") else None
