"""Messages, from their first letter until their agent has them. One that does not arrive becomes a draft again."""

from dataclasses import dataclass, field

from byre.client import channel
from byre.dashboard.bars import Notice
from byre.dashboard.board import Event, Session
from byre.dashboard.link import ask
from byre.model.errors import ByreError
from byre.model.turn import resembles


@dataclass(eq=False)
class _Letter:
    session: Session
    text: str
    key: str = field(default_factory=channel.new_key)  # Trying again after an unclear failure sends it only once.
    queued: bool = False
    failure: str | None = None


class Outbox:
    def __init__(self, notice: Notice) -> None:
        self._notice = notice
        self._letters: list[_Letter] = []
        self.drafts: dict[str, str] = {}

    async def send(self, session: Session, text: str) -> None:
        tried = (old for old in self._letters if old.session["id"] == session["id"] and old.text == text)
        if (letter := next(tried, None)) is None or letter.queued:
            self._letters.append(letter := _Letter(session, text))  # Its events may come before the answer does.
        turn = await ask("turns.send", session=session["id"], text=text, key=letter.key, origin=channel.origin())
        letter.queued = True
        if letter.failure is not None:
            raise ByreError("failed", letter.failure)
        if self.drafts.get(session["id"], "") in text:
            self.drafts.pop(session["id"], None)
        self._notice.tell(f"Queued, because {turn['waiting']}." if turn["waiting"] else f"Sent to {session['name']}.")

    def hear(self, event: Event) -> None:
        if event["type"] not in ("turn.started", "turn.ended"):
            return
        turn, session = event["data"], event["session"]
        ours = (old for old in self._letters if old.session["id"] == session and resembles(old.text, turn["prompt"]))
        if letter := next(ours, None):
            self._letters.remove(letter)
            if turn["outcome"] == "failed":
                letter.failure = f"{letter.session['name']} did not get the message: {turn['error']}"
                if letter.queued:
                    self.drafts[session] = "\n".join(filter(None, (letter.text, self.drafts.get(session))))
                    self._notice.warn(f"{letter.failure}. It is a draft again; s opens it")
