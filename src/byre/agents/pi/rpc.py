"""The RPC protocol of Pi and of OMP."""

import re

from msgspec import field, structs

from byre.agents.adapter import Message, Protocol, Step
from byre.agents.pi import messages
from byre.agents.pi.state import describe
from byre.agents.shapes import at, headline, items, prose, table, text
from byre.model.facts import (
    Fact,
    LaunchFailed,
    Question,
    Ready,
    RequestClosed,
    RequestOpened,
    Settlement,
    Text,
    Thinking,
    TurnEnded,
    TurnStarted,
)

_ABORT: Message = {"type": "abort"}
_GET_STATE = {"type": "get_state"}
_VERDICTS = ("Approve", "Deny")  # The choices with which OMP asks to use a tool.
_ELIDED = re.compile(r"elided for RPC frame\]$")  # OMP cuts a message of more than 1 MiB, but not its pieces.
_LONGEST_KEPT = 1 << 20  # This state is stored with each change.


class PiRpc(Protocol):
    ready: bool = False
    in_turn: bool = False
    running: bool = False  # The agent has begun work on the open turn.
    settles: bool = False  # This version says when nothing more will follow. OMP and older ones stop at agent_end.
    interrupted: bool = False
    spoken: bool = False  # Words of the current message have arrived.
    ending: TurnEnded | None = None
    asking: list[str] = field(default_factory=list)

    def open(self) -> Step:
        return Step(send=[_GET_STATE])

    def prompt(self, text: str) -> Step:
        self.in_turn = True
        return Step([TurnStarted(text)], [{"type": "prompt", "message": text, "streamingBehavior": "followUp"}])

    def interrupt(self) -> Step:
        if not self.in_turn:
            return Step()
        # An abort waits for open dialogs. One that came before the work began would be lost, or lose the turn's end.
        asking, self.asking, self.interrupted = self.asking, [], True
        dismissals: list[Message] = [{"type": "extension_ui_response", "id": key, "cancelled": True} for key in asking]
        return Step([RequestClosed(key) for key in asking], [_ABORT, *dismissals] if self.running else dismissals)

    def settle(self, request: RequestOpened, settlement: Settlement) -> Step:
        denied = settlement.decision == "deny"
        self.asking = [key for key in self.asking if key != request.key]
        answer: Message = {"type": "extension_ui_response", "id": request.key}
        if request.native["method"] == "confirm":
            answer["confirmed"] = not denied
        elif request.kind == "approval":
            answer["value"] = _VERDICTS[denied]
        elif denied or not settlement.answers:
            answer["cancelled"] = True
        else:
            answer["value"] = ", ".join(settlement.answers[0])
        # A refusal has no field for a reason, which therefore joins the turn as a message.
        reason = (
            [{"type": "steer", "message": settlement.reason}] if denied and settlement.reason and self.running else []
        )
        return Step(send=[*reason, answer])

    def receive(self, message: Message) -> Step:
        match text(message, "type"):
            case "response":
                return self._response(message)
            case "prompt_result" if message.get("agentInvoked") is False:
                return self._handled()
            case "agent_start":
                began, self.in_turn, self.running = not self.in_turn, True, True
                return Step([TurnStarted(None)] if began else [], [_ABORT] if self.interrupted else [])
            case "message_start":
                self.spoken = False
            case "message_update":
                return Step(self._piece(table(message, "assistantMessageEvent")))
            case "message_end":
                return Step(self._message(table(message, "message")))
            case "agent_end" if self.running and not self.settles:
                if not message.get("willRetry") and message.get("isTerminal") is not False:
                    return self._end(self.ending or TurnEnded("done"))
            case "agent_settled" if self.running:
                return self._end(
                    TurnEnded("interrupted") if message.get("aborted") else self.ending or TurnEnded("done")
                )
            case "command_output" if self.in_turn:
                return Step([Text(text(message, "text"), fresh=True)])
            case "extension_ui_request":
                step = self._dialog(message)
                self.asking += [fact.key for fact in step.facts if isinstance(fact, RequestOpened)]
                return step
        return Step()

    def _response(self, response: Message) -> Step:
        command, succeeded = response.get("command"), response.get("success") is True
        if command == "get_state":
            was_ready, self.ready = self.ready, self.ready or succeeded
            greeting: list[Fact] = [Ready() if succeeded else LaunchFailed(text(response, "error"))]
            return Step(describe(table(response, "data")) + ([] if was_ready else greeting))
        if command == "prompt":
            if not succeeded:
                return self._end(TurnEnded("failed", error=text(response, "error")))
            disposition = text(response, "data", "disposition")
            self.settles = bool(disposition)
            if disposition == "handled" or at(response, "data", "agentInvoked") is False:
                return self._handled()
        return Step()

    def _handled(self) -> Step:
        """The prompt was a command, which may have changed the conversation or the model."""
        return Step([] if self.running else self._end(TurnEnded("done")).facts, [_GET_STATE])

    def _piece(self, event: Message) -> list[Fact]:
        if event.get("type") == "text_delta":
            fresh, self.spoken = not self.spoken, True
            return [Text(text(event, "delta"), fresh)]
        return [Thinking(text(event, "delta"))] if event.get("type") == "thinking_delta" else []

    def _message(self, message: Message) -> list[Fact]:
        if message.get("role") == "toolResult":
            return [messages.result(message)]
        if message.get("role") != "assistant":
            return []
        ending, words = messages.ending(message), prose(message.get("content"))
        use_pieces = len(words) > _LONGEST_KEPT or _ELIDED.search(words[-40:])
        self.ending = ending and structs.replace(ending, reply="" if use_pieces else words)
        unstreamed: list[Fact] = [Text(words, fresh=True)] if words and not self.spoken else []
        return [*unstreamed, *messages.calls(message), *messages.used(message)]

    def _end(self, ending: TurnEnded) -> Step:
        if self.interrupted and (ending.outcome == "failed" or self.ending is None):
            ending = TurnEnded("interrupted")
        facts: list[Fact] = [ending] if self.in_turn else []
        self.in_turn = self.running = self.interrupted = False
        self.ending, self.asking = None, []
        return Step(facts)

    def _dialog(self, dialog: Message) -> Step:
        key, method, title = text(dialog, "id"), text(dialog, "method"), text(dialog, "title")
        options, native = tuple(map(text, items(dialog, "options"))), {"method": method}
        if method == "confirm" or options == _VERDICTS:
            detail = f"{title}\n{text(dialog, 'message')}".strip()
            return Step([RequestOpened(key, "approval", headline(" ".join(detail.split())), detail, native=native)])
        if method in ("select", "input", "editor"):
            question = Question(title, options, free_text=method != "select")
            return Step([RequestOpened(key, "question", headline(title), text(dialog, "prefill"), (question,), native)])
        if method == "cancel":
            return Step([RequestClosed(text(dialog, "targetId"))])
        if method == "notify" and self.in_turn and not self.running:
            return Step([Text(text(dialog, "message"), fresh=True)])  # All that a command has for a reply.
        return Step()
