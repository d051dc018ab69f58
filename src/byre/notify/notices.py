"""Decides when to notify. A `notice` event is committed with the mark that it was sent, so each is sent once.

The daemon that owns a session decides, since only it knows who is typing or waiting. Any daemon may deliver.
"""

from msgspec import Struct

from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Session
from byre.model.names import one_line
from byre.model.notice import Notice, Occasion
from byre.model.request import RequestRecord
from byre.runs.runs import Runs
from byre.turns.requests import RequestListed, Requests
from byre.turns.turns import Turns

ATTENDED_FOR = 60.0  # Somebody who typed this recently counts as present. An older request is notified regardless.
_GRACE = 1.0  # Time for a caller to collect the reply, or for the next turn to begin.


class Notices(Struct):
    registry: Registry
    runs: Runs
    events: Events
    turns: Turns
    requests: Requests
    _due: set[Session] = set()

    def start(self) -> None:
        for session in self.registry:
            self.on_changed(Changed(session))
        for record in self.requests.records:
            self.on_request_listed(RequestListed(record))

    def on_changed(self, signal: Changed) -> None:
        session = signal.session
        if session not in self._due and self._unreported_ending(session):
            self._due.add(session)
            session.tasks.later(_GRACE, lambda: self._consider_ending(session))

    def _unreported_ending(self, session: Session) -> tuple[Occasion, str] | None:
        record, run = session.record, session.record.run
        occasion = _occasion(session, self.runs)
        mark = f"{occasion} {run.id} {run.busy_at} {record.state == 'lost'}"
        return (occasion, mark) if occasion and mark != record.attention.told else None

    def _consider_ending(self, session: Session) -> None:
        self._due.remove(session)
        if unreported := self._unreported_ending(session):
            occasion, mark = unreported
            session.mark_told(mark)
            if not _is_attended(session, session.since):
                self._emit(session, occasion, (occasion == "finished" and session.reply) or session.shown.reason)

    def on_request_listed(self, signal: RequestListed) -> None:
        if session := self.registry.get(signal.record.request.session):
            session.tasks.later(_GRACE, lambda: self._consider_request(signal.record))

    def _consider_request(self, record: RequestRecord) -> None:
        request = record.request
        if record.closed or record.told or (session := self.registry.get(request.session)) is None:
            return
        created = session.clock.from_wall(request.created)
        remaining = created + ATTENDED_FOR - session.clock.now()
        asked = min(created, session.since) if session.state == "blocked" else created
        if remaining > 0 and (_is_attended(session, asked) or self.turns.is_awaited(request.turn)):
            session.tasks.later(remaining, lambda: self._consider_request(record))
        else:
            self.requests.mark_told(record)
            self._emit(session, "blocked", request.summary)

    def _emit(self, session: Session, occasion: Occasion, text: str) -> None:
        agent, text = session.shown.agent, one_line(text[:2000], 200)
        notice = Notice(occasion=occasion, session=session.id, name=session.name, agent=agent, text=text)
        self.events.emit("notice", session.id, notice)


def _is_attended(session: Session, since: float) -> bool:
    return session.clock.now() - session.record.run.evidence.typed_at < ATTENDED_FOR or session.awaited_at >= since


def _occasion(session: Session, runs: Runs) -> Occasion | None:
    record = session.record
    if record.task:  # One notice tells of the whole queue.
        return None
    if record.state == "lost":
        # A shutdown loses every session, which `ls` reports once.
        return None if session.was_stopped_by_shutdown else "failed"
    if not record.attention.unread:
        return None
    if record.state == "error" or (record.state == "ended" and session.shown.exit_code):
        return "failed"
    if record.state == "ended":
        return "finished"
    # A plain command that prints now and then has not finished a turn.
    has_turns = session.holds_agent or runs.agent_of(session).is_shell
    is_idle = record.state in ("idle", "background") and session.is_running and not session.queued
    return "finished" if has_turns and is_idle else None
