"""Writing a message."""

from rich.text import Text

from byre.dashboard.board import Session
from byre.dashboard.dialogs.dialog import Dialog, MessageField
from byre.dashboard.lines import hint
from byre.dashboard.outbox import Outbox

_SLOW_AFTER = 3.0


class Message(Dialog):
    def __init__(self, session: Session, outbox: Outbox) -> None:
        super().__init__(f"Message to {session['name']}", hint("enter", "send"), hint("ctrl+j", "new line"))
        self._session = session
        self._outbox = outbox
        self._kept = outbox.draft(session)
        self._field = MessageField(self._kept)
        self.parts = [self._field]

    def _keep(self) -> None:
        text = self._field.text if self._field.text.strip() else ""
        self._outbox.revise(self._session, self._kept, text)
        self._kept = text

    def cancel(self) -> None:
        self._keep()
        self.dismiss()

    def _note_delay(self) -> None:
        if self._busy:
            self._status.say(Text("Sending: no answer yet. Esc lets it go on meanwhile.", "dim"))

    def press(self, key: str) -> bool:
        if key == "enter" and (text := self._field.text).strip():
            self._keep()
            self.attempt(lambda: self._outbox.send(self._session, text), "Sending…")
            self.set_timer(_SLOW_AFTER, self._note_delay)
        return key == "enter"
