"""Qwen Code's transcript. Its messages are the Gemini API's, and only its telemetry says how a request ended."""

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.gemini.transcript import results_of, words_of
from byre.agents.shapes import at, count, items, table, text, total
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Steered, Thinking, ToolCall, TurnEnded, Used
from byre.model.usage import Usage


class QwenTranscript(TurnReader):
    silent_records = "system"
    other_records = "user assistant tool_result"
    marks_endings = False

    # A message was not cut short if the model is known to have finished it. That is written before or after it.
    answered: bool = False
    is_last: bool = False  # The newest message calls no tool.

    def read(self, record: Message) -> list[Fact]:
        parts, when = items(record, "message", "parts"), self.time_of(record)
        if record.get("isSidechain"):
            return []
        match text(record, "type"):
            case "user" if record.get("subtype") == "mid_turn_user_message":
                self.answered = self.is_last = False
                return [Steered(text(record, "systemPayload", "displayText") or words_of(parts))]
            case "user":
                self.answered = self.is_last = False
                is_typed = text(record, "provenance") in ("", "real_user")
                return self._begin(words_of(parts) if is_typed else None, when)
            case "assistant":
                return self._answer(record, when)
            case "tool_result":
                return list(results_of(parts))
        return self._telemetry(table(record, "systemPayload", "uiEvent"), when)

    def _telemetry(self, event: Message, when: float | None) -> list[Fact]:
        if self.open and not event.get("subagent_name"):
            if event.get("event.name") == "qwen-code.api_response":
                is_awaited = self.is_last and self.ending is None
                self.answered, self.ending = not is_awaited, TurnEnded("done") if self.is_last else None
            elif event.get("event.name") == "qwen-code.api_error":  # It may try again.
                self.ending = failures.failed(text(event, "error_message"), when)
        return []

    def _answer(self, record: Message, when: float | None) -> list[Fact]:
        parts, usage = items(record, "message", "parts"), table(record, "usageMetadata")
        facts = self._work(when)
        facts += [Thinking(text(part, "text")) for part in parts if at(part, "thought") and text(part, "text")]
        facts += self._say(words_of(parts))
        calls = list(filter(None, (table(part, "functionCall") for part in parts)))
        facts += [ToolCall(text(call, "id"), text(call, "name"), tools.describe(call.get("args"))) for call in calls]
        if taken := count(usage, "promptTokenCount"):
            given, window = (
                total(usage, "candidatesTokenCount", "thoughtsTokenCount"),
                count(record, "contextWindowSize"),
            )
            model, version = text(record, "model") or None, text(record, "version") or None
            facts.append(Used(Usage(model, None, version, taken, given, taken, window), adds=True))
        self.ending = TurnEnded("done") if self.answered and not calls else None
        self.answered, self.is_last = False, not calls
        return facts
