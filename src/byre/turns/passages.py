"""Turning what an agent said into passages, and byre's own log of a turn."""

from collections.abc import Iterable

from msgspec import Struct, structs

from byre.agents.tools import is_denial
from byre.api.results import Passage
from byre.model.facts import Fact, Handled, Steered, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.words import Outcome


class TurnLog(Struct):
    """What byre saw of a turn. It stands in for a transcript that is late, lacks the turn, or does not exist."""

    session: str
    conversation: str | None
    started: float  # When it was handed over, or else when it failed.
    passages: list[Passage]


def ending(outcome: Outcome | None, error: str) -> list[Passage]:
    return [Passage("error", error or outcome, outcome=outcome)] if outcome and outcome != "done" else []


def passages_of(facts: Iterable[Fact], *, streamed: bool = False) -> list[Passage]:
    """A protocol gives a thought in pieces, so these are joined if the facts were `streamed`."""
    found: list[tuple[Passage, list[str]]] = []
    for fact in facts:
        continues = not fact.fresh if isinstance(fact, Text) else streamed and isinstance(fact, Thinking)
        for passage in _passages(fact):
            if continues and found and found[-1][0].role == passage.role:
                found[-1][1].append(passage.text)
            else:
                found.append((passage, [passage.text]))
    return [structs.replace(passage, text="".join(pieces)) for passage, pieces in found]


def _passages(fact: Fact) -> list[Passage]:
    match fact:
        case Handled(prompt, output) if output.strip():
            return [Passage("user", prompt), Passage("tool_result", output)]
        case TurnStarted(prompt) | Steered(prompt) | Handled(prompt) if prompt:
            return [Passage("user", prompt)]
        case Text(text):
            return [Passage("agent", text)]
        case Thinking(text):
            return [Passage("thinking", text)]
        case ToolCall(call, name, given):
            return [Passage("tool_call", given, name, call=call)]
        case ToolResult(call, output, failed=True):
            return [Passage("tool_result", output, call=call, outcome="failed", denied=is_denial(output))]
        case ToolResult(call, output):
            return [Passage("tool_result", output, call=call)]
        case TurnEnded(outcome, _, error):
            return ending(outcome, error)
    return []
