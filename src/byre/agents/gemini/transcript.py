"""Gemini CLI's transcript. A message is written again, whole, each time that one of its tool calls moves on."""

from typing import Any

from msgspec import field, structs

from byre.agents import failures, tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, count, items, pretty, table, text, total
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage

_CONTEXT = "<session_context>"


class GeminiTranscript(TurnReader):
    silent_records = "header context $set info warning"
    other_records = "user gemini error $patch $rewindTo"
    marks_endings = False
    patience = 30.0

    message: str = ""  # The id of the newest.
    counted: bool = False
    calls: dict[str, bool] = field(default_factory=dict)  # Its tool calls, and whether each has its result.

    @classmethod
    def type_of(cls, record: Message) -> str:
        if "sessionId" in record:
            return "header"
        if words_of(at(record, "content")).startswith(_CONTEXT):
            return "context"
        return text(record, "type") or ("$patch" if at(record, "$set", "messages") else next(iter(record), ""))

    def read(self, record: Message) -> list[Fact]:
        words, when = words_of(record.get("displayContent") or record.get("content")), self.time_of(record)
        match self.type_of(record):
            case "user" if words and text(record, "id") != self.message:
                self.message = text(record, "id")
                return self._begin(words, when)
            case "user":  # Only this record has the result of a call that was denied.
                return self._unseen(results_of(record.get("content")))
            case "gemini":
                return self._answer(record, words, when)
            case "error" if self.open:
                return self._end(failures.failed(words.removeprefix("[").removesuffix("]"), when))
            case "info" if self.open and words == "Request cancelled.":
                return self._end(TurnEnded("interrupted"))
        return []

    def _answer(self, record: Message, words: str, when: float | None) -> list[Fact]:
        facts: list[Fact] = []
        if is_new := text(record, "id") != self.message:
            self.message, self.counted, self.calls = text(record, "id"), False, {}
            facts += self._work(when)
            facts += [Thinking(thought) for each in items(record, "thoughts") if (thought := text(each, "description"))]
        if is_new or (words and not self.reply and self.open):
            facts += self._say(words)
        if (tokens := table(record, "tokens")) and not self.counted:
            self.counted, taken = True, count(tokens, "input")
            spent = Usage(text(record, "model") or None, None, None, taken, total(tokens, "output", "thoughts"), taken)
            facts.append(Used(spent, adds=True))
        for call in items(record, "toolCalls"):
            if (key := text(call, "id")) not in self.calls:
                self.calls[key] = False
                facts.append(ToolCall(key, text(call, "name"), tools.describe(at(call, "args"))))
            facts += self._unseen([structs.replace(result, id=key) for result in results_of(at(call, "result"))[:1]])
        if self.open:
            self.ending = None if self.calls else TurnEnded("done")
        return facts

    def _unseen(self, results: list[ToolResult]) -> list[Fact]:
        unseen = [result for result in results if self.calls.get(result.id) is False]
        self.calls |= {result.id: True for result in unseen}
        return [*unseen]


def words_of(parts: Any) -> str:
    """A message's content is a string, or a list of the Gemini API's parts."""
    if isinstance(parts, str):
        return parts
    said = (part for part in items(parts) if not at(part, "thought"))
    return "".join("[image]" if at(part, "inlineData") else text(part, "text") for part in said)


def results_of(parts: Any) -> list[ToolResult]:
    responses = filter(None, (table(part, "functionResponse") for part in items(parts)))
    return [
        ToolResult(text(each, "id"), pretty(given.get("error") or given.get("output", given)), "error" in given)
        for each in responses
        for given in [table(each, "response")]
    ]
