"""The transcripts that byre keeps for an agent whose own it cannot read: one line for each turn."""

from datetime import UTC, datetime
from typing import TypeVar

from msgspec import structs

from byre.agents.adapter import Adapter, Message, TranscriptReader
from byre.agents.shapes import at, items, text
from byre.model.facts import Fact, Text, Thinking, ToolCall, ToolResult, TurnEnded, TurnStarted
from byre.model.turn import Turn

_Adapter = TypeVar("_Adapter", bound=Adapter)


def record_of(turn: Turn, started: float, folder: str, passages: list[Message]) -> Message:
    stamp = datetime.fromtimestamp(started, UTC).isoformat()
    ending = {"ended": turn.ended, "outcome": turn.outcome, "error": turn.error}
    return {"type": "turn", "timestamp": stamp, "cwd": folder, "passages": passages, **ending}


class RecordedTranscript(TranscriptReader):
    other_records = "turn"

    def read(self, record: Message) -> list[Fact]:
        facts = [fact for passage in items(record, "passages") for fact in self._facts(passage, record)]
        outcome = record.get("outcome")
        ending = TurnEnded(outcome if outcome in ("failed", "interrupted") else "done", error=text(record, "error"))
        return [*facts, ending] if facts else []

    def _facts(self, passage: Message, record: Message) -> list[Fact]:
        words, call = text(passage, "text"), text(passage, "call")
        facts: dict[str, Fact] = {
            "user": TurnStarted(words, self.time_of(record)),
            "agent": Text(words, fresh=True),
            "thinking": Thinking(words),
            "tool_call": ToolCall(call, text(passage, "tool"), words),
            "tool_result": ToolResult(call, words, at(passage, "outcome") == "failed"),
        }
        return [facts[role]] if (role := text(passage, "role")) in facts else []


class Recorded(Adapter, frozen=True):
    reader = RecordedTranscript


RECORDED = Recorded("", transcript_files="turns/{id}.jsonl", transcript_depth=0)


def in_folder(adapter: _Adapter, folder: str) -> _Adapter:
    return structs.replace(adapter, store_folder=folder)


def readable(adapter: Adapter) -> Adapter:
    """The adapter through which its past conversations are read."""
    return in_folder(RECORDED, adapter.store_folder) if adapter.is_recorded else adapter
