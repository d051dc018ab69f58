"""Grok Build's transcript: the updates of the Agent Client Protocol, and a few of its own."""

from byre.agents import failures, tools
from byre.agents.acp import tool_calls
from byre.agents.adapter import Message
from byre.agents.shapes import at, count, milliseconds, number, prose, table, text
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Text, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage


class GrokTranscript(TurnReader):
    other_records = """user_message_chunk agent_message_chunk agent_thought_chunk tool_call tool_call_update plan
        turn_completed retry_state current_mode_update hook_execution session_recap task_backgrounded task_completed
        subagent_spawned subagent_finished auto_compact_started auto_compact_completed compaction_checkpoint
        rewind_marker"""
    patience = 30.0

    prompt: int | None = None  # Its number. A prompt with an image is several records.
    speaking: bool = False

    @classmethod
    def type_of(cls, record: Message) -> str:
        return text(record, "params", "update", "sessionUpdate")

    @classmethod
    def time_of(cls, record: Message) -> float | None:
        return milliseconds(record, "params", "_meta", "agentTimestampMs") or number(record, "timestamp")

    def read(self, record: Message) -> list[Fact]:
        update, when = table(record, "params", "update"), self.time_of(record)
        words, key = prose([update.get("content")]), text(update, "toolCallId")
        was_speaking, self.speaking = self.speaking, False
        match self.type_of(record):
            case "user_message_chunk" if not self.open or count(update, "_meta", "promptIndex") != self.prompt:
                self.prompt = count(update, "_meta", "promptIndex")
                return self._begin(None if at(update, "_meta", "hideFromScrollback") else words, when)
            case "agent_message_chunk" if was_speaking:
                self.speaking, self.reply = True, self.reply + words
                return [Text(words)]
            case "agent_message_chunk":
                self.speaking = True
                return [*self._work(when), *self._say(words)]
            case "agent_thought_chunk":
                return [*self._work(when), Thinking(words)]
            case "tool_call":
                return [*self._work(when), ToolCall(key, text(update, "title"), tools.describe(update.get("rawInput")))]
            case "tool_call_update" if (status := update.get("status")) in ("completed", "failed"):
                output = text(update, "rawOutput", "output_for_prompt") or tool_calls.output_of(update)
                return [ToolResult(key, output, status == "failed")]
            case "turn_completed":
                return [*_used(table(update, "usage")), *self._end(_ending(update, when))]
        return []


def _ending(update: Message, when: float | None) -> TurnEnded:
    if (stop := text(update, "stop_reason")) in ("end_turn", "cancelled"):
        return TurnEnded("done" if stop == "end_turn" else "interrupted")
    return failures.failed(text(update, "agent_result") or f"the agent stopped: {stop}", when)


def _used(usage: Message) -> list[Fact]:
    model = next(iter(table(usage, "modelUsage")), None)
    spent = Usage(model, input_tokens=count(usage, "inputTokens"), output_tokens=count(usage, "outputTokens"))
    return [Used(spent, adds=True)] if usage else []
