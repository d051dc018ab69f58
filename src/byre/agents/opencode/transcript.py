"""A conversation of opencode or Kilo Code: one record for each message, with its parts."""

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.opencode.database import Database
from byre.agents.shapes import at, count, items, milliseconds, number, table, text, total
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Steered, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage

_PARTS = [
    "text",
    "reasoning",
    "tool",
    "file",
    "agent",
    "subtask",
    "compaction",
    "step-start",
    "step-finish",
    "patch",
    "snapshot",
    "retry",
]


class OpencodeTranscript(TurnReader):
    source = Database()
    other_records = "user assistant"
    marks_endings = False
    patience = 30.0

    after_tool: bool = False  # The agent goes on by itself, so a message from the user joins the turn.

    @classmethod
    def type_of(cls, record: Message) -> str:
        kinds = (text(part, "type") for part in items(record, "parts"))
        return next((f"{kind} part" for kind in kinds if kind not in _PARTS), text(record, "role"))

    @classmethod
    def time_of(cls, record: Message) -> float | None:
        return milliseconds(record, "time", "completed") or milliseconds(record, "time", "created")

    def read(self, record: Message) -> list[Fact]:
        if record.get("role") == "assistant":
            return self._answer(record)
        typed = [part for part in items(record, "parts") if not (at(part, "synthetic") or at(part, "ignored"))]
        images = ["[image]" for part in typed if text(part, "mime").startswith("image/")]
        if not (words := "\n".join([*filter(None, (text(part, "text") for part in typed)), *images])):
            return []
        return [Steered(words)] if self.open and self.after_tool else self._begin(words, self.time_of(record))

    def _answer(self, record: Message) -> list[Fact]:
        if record.get("summary") is True:  # It has compacted the conversation.
            return _used(record)
        facts, said, states = self._work(self.time_of(record)), False, []
        for part in items(record, "parts"):
            match text(part, "type"):
                case "text" if not (at(part, "synthetic") or at(part, "ignored")):
                    facts += self._say(text(part, "text"), fresh=not said)
                    said |= bool(text(part, "text"))
                case "reasoning" if thought := text(part, "text"):
                    facts.append(Thinking(thought))
                case "tool":
                    states.append(table(part, "state"))
                    facts += _tool(text(part, "callID"), text(part, "tool"), states[-1])
        facts += _used(record)
        # After a refusal it stops, unless it was told what to do instead or is set to go on.
        is_refused = any(text(state, "error").startswith("The user ") for state in states)
        self.after_tool, self.ending = bool(states) and not is_refused, TurnEnded("interrupted") if is_refused else None
        if error := table(record, "error"):
            failure = failures.failed(
                f"{count(error, 'data', 'statusCode') or ''} {text(error, 'data', 'message')}".strip()
            )
            return facts + self._end(
                TurnEnded("interrupted") if error.get("name") == "MessageAbortedError" else failure
            )
        if not states and text(record, "finish") not in ("", "tool-calls", "unknown"):
            return facts + self._end(TurnEnded("done"))
        return facts


def _tool(key: str, name: str, state: Message) -> list[Fact]:
    call, status = ToolCall(key, name, tools.describe(state.get("input"))), state.get("status")
    if status not in ("completed", "error"):
        return [call]
    return [call, ToolResult(key, text(state, "output") or text(state, "error"), status == "error")]


def _used(record: Message) -> list[Fact]:
    tokens = table(record, "tokens")
    if not (taken := (count(tokens, "input") or 0) + (total(table(tokens, "cache"), "read", "write") or 0)):
        return []
    spent = Usage(
        model=text(record, "modelID") or None,
        input_tokens=taken,
        output_tokens=total(tokens, "output", "reasoning"),
        context_tokens=taken,
        cost_usd=number(record, "cost") or None,  # It writes 0 for a model whose price it does not know.
    )
    return [Used(spent, adds=True)]
