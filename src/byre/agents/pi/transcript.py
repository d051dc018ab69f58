"""The transcript of Pi and of OMP: one record for each whole message."""

import re

from byre.agents.adapter import Message
from byre.agents.pi import messages
from byre.agents.shapes import items, moment, prose, table, text
from byre.agents.turn_reader import TurnReader
from byre.model.facts import Fact, Handled, Settings, Steered, Thinking, Used
from byre.model.usage import Usage

# After an overflow or any other error Pi may try again by itself, and no record says that it has given up.
_REFUSED = re.compile(r"40[0-4]\b(?!.*(too long|too large|context|token))", re.IGNORECASE | re.DOTALL)


class PiTranscript(TurnReader):
    silent_records = "session model_change thinking_level_change"
    other_records = """message compaction branch_summary custom custom_message label session_info title title_change
        mode_change service_tier_change session_init ttsr_injection"""

    after_tool: bool = False  # The newest message is a tool's result, so the next from the user joins the turn.

    def read(self, record: Message) -> list[Fact]:
        match text(record, "type"):
            case "message":
                return self._message(table(record, "message"), moment(record, "timestamp"))
            case "model_change" if record.get("role", "default") == "default":
                named = "/".join(filter(None, [text(record, "provider"), text(record, "modelId")]))
                return [Settings(model=model)] if (model := named or text(record, "model")) else []
            case "thinking_level_change" if effort := text(record, "thinkingLevel"):
                return [Used(Usage(effort=effort))]
            case "session":
                return self.rest()
        return []

    def _message(self, message: Message, when: float | None) -> list[Fact]:
        match text(message, "role"):
            case "user":
                words = prose(message.get("content")).removeprefix(messages.SHIELD)
                if self.open and self.after_tool:
                    return [Steered(words)]
                self.after_tool = False
                return self._begin(words, when)
            case "assistant":
                self.after_tool = False
                return self._assistant(message, when)
            case "toolResult":
                self.after_tool = True
                return [messages.result(message)]
            case "bashExecution":
                return [Handled(f"!{text(message, 'command')}", text(message, "output"))]
        return []

    def _assistant(self, message: Message, when: float | None) -> list[Fact]:
        facts = self._work(when)
        facts += [Thinking(thought) for block in items(message, "content") if (thought := text(block, "thinking"))]
        facts += [*self._say(prose(message.get("content"))), *messages.calls(message), *messages.used(message)]
        self.ending = messages.ending(message)
        if self.ending and (self.ending.outcome != "failed" or _REFUSED.match(self.ending.error)):
            facts += self._end(self.ending)
        return facts
