"""Messages, from draft until their agent has them. One that does not arrive becomes a draft again."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.bars import Notice
from byre.dashboard.board import Board, Event, Session
from byre.model.errors import ByreError, cause_of
from byre.model.request import Reply
from byre.model.turn import CANCELLED, resembles

Turn = dict[str, Any]

_UNCLEAR = ("unavailable", "timeout")  # After any other refusal it is certain that nothing was sent.


@dataclass(eq=False)
class _Message:
    session: Session
    text: str
    key: str = field(default_factory=channel.new_key)
    turn: str | None = None  # Once the daemon has it.
    recalled: bool = False
    failure: str | None = None


@dataclass
class AnswerDraft:
    """It outlives the dialog, so that leaving to look at something loses nothing."""

    answers: list[str | Reply] = field(default_factory=list)  # To the questions before this one.
    cursor: int = 0
    ticked: frozenset[int] = frozenset()
    typed: str = ""


class Outbox:
    def __init__(self, board: Board, notice: Notice) -> None:
        self._board = board
        self._notice = notice
        self.answers: defaultdict[str, AnswerDraft] = defaultdict(AnswerDraft)  # By request.
        self.reasons: dict[str, str] = {}  # For denying, as far as they have been typed. By request.
        self._messages: list[_Message] = []
        self._unanswered: dict[str, _Message] = {}  # By session. Nothing more is sent until its fate is known.

    def draft(self, session: Session) -> str:
        return self._board.drafts.get(session["id"], "")

    def keep(self, session: Session, text: str) -> None:
        if text.strip():
            self._board.drafts[session["id"]] = text
        else:
            self._board.drafts.pop(session["id"], None)

    def revise(self, session: Session, old: str, new: str) -> None:
        """Replaces the end of the draft. Messages that have come back since `old` was read stay before it."""
        returned = f"\n{self.draft(session)}".removesuffix(f"\n{old}" if old else "")[1:]
        self.keep(session, "\n".join(filter(None, (returned, new))))

    def can_take_back(self, session: Session) -> bool:
        return any(message.turn for message in self._of(session["id"]))

    def _of(self, session_id: str) -> list[_Message]:
        return [message for message in self._messages if message.session["id"] == session_id]

    async def send(self, session: Session, text: str) -> None:
        """`text` is the end of the draft, and stays so until the daemon has it."""
        if (earlier := self._unanswered.get(session["id"])) and (turn := await self._confirm(earlier)):
            if earlier.text != text:
                raise ByreError("conflict", "the message did arrive as you first sent it. Enter sends this one too")
            self._arrived(earlier, turn)
            return
        message = self._unanswered[session["id"]] = _Message(session, text)
        self._messages.append(message)  # Its events may come before the answer does.
        try:
            turn = await ask("turns.send", session=session["id"], text=text, key=message.key, origin=channel.origin())
        except (ByreError, OSError) as error:
            if isinstance(error, ByreError) and error.code not in _UNCLEAR:
                self._answered(message, None)
                raise
            if not (turn := await self._confirm(message)):
                raise ByreError("failed", f"nothing was sent: {cause_of(error)}") from None
        else:
            if self._unanswered.get(session["id"]) is not message:
                return  # A later try has found out what became of it.
            self._answered(message, turn)
        self._arrived(message, turn)

    async def _confirm(self, message: _Message) -> Turn | None:
        """None if it has not arrived, and now never will."""
        try:
            turn = await ask("turns.confirm", session=message.session["id"], key=message.key)
        except (ByreError, OSError) as error:
            if isinstance(error, ByreError) and error.code not in _UNCLEAR:
                self._answered(message, None)
            raise ByreError(
                "unavailable", f"it may have arrived; Enter finds out before it sends. {cause_of(error)}"
            ) from None
        return self._answered(message, None if turn["error"] == CANCELLED else turn)

    def _answered(self, message: _Message, turn: Turn | None) -> Turn | None:
        if self._unanswered.get(message.session["id"]) is message:
            del self._unanswered[message.session["id"]]
        message.turn = turn["id"] if turn else None
        if message in self._messages and (turn is None or turn["phase"] in ("accepted", "ended")):
            self._messages.remove(message)
        return turn

    def _arrived(self, message: _Message, turn: Turn) -> None:
        if message.failure is not None or (turn["phase"] == "ended" and not turn["source"] and turn["error"]):
            raise ByreError("failed", message.failure or turn["error"])
        self.revise(message.session, message.text, "")
        waits = turn["phase"] == "queued" and message in self._messages
        self._notice.tell(f"{'Queued for' if waits else 'Sent to'} {message.session['name']}.")

    async def take_back(self, session: Session) -> None:
        if not (queued := [message for message in self._of(session["id"]) if message.turn]):
            raise ByreError("not_found", f"no message from this dashboard is queued for {session['name']}")
        queued[-1].recalled = True
        await ask("turns.cancel", turn=queued[-1].turn)

    def hear(self, event: Event) -> None:
        if event["type"] == "request.closed":
            self.answers.pop(event["data"]["id"], None)
            self.reasons.pop(event["data"]["id"], None)
        if event["type"] not in ("turn.started", "turn.ended"):
            return
        turn = event["data"]
        for message in self._of(event["session"]):
            if message.turn == turn["id"] if message.turn else resembles(message.text, turn["prompt"]):
                self._messages.remove(message)
                if turn["outcome"] == "failed":
                    self._undelivered(message, f"The message to {message.session['name']} failed: {turn['error']}")
                elif message.recalled and turn["outcome"] == "interrupted":
                    self._undelivered(message, "The message was taken back")
                elif turn["outcome"] is None:
                    self._notice.tell(f"Sent to {message.session['name']}.")
                return

    def _undelivered(self, message: _Message, failure: str) -> None:
        session, message.failure = message.session, failure
        if message.turn:  # Otherwise its dialog is still open.
            self.keep(session, "\n".join(filter(None, (message.text, self.draft(session)))))
            self._notice.tell(f"{message.failure}. It is a draft again.", lasting=True)
