"""Cline's transcript: one JSON document, which it writes anew after each answer of the model."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from byre.agents import failures, foreign_json, tools
from byre.agents.adapter import Message
from byre.agents.shapes import at, count, items, milliseconds, number, pretty, prose, table, text
from byre.agents.sources import Listed, MessageList, Stamp
from byre.agents.turn_reader import TurnReader
from byre.keeper.wire import LONGEST_LINE
from byre.model.facts import Fact, Steered, Thinking, ToolCall, ToolResult, TurnEnded, Used
from byre.model.usage import Usage

_WRAPPING = re.compile(r"\A<user_(?:input|command)\b[^>]*>|</user_(?:input|command)>")


class Document(MessageList):
    def messages(self, path: Path, since: int) -> Iterator[Listed]:
        return iter(_messages(path, self.stamp(path)))

    def messages_backward(self, path: Path) -> Iterator[Listed]:
        return reversed(_messages(path, self.stamp(path)))


@functools.lru_cache(4)
def _messages(path: Path, stamp: Stamp | None) -> list[Listed]:
    if stamp and stamp.size > LONGEST_LINE:
        raise OSError(f"it is larger than {LONGEST_LINE >> 20} MiB")
    if not isinstance(messages := at(foreign_json.parse(path.read_bytes()), "messages"), list):
        raise OSError("it is damaged, or only half written")
    return [Listed(count(message, "ts") or 0, table(message)) for message in messages]


class ClineTranscript(TurnReader):
    source = Document()
    other_records = "user assistant"

    after_tool: bool = False

    @classmethod
    def type_of(cls, record: Message) -> str:
        return text(record, "role")

    @classmethod
    def time_of(cls, record: Message) -> float | None:
        return milliseconds(record, "ts")

    def read(self, record: Message) -> list[Fact]:
        words, when, shown_as = (
            prose(record.get("content")),
            self.time_of(record),
            at(record, "metadata", "displayRole"),
        )
        if shown_as == "error":
            return self._end(failures.failed(words, when))
        if shown_as:
            return []
        if record.get("role") == "assistant":
            return self._answer(record, words, when)
        if results := [_result(block) for block in items(record, "content") if text(block, "type") == "tool_result"]:
            self.after_tool = True
            return list(results)
        prompt, steers, self.after_tool = _WRAPPING.sub("", words), self.open and self.after_tool, False
        return [Steered(prompt)] if steers else self._begin(prompt, when)

    def rest(self) -> list[Fact]:
        self.after_tool = False
        return super().rest()

    def _answer(self, record: Message, words: str, when: float | None) -> list[Fact]:
        blocks, metrics, self.after_tool = items(record, "content"), table(record, "metrics"), False
        facts = [*self._work(when), *(Thinking(thought) for block in blocks if (thought := text(block, "thinking")))]
        facts += self._say(words)
        if taken := count(metrics, "inputTokens"):
            model, given = text(record, "modelInfo", "id") or None, count(metrics, "outputTokens")
            facts.append(
                Used(Usage(model, None, None, taken, given, taken, None, number(metrics, "cost") or None), adds=True)
            )
        calls: list[Fact] = [
            ToolCall(text(block, "id"), text(block, "name"), tools.describe(block.get("input")))
            for block in blocks
            if text(block, "type") == "tool_use"
        ]
        return facts + (calls or self._end(TurnEnded("done")))


def _result(block: Message) -> ToolResult:
    content = block.get("content") or ""
    output = "\n".join(text(each, "result") or text(each, "error") or text(each, "text") for each in items(content))
    return ToolResult(
        text(block, "tool_use_id"), output if items(content) else pretty(content), block.get("is_error") is True
    )
