"""Codex's app-server protocol."""

from msgspec import field

from byre import __version__
from byre.agents import tools
from byre.agents.adapter import Message, Step
from byre.agents.codex import limits, permissions, requests
from byre.agents.jsonrpc import JsonRpc, key_of, notification, response
from byre.agents.shapes import at, count, items, pretty, prose, table, text
from byre.model.facts import (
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
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Used,
)
from byre.model.usage import Usage

_TOOLS = ("commandExecution", "fileChange", "mcpToolCall", "dynamicToolCall", "collabAgentToolCall", "webSearch")


class CodexAppServer(JsonRpc):
    opening: str = "thread/start"  # Or thread/resume, or thread/fork.
    parameters: Message = field(default_factory=dict)
    thread: str = ""
    in_turn: bool = False
    turn: str = ""  # Its id, once it has started.
    interrupted: bool = False  # Asked for before the turn had started.
    speaking: str = ""  # The id of the message whose words arrive in pieces.
    reply: str = ""
    edits: dict[str, str] = field(default_factory=dict)  # Those under way, by id.
    withheld: list[Message] = field(default_factory=list)  # Refusals that wait for their reasons to be taken.
    counted: int = 0  # The running total of tokens: a count is repeated whenever only the quota has changed.
    subagents: dict[str, int] = field(default_factory=dict)  # The same, by thread.
    resets_at: float | None = None

    def open(self) -> Step:
        return Step(send=[self._call("initialize", {"clientInfo": {"name": "byre", "version": __version__}})])

    def prompt(self, text: str) -> Step:
        self.in_turn = True
        return Step([TurnStarted(text)], [self._call("turn/start", self._input(text))])

    def interrupt(self) -> Step:
        self.interrupted = self.in_turn and not self.turn
        if not self.turn:
            return Step()
        return Step(send=[self._call("turn/interrupt", {"threadId": self.thread, "turnId": self.turn})])

    def settle(self, request: RequestOpened, settlement: Settlement) -> Step:
        answer = response(request.key, requests.result(request, settlement))
        if settlement.decision != "deny" or not settlement.reason or not self.turn:
            return Step(send=[answer])
        # A refusal has no field for a reason. It joins the turn as a message, and the refusal waits until it has.
        steer = self._call("turn/steer", self._input(settlement.reason) | {"expectedTurnId": self.turn})
        self.withheld.append(answer)
        return Step(send=[steer])

    def _input(self, words: str) -> Message:
        return {"threadId": self.thread, "input": [{"type": "text", "text": words}]}

    def _answered(self, method: str, result: Message) -> Step:
        if method == "initialize":
            return Step(send=[notification("initialized", {}), self._call(self.opening, self.parameters)])
        if method == self.opening:
            self.thread, self.parameters = text(result, "thread", "id"), {}
            return Step([*_described(result), Ready()] if self.thread else [LaunchFailed("codex opened no thread")])
        return self._release() if method == "turn/steer" else Step()

    def _refused(self, method: str, error: Message) -> Step:
        if method in ("initialize", self.opening):
            return Step([LaunchFailed(text(error, "message"))])
        if method == "turn/start":
            return Step(self._end(TurnEnded("failed", error=text(error, "message"))))
        return self._release() if method == "turn/steer" else Step()

    def _release(self) -> Step:
        return Step(send=[self.withheld.pop(0)] if self.withheld else [])

    def _asked(self, method: str, params: Message, key: str) -> Step | None:
        request = requests.opened(key, method, params, self.edits.get(text(params, "itemId"), ""))
        return Step([request]) if request else None

    def _notified(self, method: str, params: Message) -> Step:
        item = table(params, "item")
        # Sub-agents have threads of their own, of which only the requests and the tokens matter.
        if method == "serverRequest/resolved":
            return Step([RequestClosed(key_of(params.get("requestId")))])
        if item.get("type") == "fileChange" and method == "item/started":
            self.edits[text(item, "id")] = _input(item)
        elif method == "item/completed":
            self.edits.pop(text(item, "id"), None)
        if params.get("threadId", self.thread) != self.thread:
            return Step(self._subagent_usage(params) if method == "thread/tokenUsage/updated" else [])
        if method == "turn/started":
            began, self.in_turn, self.turn = not self.in_turn, True, text(params, "turn", "id")
            return self.interrupt() if self.interrupted else Step([TurnStarted(None)] if began else [])
        return Step(self._facts(method, params, item))

    def _facts(self, method: str, params: Message, item: Message) -> list[Fact]:
        match method:
            case "item/agentMessage/delta":
                fresh, self.speaking = self.speaking != text(params, "itemId"), text(params, "itemId")
                return [Text(text(params, "delta"), fresh)]
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta":
                return [Thinking(text(params, "delta"))]
            case "item/started" if item.get("type") in _TOOLS:
                return [ToolCall(text(item, "id"), text(item, "tool") or item["type"], _input(item))]
            case "item/completed" if item.get("type") in _TOOLS and item.get("status") == "declined":
                return [ToolResult(text(item, "id"), tools.DENIED, failed=True)]
            case "item/completed" if item.get("type") in _TOOLS:
                return [ToolResult(text(item, "id"), _output(item), item.get("status") == "failed")]
            case "item/completed" if item.get("type") in ("agentMessage", "plan"):
                self.reply = text(item, "text")
                return [Text(self.reply, fresh=True)] if self.reply and self.speaking != text(item, "id") else []
            case "turn/completed":
                return self._completed(table(params, "turn"))
            case "thread/tokenUsage/updated":
                return self._usage(table(params, "tokenUsage"))
            case "account/rateLimits/updated" if quotas := limits.quotas(table(params, "rateLimits")):
                self.resets_at = limits.reset_of(quotas)
                return [Used(Usage(quotas=quotas))]
        return []

    def _completed(self, turn: Message) -> list[Fact]:
        if turn.get("status") == "failed":
            return self._end(limits.failure(table(turn, "error"), self.resets_at))
        return self._end(
            TurnEnded("interrupted") if turn.get("status") == "interrupted" else TurnEnded("done", self.reply)
        )

    def _end(self, ending: TurnEnded) -> list[Fact]:
        facts: list[Fact] = [ending] if self.in_turn else []
        self.in_turn = self.interrupted = False
        self.turn = self.reply = self.speaking = ""
        self.edits = {}
        return facts

    def _usage(self, tokens: Message) -> list[Fact]:
        running, last = count(tokens, "total", "totalTokens") or 0, table(tokens, "last")
        # A resumed thread first repeats the last count of its earlier run.
        new, self.counted = bool(self.turn) and running != self.counted, running
        usage = Usage(
            input_tokens=count(last, "inputTokens") if new else None,
            output_tokens=count(last, "outputTokens") if new else None,
            context_tokens=count(last, "totalTokens"),
            context_window=count(tokens, "modelContextWindow"),
        )
        return [Used(usage, adds=True)]

    def _subagent_usage(self, params: Message) -> list[Fact]:
        thread, tokens = text(params, "threadId"), table(params, "tokenUsage")
        before, self.subagents[thread] = self.subagents.get(thread), count(tokens, "total", "totalTokens") or 0
        last = Usage(
            input_tokens=count(tokens, "last", "inputTokens"), output_tokens=count(tokens, "last", "outputTokens")
        )
        return [Used(last, adds=True)] if self.subagents[thread] != before else []


def _described(opened: Message) -> list[Fact]:
    model, profile = text(opened, "model") or None, table(opened, "activePermissionProfile")
    mode = permissions.spell(text(opened, "approvalPolicy"), text(opened, "sandbox", "type"), profile)
    version = text(opened, "thread", "cliVersion") or None
    return [
        Conversation(text(opened, "thread", "id"), text(opened, "thread", "path") or None),
        Settings(model, mode),
        Used(Usage(model=model, effort=text(opened, "reasoningEffort") or None, version=version)),
    ]


def _input(item: Message) -> str:
    if changes := items(item, "changes"):
        paths = ", ".join(text(change, "path") for change in changes)
        return "\n".join([paths, *map(_change, changes)])
    return text(item, "command") or text(item, "query") or text(item, "prompt") or tools.describe(item.get("arguments"))


def _change(change: Message) -> str:
    kind, moved = text(change, "kind", "type"), text(change, "kind", "move_path")
    heading = f"{kind} {text(change, 'path')}" + (f" -> {moved}" if moved else "")
    return f"{heading}\n{text(change, 'diff')}".rstrip("\n")


def _output(item: Message) -> str:
    told = text(item, "aggregatedOutput") or text(item, "error", "message") or prose(at(item, "result", "content"))
    return told or (pretty(item["result"]) if item.get("result") else "")
