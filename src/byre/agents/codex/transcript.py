"""Codex's rollout. The user's words come from its events, because what goes to the model is mixed with context."""

import re

from byre.agents import foreign_json, tools
from byre.agents.adapter import Message
from byre.agents.codex import limits, permissions
from byre.agents.shapes import count, moment, prose, table, text
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Settings, Steered, Thinking, ToolCall, ToolResult, TurnEnded, Used, WorksIn
from byre.model.usage import Usage

_FAILED = re.compile(r"^(Process exited with code|Exit code:) (?!0$)|aborted by user|rejected by user", re.MULTILINE)


class CodexTranscript(TurnReader):
    silent_records = "session_meta turn_context"
    other_records = "event_msg response_item compacted token_usage_record world_state"

    bracketed: bool = False  # The open turn began with a record, and so will end with one. Old rollouts have neither.
    counted: int = 0  # The running total of tokens: a count is repeated whenever only the quota has changed.
    resets_at: float | None = None

    @classmethod
    def folder_in(cls, record: Message) -> str | None:
        return text(record, "payload", "cwd") or None

    def read(self, record: Message) -> list[Fact]:
        payload, when = table(record, "payload"), moment(record, "timestamp")
        match text(record, "type"):
            case "event_msg":
                return self._event(payload, when)
            case "response_item":
                return self._item(payload, when)
            case "turn_context":
                effort = text(payload, "effort") or None
                usage = Usage(model=text(payload, "model") or None, effort=effort)
                return [_settings(payload), Used(usage), WorksIn(text(payload, "cwd"))]
            case "session_meta" if version := text(payload, "cli_version"):
                return [Used(Usage(version=version))]
        return []

    def _event(self, event: Message, when: float | None) -> list[Fact]:
        match text(event, "type"):
            case "task_started":
                # The turn is announced with its prompt, which comes a few records later.
                facts = self.rest()
                self.open, self.bracketed = False, True
                return facts
            case "user_message":
                return self._prompt(text(event, "message") or "[image]", when)
            case "item_completed" if text(event, "item", "type") == "UserMessage":
                return self._prompt(prose(event["item"].get("content")), when)
            case "error" if self.open:
                self.ending = limits.failure(event, self.resets_at)
            case "task_complete":
                done = TurnEnded("done", text(event, "last_agent_message"))
                noted = self.ending if self.ending and self.ending.outcome == "failed" and not done.reply else done
                error = table(event, "error")
                return self._close(limits.failure(error, self.resets_at) if error else noted, when)
            case "turn_aborted":
                return self._close(TurnEnded("interrupted"), when)
            case "token_count":
                return self._usage(event)
        return []

    def _prompt(self, words: str, when: float | None) -> list[Fact]:
        return [Steered(words)] if self.open and self.bracketed else self._begin(words, when)

    def _close(self, ending: TurnEnded, when: float | None) -> list[Fact]:
        unannounced = self._begin(None, when) if self.bracketed and not self.open else []
        self.bracketed = False
        return [*unannounced, *self._end(ending)]

    def rest(self) -> list[Fact]:
        self.bracketed = self.bracketed and not self.open
        return super().rest()

    def _item(self, item: Message, when: float | None) -> list[Fact]:
        match text(item, "type"):
            case "message" if item.get("role") == "assistant":
                facts = [*self._work(when), *self._say(prose(item.get("content")))]
                self.ending = TurnEnded("done")
                return facts
            case "reasoning" if thought := prose(item.get("summary")):
                return [*self._work(when), Thinking(thought)]
            case "function_call" | "custom_tool_call":
                return [*self._work(when), ToolCall(text(item, "call_id"), text(item, "name"), _input(item))]
            case "function_call_output" | "custom_tool_call_output":
                output = prose(item.get("output"))
                failed = bool(_FAILED.search(output[:500].partition("Output:")[0]))
                return [ToolResult(text(item, "call_id"), output, failed)]
        return []

    def _usage(self, event: Message) -> list[Fact]:
        facts: list[Fact] = []
        if quotas := limits.quotas(table(event, "rate_limits")):
            self.resets_at = limits.reset_of(quotas)
            facts.append(Used(Usage(quotas=quotas)))
        running, last = (
            count(event, "info", "total_token_usage", "total_tokens"),
            table(event, "info", "last_token_usage"),
        )
        if running and running != self.counted:
            self.counted = running
            usage = Usage(
                input_tokens=count(last, "input_tokens"),
                output_tokens=count(last, "output_tokens"),
                context_tokens=count(last, "total_tokens"),
                context_window=count(event, "info", "model_context_window"),
            )
            facts.append(Used(usage, adds=True))
        return facts


def _settings(context: Message) -> Settings:
    policy, sandbox = text(context, "approval_policy"), text(context, "sandbox_policy", "type")
    mode = permissions.spell(policy, sandbox, table(context, "active_permission_profile"))
    return Settings(text(context, "model") or None, mode)


def _input(call: Message) -> str:
    arguments = foreign_json.parse(text(call, "arguments").encode())
    return (text(call, "arguments") or text(call, "input")) if arguments is None else tools.describe(arguments)
