"""Copilot CLI's log of events. What it calls a turn is one answer of the model, with its tool calls."""

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, count, table, text
from byre.agents.turn_reader import TurnReader, only_tokens
from byre.model.facts import Fact, Steered, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage


class CopilotTranscript(TurnReader):
    silent_records = "session.start session.model_change session.shutdown"
    other_records = """user.message system.message system.notification assistant.turn_start assistant.turn_end abort
        assistant.message assistant.reasoning tool.execution_start tool.execution_complete tool.user_requested
        session.usage_record session.usage_checkpoint session.error session.resume session.info session.warning
        session.mode_changed session.permissions_changed session.plan_changed session.context_changed session.truncation
        session.compaction_start session.compaction_complete session.task_complete session.title_changed
        permission.requested permission.completed human_response.recorded hook.start hook.end skill.invoked
        subagent.started subagent.completed subagent.failed subagent.selected"""
    patience = 30.0

    @classmethod
    def folder_in(cls, record: Message) -> str | None:
        return text(record, "data", "context", "cwd") or None

    def read(self, record: Message) -> list[Fact]:
        data, when = table(record, "data"), self.time_of(record)
        if record.get("agentId") or data.get("parentToolCallId"):
            return only_tokens(_used(table(data, "usage")))
        match text(record, "type"):
            case "session.start":
                return [Used(Usage(version=text(data, "copilotVersion") or None))]
            case "session.usage_record":
                return _used(table(data, "usage"))
            case "user.message" if data.get("delivery") == "steering" and self.open:
                return [Steered(text(data, "content"))]
            case "user.message" if text(data, "source") in ("", "user"):
                return self._begin(text(data, "content"), when)
            case "assistant.turn_start":
                return self._work(when)
            case "assistant.message":
                thought = text(data, "reasoningText")
                facts = [*self._work(when), *[Thinking(thought)] * bool(thought), *self._say(text(data, "content"))]
                self.ending = None if data.get("toolRequests") else TurnEnded("done")
                return facts
            case "tool.execution_start":
                return [
                    ToolCall(text(data, "toolCallId"), text(data, "toolName"), tools.describe(data.get("arguments")))
                ]
            case "tool.execution_complete":
                output = text(data, "result", "content") or text(data, "error", "message")
                return [ToolResult(text(data, "toolCallId"), output, data.get("success") is False)]
            case "assistant.turn_end" if self.ending:
                return self._end(self.ending)
            case "abort":
                return self._end(TurnEnded("interrupted"))
            case "session.error" if self.open:
                return self._end(failures.failed(text(data, "message"), when))
        return []


def _used(usage: Message) -> list[Fact]:
    taken, given = count(usage, "inputTokens"), count(usage, "outputTokens")
    spent = Usage(text(usage, "model") or None, None, None, taken, given, taken, count(usage, "maxPromptTokens"))
    return [Used(spent, adds=True)] if at(usage, "inputTokens") else []
