"""A host can start nothing here, so the messages that come from one wait until a person has read and approved them."""

from msgspec import Struct

from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.model.errors import ByreError
from byre.model.facts import RequestOpened
from byre.model.request import Request, RequestRecord
from byre.model.turn import CANCELLED
from byre.turns.requests import Decision, Requests
from byre.turns.turns import Turns

MOST_TO_APPROVE = 1 << 20  # Characters. All of them are shown.


class Consent(Struct):
    registry: Registry
    turns: Turns
    requests: Requests

    def ask(self, session: Session) -> None:
        queue = self.turns.queue(session)
        session.set_unapproved(turns := tuple(record.turn.id for record in queue.queued))
        detail = "\n\n".join(f"{number}. {queue.messages[turn]}" for number, turn in enumerate(turns, 1))
        summary = "send the messages that were queued on the other machine"
        self.requests.add_own(session, "arrival", RequestOpened("", "approval", summary, detail))

    def on_changed(self, signal: Changed) -> None:
        if (session := signal.session).record.unapproved and not self._waiting(session):
            self._close(session, "withdrawn: those messages are no longer queued")

    def _waiting(self, session: Session) -> list[str]:
        return [each.turn.id for each in self.turns.queue(session).queued if each.turn.id in session.record.unapproved]

    def _close(self, session: Session, how: str) -> None:
        session.set_unapproved(())
        for record in self.requests.own(session, "arrival"):
            self.requests.close(session, record, how)

    def settle(self, record: RequestRecord, decision: Decision) -> Request:
        request, session = record.request, self.registry.find(record.request.session)
        if decision not in ("approve", "deny"):
            raise ByreError(
                "invalid",
                "this can only be approved once, or denied",
                f"use `byre approve {request.id}`, without --always, or `byre deny`",
            )
        session.require_here()
        queue, waiting = self.turns.queue(session), self._waiting(session)
        self._close(session, "approved" if decision == "approve" else "denied")
        for each in [each for each in queue.queued if each.turn.id in waiting and decision == "deny"]:
            queue.end(each, "interrupted", error=CANCELLED)
        session.changed()
        return request
