"""The inbox: every session's open requests. Each is settled once, by whoever is first, and never by byre itself."""

import secrets
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, structs

from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Heard, Session, StillBlocked
from byre.core.signals import Signal, Signals
from byre.model.errors import ByreError
from byre.model.facts import RequestClosed, RequestOpened, Settlement, TurnEnded
from byre.model.names import abbreviates, one_line
from byre.model.request import Reply, Request, RequestRecord, fit_answers
from byre.runs.console import Console
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.tasks import Alarm
from byre.turns.turns import Turns

Decision = Literal["approve", "always", "deny", "answer"]

# A dialog and the hook that can answer it come at nearly the same time, in either order.
_HOOK_LAG = 3.0
_LOOK_AGAIN = 0.5
_STILL_FOR, _DRAWN_WITHIN = 0.1, 2.0
_AT_THE_KEYBOARD = "settled at the keyboard"
_CLOSED = {"approve": "approved", "always": "approved for good", "deny": "denied", "answer": "answered"}
_UNATTENDED = "Nobody is here to approve this. Do without it."


class RequestListed(Signal, frozen=True):
    record: RequestRecord


class _Watch(Struct):
    """What is known of one session's dialogs."""

    alarm: Alarm
    answered_at: float = 0.0
    # A dialog that is not listed yet: its fingerprint, and since when any and this one have been on the screen.
    drawn: tuple[str, float, float] | None = None


class Requests:
    def __init__(
        self, registry: Registry, runs: Runs, turns: Turns, journal: Journal, events: Events, signals: Signals
    ) -> None:
        self._runs = runs
        self._signals = signals
        self._registry = registry
        self._journal = journal
        self._events = events
        self._turns = turns
        self._open: dict[str, RequestRecord] = journal.load("open_requests", RequestRecord)
        for record in self._open.values():  # An earlier version offered grants that it could not put into words.
            record.request = structs.replace(record.request, always=bool(record.request.grants))
        self._watches: dict[Session, _Watch] = {}

    def all(self) -> list[Request]:
        return [record.request for record in self._open.values() if self._registry.get(record.request.session)]

    @property
    def records(self) -> list[RequestRecord]:
        return list(self._open.values())

    def mark_told(self, record: RequestRecord) -> None:
        record.told = True
        self._journal.put("open_requests", record.request.id, record)

    def _of(self, session: Session) -> list[RequestRecord]:
        return [record for record in self._open.values() if record.request.session == session.id]

    def on_heard(self, signal: Heard) -> None:
        session, fact, at = signal.session, signal.fact, signal.at
        if isinstance(fact, RequestOpened):
            dialogs = [record for record in self._of(session) if record.opened is None]
            for dialog in dialogs:
                self._close(session, dialog, "replaced by a request that can be answered from here")
            self._add(session, fact, at).told = any(dialog.told for dialog in dialogs)
        elif isinstance(fact, RequestClosed | TurnEnded):
            for record in self._of(session):
                over = at >= session.clock.from_wall(record.request.created) if isinstance(fact, TurnEnded) else False
                if record.opened and (over or (isinstance(fact, RequestClosed) and record.opened.key == fact.key)):
                    self._close(session, record, "withdrawn by the agent")

    def _add(self, session: Session, opened: RequestOpened, at: float, *, dialog: str = "") -> RequestRecord:
        """With the fingerprint of a `dialog`, it was read from the screen and can be answered only there."""
        active, answerable = self._turns.queue(session).active, not dialog
        request = Request(
            id=secrets.token_hex(4),
            session=session.id,
            kind=opened.kind,
            summary=one_line(opened.summary),
            detail=opened.detail,
            questions=opened.questions,
            always=opened.always,
            needs_attach=not answerable,
            turn=active.turn.id if active else None,
            created=session.clock.to_wall(at),
            observed=session.is_observed,
            grants=opened.grants,
        )
        record = self._open[request.id] = RequestRecord(
            request, session.record.run.id, opened if answerable else None, shown=not answerable, dialog=dialog
        )
        self._journal.put("open_requests", request.id, record)
        self._events.emit("request.opened", session.id, request, request.turn)
        if active and active.deny_requests and answerable:
            session.tasks.later(0, lambda: self._deny_unattended(session, record))
        else:
            self._tell_turn(session)
        self._signals.emit(RequestListed(record))
        return record

    def _deny_unattended(self, session: Session, record: RequestRecord) -> None:
        if not record.closed:
            self._settle(session, record, Settlement("deny", _UNATTENDED))

    def _close(self, session: Session, record: RequestRecord, how: str) -> None:
        request, record.closed = record.request, how
        del self._open[request.id]
        if record.opened and (run := self._runs.of(session)) and run.record.id == record.run:
            run.driver.settle(record.opened, None)
        self._journal.delete("open_requests", request.id)
        self._journal.put("closed_requests", request.id, how)
        self._events.emit("request.closed", session.id, {"id": request.id, "how": how}, request.turn)
        self._tell_turn(session)

    def _tell_turn(self, session: Session) -> None:
        self._turns.queue(session).block_on(next((record.request for record in self._of(session)), None))

    def on_changed(self, signal: Changed | StillBlocked) -> None:
        self._reconcile(signal.session)

    def _watch(self, session: Session) -> _Watch:
        if session not in self._watches:
            self._watches[session] = _Watch(Alarm(session.tasks, lambda: self._reconcile(session)))
        return self._watches[session]

    def _reconcile(self, session: Session) -> None:
        """In a terminal, only the state tells that a dialog has opened, or that the keyboard has answered it."""
        run = self._runs.live(session)
        for record in self._of(session):
            if record.run != session.record.run.id or not session.is_running:
                self._close(session, record, "stale: the run that asked has stopped")
        if not (run and run.console):
            self._watches.pop(session, None)
            return
        watch, blocked = self._watch(session), run.record.activity == "blocked"
        for record in self._of(session):
            overdue = (
                run.is_current and session.clock.now() > session.clock.from_wall(record.request.created) + _HOOK_LAG
            )
            if blocked and not record.shown:
                record.shown = True
                self._journal.put("open_requests", record.request.id, record)
            elif not blocked and (record.shown or overdue):
                self._close(session, record, _AT_THE_KEYBOARD)
            elif not blocked:
                watch.alarm.within(_LOOK_AGAIN)
        if not blocked:
            watch.drawn = None
        elif run.is_current and not any(record.opened for record in self._of(session)):
            self._follow_dialog(session, run.console, watch)

    def _follow_dialog(self, session: Session, console: Console, watch: _Watch) -> None:
        """Keep one request for the dialog that is on the screen."""
        run, listed, now = console.run, next(iter(self._of(session)), None), session.clock.now()
        block = run.verdict.block
        hook_due = run.record.hooked and run.agent.adapter.asks_by_hook and block in ("permission", "question")
        if hook_due and not listed and now < max(session.since, watch.answered_at) + _HOOK_LAG:
            watch.alarm.within(_LOOK_AGAIN)
            return
        dialog = console.dialog()
        if listed and listed.dialog == dialog.fingerprint:
            watch.drawn = None
            return
        # An agent may report that it is blocked before it draws the dialog, and may draw that in pieces.
        before, first_seen, seen = watch.drawn or ("", now, now)
        seen = seen if before == dialog.fingerprint else now
        watch.drawn = (dialog.fingerprint, first_seen, seen)
        if now < first_seen + _DRAWN_WITHIN and not (dialog.recognised and now >= seen + _STILL_FOR):
            watch.alarm.within(_STILL_FOR)
            return
        watch.drawn = None
        if listed:
            self._close(session, listed, "replaced by another dialog")
        opened = RequestOpened("", "question" if block == "question" else "approval", run.record.reason, dialog.text)
        # Somebody who was told and has not come yet need not be told again.
        typed_since = listed and run.record.evidence.typed_at >= session.clock.from_wall(listed.request.created)
        self._add(session, opened, now, dialog=dialog.fingerprint).told = bool(
            listed and listed.told and not typed_since
        )

    def require_shown(self, session: Session, console: Console, shown: str) -> None:
        """Refuse keys unless the session still waits on the request with this id, or with an empty one on none."""
        record = self._open.get(shown)
        if not shown:
            holds = not self._of(session) and session.state != "blocked"
        else:
            holds = record in self._of(session) and bool(
                record and (record.opened or record.dialog == console.dialog().fingerprint)
            )
        if not holds:
            raise ByreError("conflict", f"no key was pressed: what {session.name!r} asks has changed. Look again")

    async def settle(
        self, reference: str, decision: Decision, reason: str = "", texts: Sequence[str | Reply] = ()
    ) -> Request:
        record = await self._find(reference)
        request, session = record.request, self._registry.get(record.request.session)
        assert session
        if request.needs_attach:
            way = "focus" if request.observed else "attach"
            raise ByreError("unsupported", f"byre cannot answer this dialog safely; use `byre {way} {session.id}`")
        if request.kind == "question" and decision in ("approve", "always"):
            raise ByreError("invalid", f"this is a question; use `byre answer {request.id} TEXT`")
        if request.kind == "approval" and decision == "answer":
            raise ByreError("invalid", f"this asks for approval; use `byre approve {request.id}` or `byre deny`")
        if decision == "always" and not request.always:
            raise ByreError("unsupported", "the agent offers no narrow rule for this; approve it without --always")
        answers = fit_answers(request.questions, texts) if decision == "answer" else ()
        self._settle(session, record, Settlement(decision, reason, answers))
        session.mark_seen()
        return request

    def _settle(self, session: Session, record: RequestRecord, settlement: Settlement) -> None:
        run, opened, watch = self._runs.of(session), record.opened, self._watch(session)
        assert run and opened
        watch.answered_at = session.clock.now()
        record.opened = None  # From here on, nothing else releases or withdraws it.
        self._close(session, record, _CLOSED[settlement.decision])
        run.driver.settle(opened, settlement)
        watch.alarm.within(_LOOK_AGAIN)

    async def _find(self, reference: str) -> RequestRecord:
        matches = [self._open[request.id] for request in self.all() if abbreviates(reference, request.id)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ByreError("conflict", f"{reference!r} could mean any of {', '.join(m.request.id for m in matches)}")
        if how := await self._journal.get("closed_requests", reference, str):
            raise ByreError("conflict", f"request {reference} is no longer open: it was {how}")
        raise ByreError("not_found", f"there is no request {reference!r}; `byre inbox` lists the open ones")
