"""Claude Code's stream-json protocol."""

import uuid

from byre.agents.adapter import Message, Protocol, Step
from byre.agents.claude import requests
from byre.agents.claude.messages import SYNTHETIC, WINDOWS, chosen_model, input_tokens, tool_facts
from byre.agents.shapes import count, items, number, prose, table, text, total
from byre.model.facts import (
    Background,
    Conversation,
    Fact,
    LaunchFailed,
    Ready,
    RequestClosed,
    RequestOpened,
    Settings,
    Settlement,
    Text,
    Thinking,
    TurnEnded,
    TurnStarted,
    Used,
    UsedInAll,
    WorksIn,
)
from byre.model.usage import Quota, Usage

OPTIONS = (
    *("--print", "--input-format", "stream-json", "--output-format", "stream-json"),
    *("--verbose", "--include-partial-messages", "--permission-prompt-tool", "stdio"),
)
_INPUT_COUNTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeStream(Protocol):
    conversation: str = ""  # Claude Code names it only once a turn begins, so the launch chooses it where it can.
    ready: bool = False
    in_turn: bool = False
    sent: str = ""  # The id of byre's message, while its turn is open.
    command: str = ""  # The start of that message, if it may be a command.
    interrupted: bool = False
    streaming: str = ""  # The id of the message whose words arrive in pieces.
    spoken: bool = False  # Some of them have.
    model: str = ""
    limited: bool = False
    resets_at: float | None = None

    def open(self) -> Step:
        return Step(send=[_control("initialize", "initialize")])

    def prompt(self, text: str) -> Step:
        self.in_turn, self.sent, self.command = True, str(uuid.uuid4()), text[:200] if text.startswith("/") else ""
        message = {"type": "user", "uuid": self.sent, "message": {"role": "user", "content": text}}
        return Step([TurnStarted(text)], [message])

    def interrupt(self) -> Step:
        if not self.in_turn:
            return Step()
        self.interrupted = True
        return Step(send=[_control("interrupt", str(uuid.uuid4()))])

    def settle(self, request: RequestOpened, settlement: Settlement) -> Step:
        return Step(send=[_response(request.key, "success", response=requests.decision(request, settlement))])

    def receive(self, message: Message) -> Step:
        if message.get("parent_tool_use_id"):
            return Step()  # A sub-agent's words. Its requests come without this mark.
        match text(message, "type"):
            case "control_request":
                return _asked(text(message, "request_id"), table(message, "request"))
            case "control_cancel_request":
                return Step([RequestClosed(text(message, "request_id"))])
            case "control_response" if text(message, "response", "request_id") == "initialize":
                return Step(self._greeted(table(message, "response")))
            case "system":
                return Step(self._system(message))
            case "stream_event":
                # Claude Code drops an interrupt that overtakes the start of its turn.
                ignored = self.interrupted and text(message, "event", "type") == "message_start"
                return Step(self._piece(table(message, "event")), self.interrupt().send if ignored else [])
            case "assistant":
                return Step(self._assistant(message))
            case "user":
                return Step(tool_facts(table(message, "message")))
            case "rate_limit_event":
                return Step(self._limits(table(message, "rate_limit_info")))
            case "result":
                return Step(self._result(message))
        return Step()

    def _greeted(self, response: Message) -> list[Fact]:
        if response.get("subtype") == "error":
            return [LaunchFailed(text(response, "error"))]
        self.ready = True
        return [Conversation(self.conversation), Ready()] if self.conversation else [Ready()]

    def _system(self, message: Message) -> list[Fact]:
        mode = text(message, "permissionMode") or None
        match text(message, "subtype"):
            case "init":
                self.model = text(message, "model")
                usage = Usage(model=self.model or None, version=text(message, "claude_code_version") or None)
                return [
                    *self._follow(message),
                    Settings(self.model or None, mode),
                    Used(usage),
                    WorksIn(text(message, "cwd")),
                ]
            case "status" if mode:
                return [Settings(permission_mode=mode)]
            case "background_tasks_changed":
                return [Background(tuple(text(task, "description") for task in items(message, "tasks")))]
        return []

    def _follow(self, message: Message) -> list[Fact]:
        named = text(message, "session_id")
        if named in ("", self.conversation):
            return []
        self.conversation = named
        return [Conversation(named)]

    def _work(self) -> list[Fact]:
        began, self.in_turn = not self.in_turn, True
        return [TurnStarted(None)] if began else []

    def _piece(self, event: Message) -> list[Fact]:
        if event.get("type") == "message_start":
            self.streaming, self.spoken = text(event, "message", "id"), False
            return self._work()
        if words := text(event, "delta", "text"):
            fresh, self.spoken = not self.spoken, True
            return [Text(words, fresh)]
        thought = text(event, "delta", "thinking")
        return [Thinking(thought)] if thought else []

    def _assistant(self, record: Message) -> list[Fact]:
        message, facts = table(record, "message"), self._work()
        if record.get("error"):
            self.limited = record["error"] == "rate_limit"
            return facts
        if text(message, "id") != self.streaming and (words := prose(message.get("content"))):
            facts.append(Text(words, fresh=True))
        if message.get("model") != SYNTHETIC and (context := input_tokens(message.get("usage"))):
            facts.append(Used(Usage(context_tokens=context)))
        return facts + tool_facts(message)

    def _limits(self, limits: Message) -> list[Fact]:
        self.resets_at = number(limits, "resetsAt") if limits.get("status") == "rejected" else None
        windows = table(limits, "unifiedWindows") or {text(limits, "rateLimitType"): limits}
        quotas = tuple(
            Quota(WINDOWS.get(name, name), used * 100, number(window, "resetsAt"))
            for name, window in windows.items()
            if (used := number(window, "utilization")) is not None
        )
        return [Used(Usage(quotas=quotas))] if quotas else []

    def _result(self, result: Message) -> list[Fact]:
        error = text(result, "result") or "; ".join(map(text, items(result, "errors"))) or text(result, "subtype")
        if not self.ready:
            return [LaunchFailed(error)]
        facts = [*self._follow(result), *self._usage(result)]
        if not self.in_turn or self._is_anothers(result):
            return facts
        if text(result, "terminal_reason").startswith("aborted") or (self.interrupted and _failed(result)):
            ending = TurnEnded("interrupted")
        elif _failed(result):
            ending = TurnEnded("failed", "", error, self.limited, self.resets_at if self.limited else None)
        else:
            ending = TurnEnded("done", text(result, "result"))
        self.in_turn = self.interrupted = self.limited = False
        if model := chosen_model(self.command, ending.reply):
            facts.append(Settings(model, chosen=True))
        self.sent = self.command = ""
        return [*facts, ending]

    def _is_anothers(self, result: Message) -> bool:
        """Whether this ends a turn that the agent began by itself while byre's message, still unread, was under way."""
        own_accord = text(result, "origin", "kind") not in ("", "human")
        took = [result.get("user_message_uuid"), *items(result, "user_message_uuids")]
        return bool(self.sent) and own_accord and self.sent not in took

    def _usage(self, result: Message) -> list[Fact]:
        usage = result.get("usage")
        turn = Usage(input_tokens=input_tokens(usage), output_tokens=count(usage, "output_tokens"))
        window = count(result, "modelUsage", self.model, "contextWindow")
        models = table(result, "modelUsage").values()  # Only these include what sub-agents used.
        totals = Usage(
            input_tokens=sum(total(used, *_INPUT_COUNTS) or 0 for used in models),
            output_tokens=sum(count(used, "outputTokens") or 0 for used in models),
        )
        return [
            Used(turn, adds=True),
            UsedInAll(totals),
            Used(Usage(context_window=window, cost_usd=number(result, "total_cost_usd"))),
        ]


def _failed(result: Message) -> bool:
    return result.get("is_error") is True or result.get("subtype") != "success"


def _asked(key: str, request: Message) -> Step:
    if request.get("subtype") == "can_use_tool":
        return Step([requests.opened(key, request)])
    return Step(send=[_response(key, "error", error=f"byre does not support {text(request, 'subtype')}")])


def _control(subtype: str, key: str) -> Message:
    return {"type": "control_request", "request_id": key, "request": {"subtype": subtype}}


def _response(key: str, subtype: str, **fields: object) -> Message:
    return {"type": "control_response", "response": {"subtype": subtype, "request_id": key, **fields}}
