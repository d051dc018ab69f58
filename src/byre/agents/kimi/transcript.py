"""Kimi Code's wire log. It has each message in several forms, of which the events of its loop are read."""

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, count, milliseconds, prose, table, text, total
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Steered, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage

# Whole families of records that say nothing which byre shows.
_FAMILIES = """agent. config. file_history. full_compaction. goal. interaction. llm. mcp. permission. plan_mode. plugin.
    profile. prompt. runtime. task. token_counting. tools."""


class KimiTranscript(TurnReader):
    silent_records = "metadata runtime. profile. permission. config. plugin."
    other_records = f"""{_FAMILIES} turn.prompt turn.steer turn.cancel turn.ended turn.step.interrupted
        turn.step.retrying usage.record context.append_message context.append_loop_event
        context.apply_compaction context.undo forked"""
    patience = 30.0

    speaking: bool = False

    @classmethod
    def type_of(cls, record: Message) -> str:
        family = text(record, "type").partition(".")[0] + "."
        return family if family in _FAMILIES.split() else text(record, "type")

    @classmethod
    def time_of(cls, record: Message) -> float | None:
        return milliseconds(record, "time") or milliseconds(record, "created_at")

    def read(self, record: Message) -> list[Fact]:
        is_typed = text(record, "origin", "kind") == "user"
        match text(record, "type"):
            case "turn.prompt":
                return self._begin(prose(record.get("input")) if is_typed else None, self.time_of(record))
            case "turn.steer" if is_typed:
                return [Steered(prose(record.get("input")))]
            case "context.append_loop_event":
                return self._event(table(record, "event"), self.time_of(record))
            case "usage.record":
                taken = total(table(record, "usage"), "inputOther", "inputCacheRead", "inputCacheCreation")
                spent = Usage(input_tokens=taken, output_tokens=count(record, "usage", "output"), context_tokens=taken)
                return [Used(spent, adds=True)]
            case "llm.request" if model := text(record, "model"):
                return [Used(Usage(model=model))]
            case "turn.ended" if (reason := text(record, "reason")) in ("completed", "cancelled"):
                return self._end(TurnEnded("done" if reason == "completed" else "interrupted"))
            case "turn.ended":
                error = text(record, "error", "message") or f"the agent stopped: {text(record, 'reason')}"
                return self._end(failures.failed(error, self.time_of(record)))
        return []

    def _event(self, event: Message, when: float | None) -> list[Fact]:
        was_speaking, self.speaking, key = self.speaking, False, text(event, "toolCallId")
        match text(event, "type"):
            case "content.part" if thought := text(event, "part", "think"):
                return [*self._work(when), Thinking(thought)]
            case "content.part":
                self.speaking = True
                return [*self._work(when), *self._say(text(event, "part", "text"), fresh=not was_speaking)]
            case "tool.call":
                return [*self._work(when), ToolCall(key, text(event, "name"), tools.describe(event.get("args")))]
            case "tool.result":
                return [ToolResult(key, prose(at(event, "result", "output")), at(event, "result", "isError") is True)]
        return []
