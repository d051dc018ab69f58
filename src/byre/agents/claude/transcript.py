"""Claude Code's transcript: one record for each block of a message, among many records that are no messages."""

import re

from byre.agents.adapter import Message
from byre.agents.claude.messages import SYNTHETIC, chosen_model, input_tokens, tool_facts
from byre.agents.shapes import at, count, items, moment, number, prose, table, text
from byre.agents.turn_reader import TurnReader, only_tokens
from byre.model.facts import Fact, Handled, Settings, Steered, Thinking, TurnEnded, Used
from byre.model.usage import Usage

# From this version on, a terminal marks every finished turn. That beats the last message, after which
# more blocks may come, or a Stop hook of the user's may send the agent back to work.
_MARKS_TURNS = (2, 1, 242)
_PASTE = re.compile(r'\n{0,2}<pasted_content id="(\w+)">\n(.*?)\n?</pasted_content id="\1">\n?', re.DOTALL)
_STYLE = re.compile(r"\x1b\[[0-9;]*m")
_OUTPUTS = ("local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr")


class ClaudeTranscript(TurnReader):
    silent_records = "mode permission-mode cost-state file-history-snapshot api-request-route atis-latch"
    other_records = """user assistant system attachment summary progress last-prompt queue-operation custom-title
        ai-title tag agent-name agent-color agent-setting pr-link worktree-state attribution-snapshot
        content-replacement file-history-delta api-request api-request-blob api-request-shape
        call-started tools-used"""

    command: str = ""  # A slash command, until the next record shows whether the model gets it.
    message: str = ""  # The id of the newest message, whose records all repeat its usage.
    counted: int = 0  # Its output tokens so far.
    choosing: bool = False  # A model was picked from the menu, and the next message will name it.
    speaking: str = ""  # The id of the message that `reply` holds.

    def read(self, record: Message) -> list[Fact]:
        if record.get("isSidechain"):
            return only_tokens(self._usage(record)) if record.get("type") == "assistant" else []
        match text(record, "type"):
            case "user":
                return self._user(record)
            case "assistant":
                return self._assistant(record)
            case "system":
                return self._system(record)
            case "attachment" if text(record, "attachment", "type") == "queued_command":
                typed = text(record, "attachment", "commandMode") == "prompt" and _by_a_person(record["attachment"])
                return [Steered(_as_sent(prose(record["attachment"].get("prompt"))))] if typed else []
            case "permission-mode" if mode := text(record, "permissionMode"):
                return [Settings(permission_mode=mode)]
            case "cost-state" if (cost := number(record, "totalCostUSD")) is not None:
                return [Used(Usage(cost_usd=cost))]
        return []

    def _user(self, record: Message) -> list[Fact]:
        if results := tool_facts(table(record, "message")):
            return results
        words, when = prose(at(record, "message", "content")), moment(record, "timestamp")
        if not words or record.get("isCompactSummary"):
            return []
        if record.get("isMeta"):
            expands_command = self.command and not words.startswith("<local-command-caveat>")
            command, self.command = self.command, ""
            return self._begin(command, when) if expands_command else []
        if words.startswith("[Request interrupted by user") and "promptSource" not in record:
            return self._end(TurnEnded("interrupted"))
        if "promptSource" not in record and (facts := self._local(words)) is not None:
            return facts
        if words.startswith(("<command-name>", "<command-message>")):
            return self._local(words) or []
        self.command = ""
        mode = text(record, "permissionMode")
        settings: list[Fact] = [Settings(permission_mode=mode)] if mode else []
        typed = _by_a_person(record) and not words.startswith("<task-notification>")
        return [*self._begin(_as_sent(words) if typed else None, when), *settings]

    def _local(self, words: str) -> list[Fact] | None:
        """None unless the words record a slash or shell command, or its output."""
        if words.startswith(("<command-name>", "<command-message>")):
            self.command = _as_sent(f"{_inside(words, 'command-name')} {_inside(words, 'command-args')}").strip()
        elif words.startswith("<bash-input>"):
            self.command = f"!{_inside(words, 'bash-input')}"
        elif words.startswith(tuple(f"<{tag}>" for tag in _OUTPUTS)):
            command, self.command = self.command, ""
            output = _STYLE.sub("", "".join(_inside(words, tag) for tag in _OUTPUTS))
            choice = chosen_model(command, output)
            self.choosing |= choice == ""
            return [Handled(command, output)] * bool(command) + [Settings(choice, chosen=True)] * bool(choice)
        else:
            return None
        return []

    def _assistant(self, record: Message) -> list[Fact]:
        message, when = table(record, "message"), moment(record, "timestamp")
        if record.get("isApiErrorMessage"):
            limited, resets_at = record.get("error") == "rate_limit", number(record, "quotaLimits", "resetsAt")
            failure = TurnEnded("failed", "", prose(message.get("content")), limited, resets_at if limited else None)
            return [*self._work(when), *self._end(failure)]
        if message.get("model") == SYNTHETIC or not message:
            return []
        facts = [*self._work(when), *self._usage(record)]
        if self.choosing:
            self.choosing = False
            facts.append(Settings(text(message, "model") or None, chosen=True))
        for block in items(message, "content"):
            if thought := text(block, "thinking"):
                facts.append(Thinking(thought))
            elif words := text(block, "text"):
                facts += self._say(words, fresh=not self.message or self.speaking != self.message)
                self.speaking = self.message
        calls = tool_facts(message)
        stop = message.get("stop_reason")
        if not calls and stop != "tool_use" and not record.get("isAbortedMidStream"):
            self.ending = TurnEnded("done")
            if stop in ("end_turn", "stop_sequence") and prose(message.get("content")) and not _marks_turns(record):
                facts += self._end(self.ending)
        return facts + calls

    def _system(self, record: Message) -> list[Fact]:
        subtype = record.get("subtype")
        if subtype == "local_command":
            return self._local(text(record, "content")) or []
        # A Stop hook's objection is listed among the errors. With sub-agents at work the duration comes much later.
        stopped = subtype == "stop_hook_summary" and not (
            record.get("hookErrors") or record.get("hookAdditionalContext")
        )
        if self.open and (stopped or (subtype == "turn_duration" and self.ending)):
            return self._end(TurnEnded("done"))
        return []

    def _usage(self, record: Message) -> list[Fact]:
        identity, usage = text(record, "message", "id"), table(record, "message", "usage")
        taken, given = input_tokens(usage), count(usage, "output_tokens") or 0
        repeated = bool(identity) and identity == self.message
        more = given - self.counted if repeated else given
        self.message, self.counted = identity, given
        if taken is None or (repeated and more <= 0):
            return []
        used = Usage(
            model=text(record, "message", "model") or None,
            effort=text(record, "effort") or None,
            version=text(record, "version") or None,
            input_tokens=0 if repeated else taken,
            output_tokens=more,
            context_tokens=taken,
        )
        return [Used(used, adds=True, unpriced=True)]


def _marks_turns(record: Message) -> bool:
    version = tuple(map(int, re.findall(r"\d{1,9}", text(record, "version"))))
    return record.get("entrypoint") == "cli" and version >= _MARKS_TURNS


def _by_a_person(record: Message) -> bool:
    return text(record, "origin", "kind") in ("", "human")


def _as_sent(words: str) -> str:
    return _PASTE.sub(lambda paste: paste[2], words)


def _inside(words: str, tag: str) -> str:
    return words.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0]
