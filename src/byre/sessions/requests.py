"""The inbox: every session's open requests. Each is settled once, by whoever is first, and never by byre itself."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import structs

from byre.model.errors import ByreError
from byre.model.facts import Fact, RequestClosed, RequestOpened, Settlement, TurnEnded
from byre.model.names import abbreviates, one_line
from byre.model.request import Reply, Request, RequestRecord, fit_answers
from byre.sessions.dialogs import Dialog, read_dialog
from byre.sessions.events import Events
from byre.sessions.registry import Channel, Entry, Registry
from byre.sessions.screen_run import ScreenRun
from byre.sessions.turns import Turns
from byre.store.journal import Journal
from byre.system.clock import clock

Decision = Literal["approve", "always", "deny", "answer"]

# A dialog and the hook that can answer it come at nearly the same time, in either order.
_HOOK_LAG = 3.0
_STILL_FOR, _DRAWN_WITHIN = 0.1, 2.0
_AT_THE_KEYBOARD = "settled at the keyboard"
_CLOSED = {"approve": "approved", "always": "approved for good", "deny": "denied", "answer": "answered"}
_UNATTENDED = "Nobody is here to approve this. Do without it."


class Requests:
    def __init__(self, registry: Registry, journal: Journal, events: Events, turns: Turns) -> None:
        self._registry = registry
        self._journal = journal
        self._events = events
        self._turns = turns
        self._open: dict[str, RequestRecord] = journal.load("open_requests", RequestRecord)
        for record in self._open.values():  # An earlier version offered grants that it could not put into words.
            record.request = structs.replace(record.request, always=bool(record.request.grants))
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._answered_at: dict[str, float] = {}
        # By session, a dialog that is not listed yet: its fingerprint, and since when any and this one have been there.
        self._drawn: dict[str, tuple[str, float, float]] = {}
        self.on_open: list[Callable[[RequestRecord], None]] = []
        registry.on_change.append(self._reconcile)
        registry.on_blocked.append(self._reconcile)
        registry.on_fact.append(self._heard)

    def all(self) -> list[Request]:
        return [record.request for record in self._open.values() if self._registry.get(record.request.session)]

    @property
    def records(self) -> list[RequestRecord]:
        return list(self._open.values())

    def mark_told(self, record: RequestRecord) -> None:
        record.told = True
        self._journal.put("open_requests", record.request.id, record)

    def _of(self, entry: Entry) -> list[RequestRecord]:
        return [record for record in self._open.values() if record.request.session == entry.id]

    def _heard(self, entry: Entry, fact: Fact, at: float, channel: Channel) -> None:
        if isinstance(fact, RequestOpened):
            dialogs = [record for record in self._of(entry) if record.opened is None]
            for dialog in dialogs:
                self._close(entry, dialog, "replaced by a request that can be answered from here")
            self._add(entry, fact, at).told = any(dialog.told for dialog in dialogs)
        elif isinstance(fact, RequestClosed | TurnEnded):
            for record in self._of(entry):
                over = at >= clock.from_wall(record.request.created) if isinstance(fact, TurnEnded) else False
                if record.opened and (over or (isinstance(fact, RequestClosed) and record.opened.key == fact.key)):
                    self._close(entry, record, "withdrawn by the agent")

    def _add(self, entry: Entry, opened: RequestOpened, at: float, *, dialog: str = "") -> RequestRecord:
        """With the fingerprint of a `dialog`, it was read from the screen and can be answered only there."""
        active, answerable = self._turns.queue(entry).active, not dialog
        request = Request(
            id=secrets.token_hex(4),
            session=entry.id,
            kind=opened.kind,
            summary=one_line(opened.summary),
            detail=opened.detail,
            questions=opened.questions,
            always=opened.always,
            needs_attach=not answerable,
            turn=active.turn.id if active else None,
            created=clock.to_wall(at),
            observed=entry.is_observed,
            grants=opened.grants,
        )
        record = self._open[request.id] = RequestRecord(
            request, entry.record.run.id, opened if answerable else None, shown=not answerable, dialog=dialog
        )
        self._journal.put("open_requests", request.id, record)
        self._events.emit("request.opened", entry.id, request, request.turn)
        if active and active.deny_requests and answerable:
            asyncio.get_running_loop().call_soon(self._deny_unattended, entry, record)
        else:
            self._tell_turn(entry)
        for listener in self.on_open:
            listener(record)
        return record

    def _deny_unattended(self, entry: Entry, record: RequestRecord) -> None:
        if not record.closed:
            self._settle(entry, record, Settlement("deny", _UNATTENDED))

    def _close(self, entry: Entry, record: RequestRecord, how: str) -> None:
        request, record.closed = record.request, how
        del self._open[request.id]
        if record.opened and entry.run and entry.run.record.id == record.run:
            entry.run.release_hook(record.opened.key)
        self._journal.delete("open_requests", request.id)
        self._journal.put("closed_requests", request.id, how)
        self._events.emit("request.closed", entry.id, {"id": request.id, "how": how}, request.turn)
        self._tell_turn(entry)

    def _tell_turn(self, entry: Entry) -> None:
        requests = [record.request for record in self._of(entry)]
        if active := self._turns.queue(entry).active:
            active.turn.request = requests[0] if requests else None
            self._journal.put("open_turns", active.turn.id, active)
            self._turns.moved(active)

    def _reconcile(self, entry: Entry) -> None:
        """In a terminal, only the state tells that a dialog has opened, or that the keyboard has answered it."""
        run, now = entry.record.run, clock.now()
        for record in self._of(entry):
            if record.run != run.id or run.stop:
                self._close(entry, record, "stale: the run that asked has stopped")
        if not isinstance(entry.run, ScreenRun) or run.stop:
            self._drawn.pop(entry.id, None)
            return
        blocked = run.activity == "blocked"
        for record in self._of(entry):
            overdue = entry.run.current and now > clock.from_wall(record.request.created) + _HOOK_LAG
            if blocked and not record.shown:
                record.shown = True
                self._journal.put("open_requests", record.request.id, record)
            elif not blocked and (record.shown or overdue):
                self._close(entry, record, _AT_THE_KEYBOARD)
            elif not blocked:
                self._reconcile_later(entry)
        if not blocked:
            self._drawn.pop(entry.id, None)
        elif entry.run.current and not any(record.opened for record in self._of(entry)):
            self._follow_dialog(entry, entry.run)

    def _follow_dialog(self, entry: Entry, run: ScreenRun) -> None:
        """Keep one request for the dialog that is on the screen."""
        listed, block, now = next(iter(self._of(entry)), None), run.verdict.block, clock.now()
        hook_due = run.record.hooked and run.agent.adapter.asks_by_hook and block in ("permission", "question")
        if hook_due and not listed and now < max(entry.since, self._answered_at.get(entry.id, 0.0)) + _HOOK_LAG:
            self._reconcile_later(entry)
            return
        dialog = _dialog_of(run)
        if listed and listed.dialog == dialog.fingerprint:
            self._drawn.pop(entry.id, None)
            return
        # An agent may report that it is blocked before it draws the dialog, and may draw that in pieces.
        before, first_seen, seen = self._drawn.get(entry.id, ("", now, now))
        seen = seen if before == dialog.fingerprint else now
        self._drawn[entry.id] = (dialog.fingerprint, first_seen, seen)
        if now < first_seen + _DRAWN_WITHIN and not (dialog.recognised and now >= seen + _STILL_FOR):
            self._reconcile_later(entry, _STILL_FOR)
            return
        del self._drawn[entry.id]
        if listed:
            self._close(entry, listed, "replaced by another dialog")
        opened = RequestOpened("", "question" if block == "question" else "approval", run.record.reason, dialog.text)
        # Somebody who was told and has not come yet need not be told again.
        told = bool(listed and listed.told and run.evidence.typed_at < clock.from_wall(listed.request.created))
        self._add(entry, opened, now, dialog=dialog.fingerprint).told = told

    def _reconcile_later(self, entry: Entry, delay: float = _HOOK_LAG / 6) -> None:
        def again() -> None:
            del self._timers[entry.id]
            self._reconcile(entry)

        loop = asyncio.get_running_loop()
        if (timer := self._timers.get(entry.id)) is None or timer.when() > loop.time() + delay:
            if timer:
                timer.cancel()
            self._timers[entry.id] = loop.call_later(delay, again)

    def require_shown(self, entry: Entry, run: ScreenRun, shown: str) -> None:
        """Refuse keys unless the session still waits on the request with this id, or with an empty one on none."""
        record = self._open.get(shown)
        if not shown:
            holds = not self._of(entry) and entry.record.state != "blocked"
        else:
            holds = record in self._of(entry) and bool(
                record and (record.opened or record.dialog == _dialog_of(run).fingerprint)
            )
        if not holds:
            raise ByreError("conflict", f"no key was pressed: what {entry.name!r} asks has changed. Look again")

    async def settle(
        self, reference: str, decision: Decision, reason: str = "", texts: Sequence[str | Reply] = ()
    ) -> Request:
        record = await self._find(reference)
        request, entry = record.request, self._registry.get(record.request.session)
        assert entry
        if request.needs_attach:
            way = "focus" if request.observed else "attach"
            raise ByreError("unsupported", f"byre cannot answer this dialog safely; use `byre {way} {entry.id}`")
        if request.kind == "question" and decision in ("approve", "always"):
            raise ByreError("invalid", f"this is a question; use `byre answer {request.id} TEXT`")
        if request.kind == "approval" and decision == "answer":
            raise ByreError("invalid", f"this asks for approval; use `byre approve {request.id}` or `byre deny`")
        if decision == "always" and not request.always:
            raise ByreError("unsupported", "the agent offers no narrow rule for this; approve it without --always")
        answers = fit_answers(request.questions, texts) if decision == "answer" else ()
        self._settle(entry, record, Settlement(decision, reason, answers))
        self._registry.seen(entry)
        return request

    def _settle(self, entry: Entry, record: RequestRecord, settlement: Settlement) -> None:
        run, opened = entry.run, record.opened
        assert run and opened
        self._answered_at[entry.id] = clock.now()
        record.opened = None  # From here on, nothing else releases or withdraws it.
        self._close(entry, record, _CLOSED[settlement.decision])
        run.settle(opened, settlement)
        self._reconcile_later(entry)

    async def _find(self, reference: str) -> RequestRecord:
        matches = [self._open[request.id] for request in self.all() if abbreviates(reference, request.id)]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ByreError("conflict", f"{reference!r} could mean any of {', '.join(m.request.id for m in matches)}")
        if how := await self._journal.get("closed_requests", reference, str):
            raise ByreError("conflict", f"request {reference} is no longer open: it was {how}")
        raise ByreError("not_found", f"there is no request {reference!r}; `byre inbox` lists the open ones")


def _dialog_of(run: ScreenRun) -> Dialog:
    with run.screen as emulator:
        return read_dialog(
            emulator.view(), run.agent.rules, run.record.reason, by_screen=run.verdict.source == "screen"
        )
