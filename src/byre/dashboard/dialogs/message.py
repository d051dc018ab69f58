"""Writing a message."""

from collections.abc import Iterable

from textual.widget import Widget

from byre.dashboard.board import Session
from byre.dashboard.dialogs.dialog import Dialog, MessageField
from byre.dashboard.lines import hint
from byre.dashboard.outbox import Outbox


class Message(Dialog):
    def __init__(self, session: Session, outbox: Outbox) -> None:
        super().__init__(f"Message to {session['name']}", hint("enter", "send"), hint("ctrl+j", "new line"))
        self._session = session
        self._outbox = outbox
        self._field = MessageField(outbox.draft(session))

    def parts(self) -> Iterable[Widget]:
        yield self._field

    def cancel(self) -> None:
        self._outbox.keep(self._session, self._field.text)
        self.dismiss()

    def press(self, key: str) -> bool:
        if key == "enter" and (text := self._field.text).strip():
            self.attempt(lambda: self._outbox.send(self._session, text), "Sending…")
        return key == "enter"
