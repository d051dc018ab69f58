"""The inbox: every session's open requests. Each is settled once, by whoever is first, and never by byre itself."""

import asyncio
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Literal

from msgspec import Struct, structs

from byre.agents.screen_classifier import LOOK_EVERY
from byre.core.events import Events
from byre.core.registry import Registry
from byre.core.session import Changed, Heard, Session, StillBlocked
from byre.core.signals import Signal, Signals
from byre.model.errors import ByreError, no_such
from byre.model.facts import RequestClosed, RequestOpened, Settlement, TurnEnded
from byre.model.names import abbreviates, one_line
from byre.model.request import About, Reply, Request, RequestRecord, fit_answers
from byre.model.turn import Turn
from byre.runs.answering import Answering
from byre.runs.console import Console
from byre.runs.dialogs import Dialog
from byre.runs.runs import Runs
from byre.store.journal import Journal
from byre.system.tasks import Alarm
from byre.turns.turns import Turns

Decision = Literal["approve", "always", "deny", "answer"]

# A dialog and the hook that can answer it come at nearly the same time, in either order.
_HOOK_LAG = 3.0
_LOOK_AGAIN = 0.5
_STILL_FOR, _DRAWN_WITHIN = 0.05, 2.0
_TAKEN_WITHIN = 10.0  # After this, a dialog that has not moved on is taken not to have had its answer.
_AT_THE_KEYBOARD = "settled at the keyboard"
_CLOSED = {"approve": "approved", "always": "approved for good", "deny": "denied", "answer": "answered"}
_UNATTENDED = "Nobody is here to approve this. Do without it."


class RequestListed(Signal, frozen=True):
    record: RequestRecord


class _Watch(Struct):
    """What is known of one session's dialogs."""

    alarm: Alarm
    answered_at: float = 0.0
    answered: str = ""  # The fingerprint of the dialog that keys answered then, while that is still on the screen.
    is_answering: bool = False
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
        """Its agent's own."""
        own = (record for record in self._open.values() if record.request.session == session.id)
        return [record for record in own if not (record.request.address or record.request.about)]

    def for_hosts(self, session: Session) -> list[RequestRecord]:
        return [each for each in self._open.values() if each.request.address and each.request.session == session.id]

    def add_for_host(self, session: Session, address: str) -> RequestRecord:
        opened = RequestOpened(address, "approval", f"reach {address}", grants=f"{address} in every sandbox")
        return self._add(session, opened, session.clock.now(), address=address)

    def own(self, session: Session, *kinds: About) -> list[RequestRecord]:
        """Those that byre itself has asked."""
        return [each for each in self.records if each.request.about in kinds and each.request.session == session.id]

    def add_own(self, session: Session, about: About, opened: RequestOpened) -> RequestRecord:
        return self._add(session, opened, session.clock.now(), about=about)

    def on_heard(self, signal: Heard) -> None:
        session, fact, at = signal.session, signal.fact, signal.at
        if isinstance(fact, RequestOpened):
            dialogs = [record for record in self._of(session) if record.opened is None]
            for dialog in dialogs:
                self.close(session, dialog, "replaced by a request that can be answered from here")
            self._add(session, fact, at).told = any(dialog.told for dialog in dialogs)
        elif isinstance(fact, RequestClosed | TurnEnded):
            for record in self._of(session):
                over = at >= session.clock.from_wall(record.request.created) if isinstance(fact, TurnEnded) else False
                if record.opened and (over or (isinstance(fact, RequestClosed) and record.opened.key == fact.key)):
                    self.close(session, record, "withdrawn by the agent")

    def _add(
        self,
        session: Session,
        opened: RequestOpened,
        at: float,
        dialog: Dialog | None = None,
        address: str | None = None,
        about: About | None = None,
    ) -> RequestRecord:
        """With a `dialog`, it was read from the screen and is answered with keys."""
        active, answerable = self._turns.queue(session).active, not dialog or dialog.menu is not None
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
            trust=bool(dialog and dialog.is_about_trust),
            address=address,
            about=about,
        )
        record = self._open[request.id] = RequestRecord(
            request, session.record.run.id, None if address or about else opened
        )
        if dialog:
            record.opened, record.shown, record.dialog = None, True, dialog.fingerprint
        self._journal.put("open_requests", request.id, record)
        self._events.emit("request.opened", session.id, request, request.turn)
        if active and active.deny_requests and answerable and not (request.trust or about):
            session.tasks.spawn(self._deny_unattended(session, record))
        else:
            self.tell_turn(session)
        self._signals.emit(RequestListed(record))
        return record

    async def _deny_unattended(self, session: Session, record: RequestRecord) -> None:
        while self._watch(session).is_answering:
            await asyncio.sleep(_STILL_FOR)
        try:
            if not record.closed:
                # A reason would be a turn of its own, in which the agent could ask again.
                await self._settle(session, record, Settlement("deny", "" if record.dialog else _UNATTENDED))
        except ByreError:
            self.tell_turn(session)

    def close(self, session: Session, record: RequestRecord, how: str) -> None:
        request, record.closed = record.request, how
        del self._open[request.id]
        if record.opened and (run := self._runs.of(session)) and run.record.id == record.run:
            run.driver.settle(record.opened, None)
        self._journal.delete("open_requests", request.id)
        self._journal.put("closed_requests", request.id, how)
        self._events.emit("request.closed", session.id, {"id": request.id, "how": how}, request.turn)
        self.tell_turn(session)

    def tell_turn(self, session: Session) -> None:
        awaited = (each for each in self.for_hosts(session) if each.request.address in session.record.run.reaching)
        self._turns.queue(session).block_on(next((each.request for each in (*self._of(session), *awaited)), None))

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
                self.close(session, record, "stale: the run that asked has stopped")
        if not (run and run.console):
            self._watches.pop(session, None)
            return
        watch, blocked = self._watch(session), run.record.activity == "blocked"
        if watch.is_answering:
            return
        for record in self._of(session):
            overdue = (
                run.is_current and session.clock.now() > session.clock.from_wall(record.request.created) + _HOOK_LAG
            )
            if blocked and not record.shown:
                record.shown = True
                self._journal.put("open_requests", record.request.id, record)
            elif not blocked and (record.shown or overdue):
                self.close(session, record, _AT_THE_KEYBOARD)
            elif not blocked:
                watch.alarm.within(_LOOK_AGAIN)
        if not blocked:
            watch.drawn, watch.answered = None, ""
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
        # If the agent is only slow, a second answer would land on whatever it shows next.
        if dialog.fingerprint == watch.answered and now < watch.answered_at + _TAKEN_WITHIN:
            watch.alarm.within(_LOOK_AGAIN)
            return
        watch.answered = ""
        # An agent may report that it is blocked before it draws the dialog, and may draw that in pieces.
        before, first_seen, seen = watch.drawn or ("", now, now)
        seen = seen if before == dialog.fingerprint else now
        watch.drawn = (dialog.fingerprint, first_seen, seen)
        if now < first_seen + _DRAWN_WITHIN and not (dialog.recognised and now >= seen + _STILL_FOR):
            watch.alarm.within(_STILL_FOR)
            return
        watch.drawn = None
        if listed:
            self.close(session, listed, "replaced by another dialog")
        opened = dialog.request(run.record.reason, block)
        # Somebody who was told and has not come yet need not be told again.
        typed_since = listed and run.record.evidence.typed_at >= session.clock.from_wall(listed.request.created)
        self._add(session, opened, now, dialog).told = bool(listed and listed.told and not typed_since)

    def require_shown(self, session: Session, console: Console, shown: str) -> None:
        """Refuse keys unless the session still waits on the request with this id, or with an empty one on none."""
        record = self._open.get(shown)
        if not shown:
            holds = not self._of(session) and session.record.run.activity != "blocked"
        else:
            holds = record in self._of(session) and bool(
                record and (record.opened or record.dialog == console.dialog().fingerprint)
            )
        if not holds:
            raise ByreError("conflict", f"no key was pressed: what {session.name!r} asks has changed. Look again")

    async def settle(
        self, record: RequestRecord, decision: Decision, reason: str = "", texts: Sequence[str | Reply] = ()
    ) -> Request:
        request, session = record.request, self._registry.get(record.request.session)
        assert session
        if request.needs_attach:
            way = "focus" if request.observed else "attach"
            raise ByreError(
                "unsupported",
                "byre cannot answer this dialog safely; answer it in the terminal",
                f"use `byre {way} {session.id}`",
            )
        if request.kind == "question" and decision in ("approve", "always"):
            raise ByreError("invalid", "this is a question", f"use `byre answer {request.id} TEXT`")
        if request.kind == "approval" and decision == "answer":
            raise ByreError("invalid", "this asks for approval", f"use `byre approve {request.id}` or `byre deny`")
        if decision == "always" and not request.always:
            raise ByreError("unsupported", "the agent offers no narrow rule for this", "approve it without --always")
        answers = fit_answers(request.questions, texts) if decision == "answer" else ()
        await self._settle(session, record, Settlement(decision, reason, answers))
        session.mark_seen()
        return request

    async def _settle(self, session: Session, record: RequestRecord, settlement: Settlement) -> None:
        run, opened, watch = self._runs.of(session), record.opened, self._watch(session)
        assert run
        if opened is None:
            assert run.console
            if watch.is_answering:
                raise ByreError("conflict", "that request is being answered by somebody else")
            watch.is_answering = True
            await session.tasks.finish(self._press(run.console, record, settlement, watch))
            return
        watch.answered_at = session.clock.now()
        record.opened = None  # From here on, nothing else releases or withdraws it.
        self.close(session, record, _CLOSED[settlement.decision])
        run.driver.settle(opened, settlement)
        watch.alarm.within(_LOOK_AGAIN)

    async def _press(self, console: Console, record: RequestRecord, settlement: Settlement, watch: _Watch) -> None:
        session, answering = console.run.session, Answering(console, record.dialog)
        active = self._turns.queue(session).active
        is_denial = settlement.decision == "deny" and record.request.kind == "approval"
        try:
            with _noting_denial(active.turn, record.request) if active and is_denial else nullcontext():
                await answering.give(settlement)
            watch.answered, watch.answered_at = record.dialog, session.clock.now()
            if not record.closed:
                self.close(session, record, _CLOSED[settlement.decision])
            if settlement.reason.strip() and not record.request.trust:
                await self._turns.send(session, settlement.reason, f"reason {record.request.id}", first=True)
            with suppress(ByreError):  # The answer has been given. What is left on the screen is listed anew.
                if await answering.see_through():
                    watch.answered = ""
        finally:
            watch.is_answering = False
            watch.alarm.within(2 * LOOK_EVERY)

    async def find(self, reference: str) -> RequestRecord:
        """By its id, or by its session's if that has no other."""
        matches = [request for request in self.all() if abbreviates(reference, request.id)]
        if not matches and (how := await self._journal.get("closed_requests", reference, str)):
            raise ByreError("conflict", f"that request is no longer open: it was {how}")
        if not matches or (self._registry.named(reference) and reference != matches[0].id):
            session = self._session_named(reference)
            matches += [
                record.request
                for record in (*self._of(session), *self.for_hosts(session), *self.own(session, "limit", "arrival"))
            ]
            if not matches:
                raise ByreError(
                    "not_found", f"{session.name!r} waits on no request", "`byre inbox` lists the open ones"
                )
        if len(matches) > 1:
            choices = ", ".join(f"{request.id} ({one_line(request.summary, 60)})" for request in matches)
            raise ByreError("conflict", f"{reference!r} could mean any of {choices}")
        return self._open[matches[0].id]

    def _session_named(self, reference: str) -> Session:
        try:
            return self._registry.find(reference)
        except ByreError as error:
            if error.code != "not_found":
                raise
            raise no_such("request or session", reference, "inbox") from None


@contextmanager
def _noting_denial(turn: Turn, request: Request) -> Iterator[None]:
    """Beforehand, since the key may end the turn at once."""
    before, turn.denied = turn.denied, request.summary
    try:
        yield
    except ByreError:
        turn.denied = before
        raise
