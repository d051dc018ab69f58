"""The client's side of the Agent Client Protocol. It offers no files and no terminal: the agent uses its own."""

from msgspec import field

from byre import __version__
from byre.agents import failures, tools
from byre.agents.acp import tool_calls
from byre.agents.adapter import Message, Step
from byre.agents.jsonrpc import JsonRpc, notification, response
from byre.agents.shapes import at, count, items, number, table, text, total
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
    Unknown,
    Used,
)
from byre.model.usage import Usage

_OPENINGS = ("session/new", "session/load", "session/resume", "session/fork")
_KNOWN_UPDATES = """user_message_chunk agent_message_chunk agent_thought_chunk tool_call tool_call_update plan
    plan_update plan_removed available_commands_update session_info_update"""
_CHOOSERS = ("session/set_config_option", "session/set_model", "session/set_mode")


class AcpClient(JsonRpc):
    cwd: str = ""
    session: str = ""  # Before the handshake, the one to continue.
    fork: bool = False
    counts: bool = True  # Tokens are taken from here, and not from a transcript.
    always: str | None = None  # See `Definition.acp_always`.
    approves: bool = False  # Every approval is given at once, and only questions are passed on.
    wanted: dict[str, str] = field(default_factory=dict)  # The "model" and the "mode", until each is set.
    current: dict[str, str] = field(default_factory=dict)  # Both, as far as they are known.
    options: dict[str, str] = field(default_factory=dict)  # The ids of the agent's options for them, if it has such.
    loads: bool = False  # The agent can take up an earlier conversation.
    ready: bool = False
    in_turn: bool = False
    interrupted: bool = False
    command: str = ""  # What the open turn's message looks like, until the agent has shown any sign of work.
    commands: list[str] = field(default_factory=list)  # Those that it says it has.
    speaking: str | None = None  # The id of the message whose words arrive in pieces; it may be empty.
    announced: set[str] = field(default_factory=set)  # Tool calls that are under way.
    denied: set[str] = field(default_factory=set)  # Those of them that have had their result from byre.
    inputs: dict[str, str] = field(default_factory=dict)  # Of those that are not, as far as they have been told.
    asking: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # For refusals in this turn.

    @property
    def can_resume(self) -> bool:
        return self.loads

    def open(self) -> Step:
        client = {"name": "byre", "version": __version__}
        return Step(
            send=[self._call("initialize", {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client})]
        )

    def prompt(self, text: str) -> Step:
        self.in_turn, self.command = True, text.split()[0][:200] if text.startswith("/") else ""
        return Step([TurnStarted(text)], [self._prompt(text)])

    def interrupt(self) -> Step:
        if not self.in_turn:
            return Step()
        asking, self.asking, self.reasons, self.interrupted = self.asking, [], [], True
        withdrawn = [response(key, tool_calls.CANCELLED) for key in asking]
        cancel = notification("session/cancel", {"sessionId": self.session})
        return Step([RequestClosed(key) for key in asking], [cancel, *withdrawn])

    def settle(self, request: RequestOpened, settlement: Settlement) -> Step:
        self.asking = [key for key in self.asking if key != request.key]
        if settlement.decision == "deny" and settlement.reason:
            self.reasons.append(settlement.reason)
        facts: list[Fact] = []
        # Some agents never mention a denied call again.
        if settlement.decision == "deny" and (call := text(request.native, "call")) in self.announced:
            self.denied.add(call)
            facts.append(ToolResult(call, tools.DENIED, failed=True))
        return Step(facts, [response(request.key, self._outcome(request, settlement))])

    def _outcome(self, request: RequestOpened, settlement: Settlement) -> Message:
        return tool_calls.outcome(request, settlement)

    def _prompt(self, words: str) -> Message:
        self.speaking = None
        return self._call("session/prompt", {"sessionId": self.session, "prompt": [{"type": "text", "text": words}]})

    def _answered(self, method: str, result: Message) -> Step:
        if method == "initialize":
            return self._open_session(result)
        if method in _OPENINGS:
            self.session = text(result, "sessionId") or self.session
            known = {"model": text(result, "models", "currentModelId"), "mode": text(result, "modes", "currentModeId")}
            self.current = {name: value for name, value in known.items() if value}
            self._read_options(result)
            return self._choose()
        if method in _CHOOSERS:
            return self._choose()
        return self._stopped(result) if method == "session/prompt" else Step()

    def _refused(self, method: str, error: Message) -> Step:
        words = ": ".join(
            filter(None, [text(error, "message"), text(error, "data", "details") or text(error, "data", "message")])
        )
        if method == "session/prompt":
            return Step(self._end(failures.failed(f"429 {words}" if error.get("code") == 429 else words)))
        return Step([] if self.ready else [LaunchFailed(f"{method}: {failures.plain(words)}")])

    def _open_session(self, agent: Message) -> Step:
        able = set(table(agent, "agentCapabilities", "sessionCapabilities"))
        self.loads = "resume" in able or bool(at(agent, "agentCapabilities", "loadSession"))
        if not self.session:
            verb = "new"
        elif self.fork and "fork" in able:
            verb = "fork"
        elif not self.fork and "resume" in able:
            verb = "resume"
        elif not self.fork and at(agent, "agentCapabilities", "loadSession"):
            verb = "load"
        else:
            return Step(
                [LaunchFailed(f"this agent cannot {'fork' if self.fork else 'resume'} a conversation headless")]
            )
        params = {"cwd": self.cwd, "mcpServers": [], **({"sessionId": self.session} if self.session else {})}
        version = Used(Usage(version=text(agent, "agentInfo", "version") or None))
        return Step([version], [self._call(f"session/{verb}", params)])

    def _read_options(self, message: Message) -> None:
        for option in items(message, "configOptions"):
            if (category := text(option, "category")) in ("model", "mode"):
                self.options[category], self.current[category] = text(option, "id"), text(option, "currentValue")

    def _choose(self) -> Step:
        """Set the next thing that is not yet as wanted, or finish the handshake."""
        while self.wanted:
            name, value = self.wanted.popitem()
            if self.current.get(name) != value:
                self.current[name] = value
                if name in self.options:
                    params = {"sessionId": self.session, "configId": self.options[name], "value": value}
                    return Step(send=[self._call("session/set_config_option", params)])
                return Step(send=[self._call(f"session/set_{name}", {"sessionId": self.session, f"{name}Id": value})])
        self.ready = True
        return Step([Conversation(self.session), *self._settings(), Ready()])

    def _settings(self) -> list[Fact]:
        model = self.current.get("model") or None
        return [Settings(model, self.current.get("mode") or None), Used(Usage(model=model))]

    def _stopped(self, result: Message) -> Step:
        usage, stop = table(result, "usage") if self.counts else {}, text(result, "stopReason")
        taken = total(usage, "inputTokens", "cachedReadTokens", "cachedWriteTokens")
        used = Used(Usage(input_tokens=taken, output_tokens=count(usage, "outputTokens")), adds=True)
        if self.reasons and stop in ("end_turn", "cancelled"):
            # A refusal has no field for a reason, and nothing can join a turn: it follows as part of the same one.
            reasons, self.reasons = self.reasons, []
            return Step([used], [self._prompt("\n".join(reasons))])
        if stop == "end_turn" and self.command and self.command not in self.commands:
            error = f"the agent has no command {self.command}; to send it as text, put a word before it"
            return Step([used, *self._end(TurnEnded("failed", error=error))])
        endings = {"end_turn": TurnEnded("done"), "cancelled": TurnEnded("interrupted")}
        return Step([used, *self._end(endings.get(stop) or TurnEnded("failed", error=f"the agent stopped: {stop}"))])

    def _end(self, ending: TurnEnded) -> list[Fact]:
        # Agents report a cancelled turn as an error, or as a normal end.
        facts: list[Fact] = [TurnEnded("interrupted") if self.interrupted else ending] if self.in_turn else []
        self.interrupted, self.denied = False, set()
        self.in_turn, self.announced, self.inputs, self.asking, self.reasons = False, set(), {}, [], []
        return facts

    def _asked(self, method: str, params: Message, key: str) -> Step | None:
        if method != "session/request_permission":
            return None
        self.asking.append(key)
        call = table(params, "toolCall")
        told = self.inputs.get(text(call, "toolCallId"), "")
        opened = tool_calls.opened(key, call, items(params, "options"), told, self.always)
        facts = self._tool(call | {"status": "in_progress"}, opened.detail)
        if self.approves and opened.kind == "approval":
            return Step(facts, self.settle(opened, Settlement("approve")).send)
        return Step([*facts, opened])

    def _notified(self, method: str, params: Message) -> Step:
        # This may come before the handshake has ended.
        if text(params, "update", "sessionUpdate") == "available_commands_update":
            self.commands = [f"/{text(command, 'name')}" for command in items(params, "update", "availableCommands")]
        ours = method == "session/update" and self.ready and params.get("sessionId") == self.session
        facts = self._update(table(params, "update")) if ours else []
        # A cancellation that overtook its prompt found nothing to stop.
        works = any(isinstance(fact, Text | Thinking | ToolCall) for fact in facts)
        self.command, goes_on = "" if works else self.command, self.interrupted and works
        return Step(facts, [notification("session/cancel", {"sessionId": self.session})] if goes_on else [])

    def _update(self, update: Message) -> list[Fact]:
        words = text(update, "content", "text")
        # Loading a conversation replays it, and some agents go on with that after they have answered.
        match text(update, "sessionUpdate"):
            case "agent_message_chunk" if words and self.in_turn:
                fresh, self.speaking = self.speaking != text(update, "messageId"), text(update, "messageId")
                return [Text(words, fresh)]
            case "agent_thought_chunk" if words and self.in_turn:
                return [Thinking(words)]
            case "tool_call" | "tool_call_update" if self.in_turn:
                return self._tool(update)
            case "current_mode_update":
                self.current["mode"] = text(update, "currentModeId")
                return self._settings()
            case "config_option_update":
                self._read_options(update)
                return self._settings()
            case "usage_update":
                cost = number(update, "cost", "amount") if text(update, "cost", "currency") == "USD" else None
                usage = Usage(context_tokens=count(update, "used"), context_window=count(update, "size"))
                return [Used(usage.updated(Usage(cost_usd=cost or None)))]
            case kind if kind not in _KNOWN_UPDATES.split():
                return [Unknown(kind or "untyped")]
        return []

    def _tool(self, call: Message, given: str = "") -> list[Fact]:
        identity, status, facts = text(call, "toolCallId"), call.get("status"), list[Fact]()
        self.speaking, is_over = None, status in ("completed", "failed")
        if identity not in self.announced:
            told = self.inputs[identity] = tool_calls.input_of(call, self.inputs.get(identity, ""), is_over=is_over)
            # A call that is only pending, or whose input is still being streamed, may not have that yet.
            if given or is_over or (status != "pending" and tool_calls.has_input(call)):
                self.announced.add(identity)
                facts.append(ToolCall(identity, text(call, "kind") or "tool", given or told))
        elif tool_calls.has_input(call):
            self.inputs[identity] = tool_calls.input_of(call)
        if is_over:
            self.announced.remove(identity)
            self.inputs.pop(identity, None)
            if identity not in self.denied:
                facts.append(ToolResult(identity, tool_calls.output_of(call), status == "failed"))
            self.denied.discard(identity)
        return facts
