"""Messages, from their first letter until their agent has them. One that does not arrive becomes a draft again."""

from dataclasses import dataclass, field

from byre.client import channel
from byre.dashboard.bars import Notice
from byre.dashboard.board import Board, Event, Session
from byre.dashboard.link import ask
from byre.model.errors import ByreError
from byre.model.turn import resembles


@dataclass(eq=False)
class _Letter:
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
        self._letters: list[_Letter] = []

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
        return any(letter.turn for letter in self._of(session["id"]))

    def _of(self, session_id: str) -> list[_Letter]:
        return [letter for letter in self._letters if letter.session["id"] == session_id]

    async def send(self, session: Session, text: str) -> None:
        """`text` is the end of the draft, and stays so until the daemon has it."""
        tried = (letter for letter in self._of(session["id"]) if letter.text == text and not letter.turn)
        if (letter := next(tried, None)) is None:
            self._letters.append(letter := _Letter(session, text))  # Its events may come before the answer does.
        turn = await ask("turns.send", session=session["id"], text=text, key=letter.key, origin=channel.origin())
        letter.turn = turn["id"]
        if letter.failure is not None:
            raise ByreError("failed", letter.failure)
        self.revise(session, text, "")
        waits = turn["phase"] == "queued" and letter in self._letters
        self._notice.tell(f"{'Queued for' if waits else 'Sent to'} {session['name']}.")

    async def take_back(self, session: Session) -> None:
        if not (queued := [letter for letter in self._of(session["id"]) if letter.turn]):
            raise ByreError("not_found", f"no message from this dashboard is queued for {session['name']}")
        queued[-1].recalled = True
        await ask("turns.cancel", turn=queued[-1].turn)

    def hear(self, event: Event) -> None:
        if event["type"] not in ("turn.started", "turn.ended"):
            return
        turn = event["data"]
        for letter in self._of(event["session"]):
            if letter.turn == turn["id"] if letter.turn else resembles(letter.text, turn["prompt"]):
                self._letters.remove(letter)
                if turn["outcome"] == "failed":
                    self._undelivered(letter, f"The message to {letter.session['name']} failed: {turn['error']}")
                elif letter.recalled and turn["outcome"] == "interrupted":
                    self._undelivered(letter, "The message was taken back")
                elif turn["outcome"] is None:
                    self._notice.tell(f"Sent to {letter.session['name']}.")
                return

    def _undelivered(self, letter: _Letter, failure: str) -> None:
        session, letter.failure = letter.session, failure
        if letter.turn:  # Otherwise its dialog is still open.
            self.keep(session, "\n".join(filter(None, (letter.text, self.draft(session)))))
            self._notice.tell(f"{letter.failure}. It is a draft again.", lasting=True)
