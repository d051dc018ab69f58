"""Messages, from draft until their agent has them. One that does not arrive becomes a draft again."""

from dataclasses import dataclass, field

from byre.client import channel
from byre.client.async_channel import ask
from byre.dashboard.bars import Notice
from byre.dashboard.board import Board, Event, Session
from byre.model.errors import ByreError
from byre.model.turn import resembles


@dataclass(eq=False)
class _Message:
    session: Session
    text: str
    key: str = field(default_factory=channel.new_key)  # Trying again after an unclear failure sends it only once.
    turn: str | None = None  # Once the daemon has it.
    recalled: bool = False
    failure: str | None = None


class Outbox:
    def __init__(self, board: Board, notice: Notice) -> None:
        self._board = board
        self._notice = notice
        self._messages: list[_Message] = []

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
        tried = (message for message in self._of(session["id"]) if message.text == text and not message.turn)
        if (message := next(tried, None)) is None:
            self._messages.append(message := _Message(session, text))  # Its events may come before the answer does.
        turn = await ask("turns.send", session=session["id"], text=text, key=message.key, origin=channel.origin())
        message.turn = turn["id"]
        if message.failure is not None:
            raise ByreError("failed", message.failure)
        self.revise(session, text, "")
        waits = turn["phase"] == "queued" and message in self._messages
        self._notice.tell(f"{'Queued for' if waits else 'Sent to'} {session['name']}.")

    async def take_back(self, session: Session) -> None:
        if not (queued := [message for message in self._of(session["id"]) if message.turn]):
            raise ByreError("not_found", f"no message from this dashboard is queued for {session['name']}")
        queued[-1].recalled = True
        await ask("turns.cancel", turn=queued[-1].turn)

    def hear(self, event: Event) -> None:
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
